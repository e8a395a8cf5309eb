"""Keys that look the same to a person."""

from packhouse.core.headers import UNSEEN
from packhouse.pipeline.land.raw_table import RawColumn, RawTable


def normalise(raw: RawTable, column: RawColumn) -> None:
    """Give one text one spelling: no marks of no width, and accents composed (NFC), as a Mac may not write them."""
    text, unseen = column.sql, rf"[\x00{UNSEEN}]"
    if raw.any(column, f"regexp_matches({text}, '{unseen}')"):
        raw.db.execute(f"update raw set {text} = nullif(trim(regexp_replace({text}, '{unseen}', '', 'g')), '')")
    if raw.any(column, f"{text} <> nfc_normalize({text})"):
        raw.db.execute(f"update raw set {text} = nfc_normalize({text})")


def warn_of_letter_case(raw: RawTable, column: RawColumn) -> None:
    """`Acme Ltd` and `ACME LTD` may be one buyer, but `aB3` and `Ab3` may be two ids, so they are not merged."""
    text = column.sql
    if raw.any(column, f"{text} <> lower({text})") and raw.any(column, f"{text} <> upper({text})"):
        clashing = f"select lower({text}) from raw group by 1 having min({text}) <> max({text})"
        if raw.one(f"{clashing} limit 1"):
            raw.warnings.append(
                f"{raw.cite(column, f'lower({text}) in ({clashing})')} differs from another key only in letter case, "
                "so they stay two keys. If they are one, mend the data, or map `upper()` of the column in a sql source."
            )
