"""What the configuration alone says of `nested` sources and their parents."""

from collections.abc import Iterable

from packhouse.config.schema import Config
from packhouse.core.headers import normalise_header

_OWN_NAMES = ("id", "key", "position", "value")
"""What an element's own columns are often called."""


def name_in_child(parent: str, column: str) -> str:
    """Name the copy of a parent's column: `id` of `users` becomes `users_id`. It never depends on the elements."""
    return f"{parent}_{column}" if normalise_header(column) in _OWN_NAMES else column


def kept_columns(config: Config, name: str, from_grandparent: Iterable[str]) -> dict[str, str]:
    """List the parent's columns that a nested source copies, each with its new name."""
    source = config.sources[name]
    assert source.parent
    uses = [use for use in config.uses(source.parent) if use.where.startswith(("entities.", "documents."))]
    needed = [use.column for use in uses if use.where.endswith((".key", ".access"))]
    columns = {normalise_header(column): column for column in (*source.keep, *from_grandparent, *needed)}
    return {column: name_in_child(source.parent, column) for column in columns.values()}


def split_columns(config: Config, source: str) -> list[str]:
    """List the folded names of the source's columns that nested sources take apart."""
    return sorted({normalise_header(one.nested_column) for one in config.sources.values() if one.parent == source})
