"""A term's title holds its aliases, so that they are searched, shown and versioned with it."""

import re

_BETWEEN = re.compile(r"[;,|；，、\n]")


def split_aliases(cell: str) -> list[str]:
    """A list in a JSON or Parquet source arrives as its JSON text."""
    return [alias for part in _BETWEEN.split(cell.strip().strip("[]")) if (alias := part.strip(" \t\r\"'"))]


def title_of(term: str, aliases: list[str]) -> str:
    return f"{term} (also: {'; '.join(aliases)})" if aliases else term


def names_in(title: str) -> list[str]:
    term, _, aliases = title.partition(" (also: ")
    return [term, *aliases[:-1].split("; ")] if aliases else [term]
