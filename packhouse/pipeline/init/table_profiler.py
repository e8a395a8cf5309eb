"""Asking questions of the rows that have landed."""

import re
from collections.abc import Sequence
from itertools import compress

import duckdb

from packhouse.core.sql_quoting import identifier, parquet
from packhouse.pipeline.init import naming, nested_columns
from packhouse.pipeline.init.draft_types import Column, FoundTable, Kind, Reference, Table
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.land.raw_table import INTEGERS

_SAMPLE = 1000
_HAPPENED = naming.Phrases("created updated modified")
_NUMERIC_TIMES = {
    "epoch_seconds": "{0} between 1e9 and 4e9",
    "epoch_ms": "{0} between 1e12 and 4e12",
    "date": "{0} between 19000101 and 21001231 and try_strptime({0}::varchar, '%Y%m%d') is not null",
}


class TableProfiler:
    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self.db = db
        self.tables: list[Table] = []
        self._distinct_rows: dict[Table, int] = {}

    def numeric_times(self, landed: LandedSource) -> dict[str, str]:
        """The type of each column that is named as a time and holds Unix times, or dates such as 20240131."""
        found: dict[str, str] = {}
        for name, sql_type in landed.columns.items():
            is_number = sql_type in INTEGERS or sql_type.startswith(("DECIMAL", "DOUBLE"))
            if is_number and any(terms.end(naming.stems(name)) for terms in (naming.WHEN, _HAPPENED)):
                tests = (f"bool_and({test.format(identifier(name))})" for test in _NUMERIC_TIMES.values())
                fits = self._one(
                    f"select {', '.join(tests)} from {parquet(landed.file)} where {identifier(name)} is not null"
                )
                found.update((name, kind) for kind, fit in zip(_NUMERIC_TIMES, fits, strict=True) if fit)
        return found

    def add(self, source: str, found: FoundTable, rows: str) -> None:
        view = f"t{len(self.tables)}"
        self.db.execute(f"create view {view} as from {rows}")
        total, *counts = self._one(f"select count(*), count(columns(*)) from {view}")
        columns, types = [], {name: kind for name, kind, *_ in self.db.execute(f"describe {view}").fetchall()}
        for (name, sql_type), filled in zip(types.items(), counts, strict=True):
            value = identifier(name)
            column = Column(name, _kind(sql_type), sql_type, filled, self._sample(view, value, filled))
            may_be_whole = sql_type.startswith(("DECIMAL", "DOUBLE")) and column.is_id
            if may_be_whole and self._one(f"select bool_and({value} % 1 = 0 and abs({value}) < 1e15) from {view}")[0]:
                column.kind, column.sample = "whole", [text.partition(".")[0] for text in column.sample]
            column.inner = self._inner(view, column)
            column.shape = self.shape(view, name, sql_type)
            columns.append(column)
        # As in o_orderkey and o_custkey.
        start, *others = {name.lower().partition("_")[0] for name in types}
        if not others and len(columns) > 1 and re.fullmatch("(?!id)[a-z]{1,2}", start):
            for column in columns:
                column.prefix = 1
        self.tables.append(Table(source, found, view, total, columns, naming.row_noun(found.title)))

    def shape(self, rows: str, name: str, sql_type: str) -> nested_columns.Shape | None:
        """Tell the shape of a column of nested values, or of JSON text."""
        value = identifier(name)
        if not naming.is_usable_in_config(name) or _kind(sql_type) not in ("nested", "text"):
            return None
        text = value if sql_type == "VARCHAR" else f"to_json({value})"
        texts = [
            one
            for (one,) in self.db.execute(f"select {text} from {rows} where {value} is not null limit 200").fetchall()
        ]
        shape = nested_columns.shape_of(texts)
        # A build stops at a value of another shape, so every row must have this one.
        start = "[" if shape == "list" else "{"
        fits = f"json_valid({text}) and starts_with(trim({text}), '{start}')"
        return (
            shape if shape and self._one(f"select bool_and({fits}) from {rows} where {value} is not null")[0] else None
        )

    def _sample(self, view: str, value: str, filled: int) -> list[str]:
        query = f"""select left(v::varchar, 500) from (select {value} as v from {view}) where v is not null
            qualify hash(row_number() over ()) % {filled // _SAMPLE or 1} = 0"""
        return [text for (text,) in self.db.execute(query).fetchall()]

    def _inner(self, view: str, column: Column) -> Column | None:
        """The ids inside a column: a list of them, `1;2`, or the `id` of an object."""
        value = identifier(column.name)
        if column.kind == "text" and column.words[-1:] == ("id",) and re.search("[;,]", "".join(column.sample)):
            sql = f"unnest(regexp_split_to_array({value}, '[;,] *'))"
        elif column.sql_type == "JSON":
            return None
        elif column.kind == "nested":
            sql = f"unnest({value})" if column.sql_type.endswith("]") else value
            sql = f"({sql}).id" if column.sql_type.startswith("STRUCT") else sql
        else:
            return None
        try:
            sql_type = str(self.db.sql(f"select {sql} from {view}").types[0])
        except duckdb.BinderException:  # it has no `id`
            return None
        name = f"{column.name}_id" if sql.endswith(".id") else column.name
        return Column(name, _kind(sql_type), sql_type, column.filled, self._sample(view, sql, column.filled), sql=sql)

    def _one(self, query: str) -> tuple[int, ...]:
        return self.db.execute(query).fetchone() or ()

    def clashes(self, table: Table, key: Sequence[Column]) -> int:
        """How many rows lack this key or repeat it. Exact copies pass, as in a build, if its name says it is one."""
        if missing := max(table.rows - column.filled for column in key):
            return missing
        listed = ", ".join(map(_as_key, key))
        blank = " or ".join(f"{_as_key(column)} is null" for column in key)
        keys, missing = self._one(f"select count(distinct hash({listed})), count(*) filter ({blank}) from {table.view}")
        if missing or keys == table.rows:
            return missing
        if not any(column.is_id for column in key):
            return table.rows - keys
        if table not in self._distinct_rows:
            self._distinct_rows[table] = self._one(f"select count(distinct hash(*columns(*))) from {table.view}")[0]
        return self._distinct_rows[table] - keys

    def is_key(self, table: Table, key: Sequence[Column]) -> bool:
        """Most candidates fail in the first rows, which are tried alone first."""
        head = f"select distinct * from (from {table.view} limit 5000)"
        keys, rows = self._one(f"select count(distinct ({', '.join(map(_as_key, key))})), count(*) from ({head})")
        return keys == rows and not self.clashes(table, key)

    def keys_among(self, table: Table, values: set[str]) -> set[str]:
        """Those of the values that are keys of the table."""
        if table.found.is_sample:
            from packhouse.pipeline.land.readers.database_server import keys_among

            return keys_among(table.found.settings["url"], table.found.settings["table"], table.key[0].name, values)
        key = _as_key(table.key[0])
        query = f"select distinct {key} from {table.view} where {key} in (select unnest(?::varchar[]))"
        return {value for (value,) in self.db.execute(query, [list(values)]).fetchall()}

    def share_found(self, table: Table, columns: Sequence[Column], target: Table) -> float:
        """Of the distinct values of these columns, the share that are keys of the target."""
        if target.found.is_sample and len(columns) == 1:
            sample = {value.strip() for value in columns[0].sample}
            return len(self.keys_among(target, sample)) / max(1, len(sample))
        own, key = (", ".join(map(_as_key, some)) for some in (columns, target.key))
        filled = " and ".join(f"{_as_key(column)} is not null" for column in columns)
        values = f"select distinct hash({own}) h from {table.view} where {filled}"
        return self._one(f"select avg((h in (select hash({key}) from {target.view}))::int) from ({values})")[0] or 0

    def share_mirrored(self, table: Table, listed: Reference, back: Reference) -> float:
        """Measure the share of the links in a table's list of ids that the rows it lists also have, pointing back."""
        own = f"select {_as_key(table.key[0])} as parent, {listed.columns[0].sql} as child from {table.view}"
        theirs = f"select hash({_as_key(back.columns[0])}, {_as_key(listed.target.key[0])}) from {listed.target.view}"
        return self._one(f"select avg((hash(parent, trim(child::varchar)) in ({theirs}))::int) from ({own})")[0] or 0

    def count_distinct(self, table: Table, column: Column) -> int:
        return self._one(f"select count(distinct {_as_key(column)}) from {table.view}")[0]

    def fixed_by(self, table: Table, key: Column, columns: list[Column]) -> list[Column]:
        """Those of the columns that have one value for each value of the key."""
        same = ", ".join(f"min(hash({name})) = max(hash({name}))" for name in (identifier(c.name) for c in columns))
        groups = f"select {same or 'true'} from {table.view} where {_as_key(key)} is not null group by {_as_key(key)}"
        return list(compress(columns, self._one(f"select bool_and(columns(*)) from ({groups})")))

    def distinct(self, table: Table, column: Column, most: int) -> list[str]:
        query = f"select distinct {_as_key(column)} from {table.view} order by all limit {most}"
        return [value for (value,) in self.db.execute(query).fetchall()]

    def first(self, table: Table, key: Sequence[Column]) -> dict[str, object]:
        filled = " and ".join(f"{_as_key(column)} is not null" for column in key)
        row = self._one(f"select {', '.join(map(_as_key, key))} from {table.view} where {filled} limit 1")
        return dict(zip((column.name for column in key), row, strict=False))


def _as_key(column: Column) -> str:
    value = identifier(column.name)
    if column.kind == "text":
        return f"nullif(trim({value}), '')"
    if column.sql_type.startswith("TIMESTAMP"):
        return f"replace(strftime({value}, '%Y-%m-%dT%H:%M:%S.%fZ'), '.000000Z', 'Z')"
    return f"{value}::bigint::varchar" if column.kind == "whole" else f"{value}::varchar"


def _kind(sql_type: str) -> Kind:
    if sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP", "JSON", "UNION")):
        return "nested"
    if sql_type == "DATE" or sql_type.startswith("TIMESTAMP"):
        return "time"
    kinds: dict[str, Kind] = {"VARCHAR": "text", "BLOB": "binary"}
    return "integer" if sql_type in INTEGERS else kinds.get(sql_type, "other")
