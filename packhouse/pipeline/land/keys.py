"""Handles keys that look the same to a person but differ in Unicode form or letter case."""

from packhouse.core.headers import UNSEEN
from packhouse.pipeline.land.raw_table import RawColumn, RawTable


def normalise(raw: RawTable, column: RawColumn) -> None:
    """Normalise a key column: remove zero-width characters, and compose accents (NFC), which macOS may store apart."""
    text, unseen = column.sql, rf"[\x00{UNSEEN}]"
    if raw.any(column, f"regexp_matches({text}, '{unseen}')"):
        raw.db.execute(f"update raw set {text} = nullif(trim(regexp_replace({text}, '{unseen}', '', 'g')), '')")
    if raw.any(column, f"{text} <> nfc_normalize({text})"):
        raw.db.execute(f"update raw set {text} = nfc_normalize({text})")


def warn_of_letter_case(raw: RawTable, column: RawColumn) -> None:
    """Warn of keys that differ only in case. They are not merged, since `aB3` and `Ab3` may be two ids."""
    text = column.sql
    if raw.any(column, f"{text} <> lower({text})") and raw.any(column, f"{text} <> upper({text})"):
        clashing = f"select lower({text}) from raw group by 1 having min({text}) <> max({text})"
        if raw.fetch_one(f"{clashing} limit 1"):
            raw.warnings.append(
                f"{raw.cite(column, f'lower({text}) in ({clashing})')} differs from another key only in letter case, "
                "so they stay two keys. If they are one, mend the data, or map `upper()` of the column in a sql source."
            )
