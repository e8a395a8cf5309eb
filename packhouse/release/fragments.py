"""The stored form of what packs are made of."""

from collections.abc import Sequence

import msgspec


class RestrictedValue(msgspec.Struct, array_like=True, gc=False):
    """A restricted value, and where it goes in place of `***` for a caller who may see it."""

    guard: int
    start: int
    end: int
    text: str
    tokens: int
    """How many more than `***` takes."""
    field: str
    value: bytes
    at: int | None = None
    """Where it takes the place of the citation: the time of update, with the restricted columns counted."""
    place: int = -1
    """Which of the fragment's cells it replaces, if any."""
    cell: str = ""
    cell_tokens: int = 0
    break_tokens: int = 0


class Fragment(msgspec.Struct, array_like=True, omit_defaults=True):
    """Stored with every restricted value hidden, so that forgetting to check shows nothing."""

    id: str
    text: str
    source: str
    origin: str
    """Its key in the plan's `origins`."""
    at: int
    updated_at: str
    data: bytes = b""
    """JSON."""
    tokens: int = 0
    """Of the text as a line of a pack: after a space and before a line break."""
    secrets: tuple[RestrictedValue, ...] = ()
    shorter: int = -1
    """The fragment that sums this one up."""
    cells: Sequence[str] = ()
    """An entity as a row of a table: its key, label and fields, and then its time of update."""
    cell_tokens: Sequence[int] = ()
    """Of each cell after a space. Then of the line's citation, and of each foreign key as the line writes it."""
    break_tokens: bytes = b""
    """For each cell, the tokens that a line break adds to it."""
    uncounted: Sequence[str] = ()
    """Until the tokens are counted: the line's citation and foreign keys, for `cell_tokens`."""


class Step(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    activity: str
    at: int
    text: str
    tokens: int = 0
    live: bool = False
    attributes: dict[str, str | None] = {}


class CauseRate(msgspec.Struct):
    """A CAUSES weight, as packs show it."""

    log: str
    cause: str
    effect: str
    within: int
    by: str
    value: str
    named: bool
    expected: bool
    """Whether the effect is due, so that its absence makes the entity overdue."""
    weight: float
    guard: int
    learned_at: int
    fragment: Fragment


encode = msgspec.msgpack.Encoder().encode
decode_fragment = msgspec.msgpack.Decoder(Fragment).decode
decode_step = msgspec.msgpack.Decoder(Step).decode
