"""Stores a glossary term's aliases in its title, so that they are searched, shown and versioned with it."""

import re

_BETWEEN = re.compile(r"[;,|；，、\n]")


def split_aliases(cell: str) -> list[str]:
    """Split a cell into aliases. A list from a JSON or Parquet source arrives as JSON text."""
    return [alias for part in _BETWEEN.split(cell.strip().strip("[]")) if (alias := part.strip(" \t\r\"'"))]


def title_of(term: str, aliases: list[str]) -> str:
    """Return a term's title, such as `GMV (also: gross sales)`."""
    return f"{term} (also: {'; '.join(aliases)})" if aliases else term


def names_in(title: str) -> list[str]:
    """Return the term and the aliases in a title that `title_of` made."""
    term, _, aliases = title.partition(" (also: ")
    return [term, *aliases[:-1].split("; ")] if aliases else [term]
