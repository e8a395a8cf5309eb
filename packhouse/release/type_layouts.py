"""What a build works out for each entity type, so that a pack can follow its links and write its rows quickly."""

import msgspec

from packhouse.core.cel.expressions import Expression


class ListRule(msgspec.Struct, frozen=True):
    """One entry of a type's `pack`: what its pack takes along one link type."""

    order_by: tuple[tuple[str, bool], ...]
    """Each field, and whether it is descending. Empty for the stored order, which is newest first."""
    limit: int
    always: Expression | None
    totals: tuple[str, ...]
    then: tuple[tuple[int, ...], ...] | None
    """The paths of link types to follow from each neighbour. None leaves that to `packs.hops`."""


class LinkTarget(msgspec.Struct, frozen=True):
    """Where one link type leads from one entity type."""

    types: tuple[str, ...]
    to_one: bool
    """Whether the entity's own row holds the link, so that it has one such neighbour."""
    owners: tuple[str, ...]
    """The types that the neighbours are, or belong to by their other relations."""


class TypeLayout(msgspec.Struct, frozen=True):
    time: str | None
    """The field that orders lists of these entities. It is never a restricted one."""
    columns: tuple[str, ...]
    """The names of a fragment's cells as a pack writes them, apart from the last, which is the time of update."""
    column_tokens: tuple[int, ...]
    """Of each cell's name in a table's header."""
    header_tokens: int
    """Of the words that the header starts with."""
    key_width: int
    """How many of the first cells are the key."""
    foreign_keys: dict[int, tuple[int, ...]]
    """By the link type that leads here: the cells that repeat the key of the entity that it comes from."""
    foreign_cells: tuple[int, ...]
    """The cells that hold identifiers, in the order of their counts at the end of a fragment's `cell_tokens`."""
    descriptions: tuple[tuple[int, str, int], ...]
    """For each described field: its cell, the note that describes it, and the note's tokens."""
    targets: dict[int, LinkTarget]
    """By link type."""
    owners: tuple[str, ...]
    """The type itself, and all the types that its rows refer to, directly or through others."""
    is_caller: bool
    linked_ends: tuple[int, ...]
    """For a link row such as an order line: the link types to the things that it links."""
    rules: dict[int, ListRule]
    """By link type."""
