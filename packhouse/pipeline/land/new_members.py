"""Keeping a member that a nested column has gained from everything that reads the column, until it is approved."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import duckdb
from msgspec.structs import replace

from packhouse.core.files import atomic_replace, digest
from packhouse.core.headers import normalise_header
from packhouse.core.sql_quoting import identifier, literal, parquet
from packhouse.pipeline.land.landed_source import LandedSource


def without_new_members(source: LandedSource, columns: list[str]) -> LandedSource:
    """Point the source at a copy of its file in which these columns have only their accepted members."""
    values = [
        _accepted_part(identifier(name), normalise_header(name), duckdb.sqltype(source.columns[name]), source.accepted)
        for name in columns
    ]
    content = digest(source.digest, *values)
    file = Path(source.file).with_name(f"{source.name[:40]}.{content}.parquet")
    if not file.exists():
        replaced = ", ".join(f"{value} as {identifier(name)}" for name, value in zip(columns, values, strict=True))
        query = f"select * replace ({replaced}) from {parquet(source.file)}"
        with atomic_replace(file) as draft, duckdb.connect() as db:
            db.execute(f"copy ({query}) to {literal(draft)} (format parquet)")
    return replace(source, file=str(file), digest=content)


def _accepted_part(value: str, path: str, kind: Any, accepted: Collection[str]) -> str:
    """Write SQL for the value without the members whose paths, such as `address.zip`, are not accepted."""
    if kind.id == "map":
        key, inner = (child for _, child in kind.children)
        keys = _accepted_part(f"map_keys({value})", path, duckdb.list_type(key), accepted)
        return f"map({keys}, {_accepted_part(f'map_values({value})', path, duckdb.list_type(inner), accepted)})"
    if kind.id in ("list", "array"):
        return f"list_transform({value}, lambda item: {_accepted_part('item', path, kind.children[0][1], accepted)})"
    if kind.id != "struct":
        return value
    members = [
        f"{literal(name)}: {_accepted_part(f'struct_extract({value}, {literal(name)})', below, child, accepted)}"
        for name, child in kind.children
        if (below := f"{path}.{normalise_header(name)}") in accepted
    ]
    return f"case when {value} is not null then {{{', '.join(members)}}} end" if members else "null::varchar"
