"""Keeps €99 distinct from $99 when a workbook stores both as 99 and shows the currency only in the number format."""

import pyarrow as pa

from packhouse.pipeline.land.raw_table import RawTable
from packhouse.pipeline.land.readers.number_formats import is_currency


def mixed_units_to_text(raw: RawTable) -> None:
    """Convert a column with several currencies or units to text, as a CSV file has it.

    With only one, it stays numeric.
    """
    for key, units in raw.units.items():
        if len(units) < 2 or not raw.job.should_land(key):
            continue
        column = raw.columns[key]
        for unit, rows in units.items():
            raw.db.register("marked", pa.table({"row": rows}))
            spelled = f"$1 || {column.sql}" if is_currency(unit) else f"{column.sql} || ' ' || $1"
            raw.db.execute(
                f'update raw set {column.sql} = {spelled} where rowid in (select "row" from marked)', [unit]
            ).fetchall()
        column.holds = {"cell"}
        raw.warnings.append(
            f"{raw.job.at(f'column {column.header!r}')}: its cells are shown in {len(units)} different currencies or "
            "units, so each keeps its own and the column is text. To compute with it, give the unit its own column."
        )
