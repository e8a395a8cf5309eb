"""What a release holds, in figures. It is written at compile time, so that the report needs no database."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from packhouse.errors import PackhouseError

FILE = "profile.json"


class Change(NamedTuple):
    kind: str
    subject: str
    """The type, relation, collection or policy."""
    change: str
    rows: int


class Link(msgspec.Struct):
    relation: str
    start: str
    end: str
    edges: int


class Reading(msgspec.Struct, array_like=True):
    """One value of a chart, with its interval if it has one."""

    at: int
    value: float
    low: float | None = None
    high: float | None = None


class SourceFigures(msgspec.Struct):
    """What a release has from one source or collection."""

    newest: int | None
    rows: list[Reading]
    """The row count at each of the last builds, oldest first."""


class Weight(msgspec.Struct):
    events: str
    cause: str
    effect: str
    within: str
    split: str
    trials: int
    hits: int
    weight: float | None
    """None, like its interval, until the pair has had enough trials."""
    low: float | None
    high: float | None
    drift: bool
    carried: bool
    readings: list[Reading] = []
    """At each relearning that changed any weight, oldest first."""


class Profile(msgspec.Struct):
    types: dict[str, int] = {}
    links: list[Link] = []
    changes: list[Change] = []
    weights: list[Weight] = []
    weight_count: int = 0
    sample: dict[str, list[str]] = {}
    """By type, the entities whose packs are checked."""
    sources: dict[str, SourceFigures] = {}
    null_rates: dict[str, list[Reading]] = {}
    """By `Type.field`, for the fields that have been empty anywhere, those that moved most first."""
    null_field_count: int = 0


def read(release: Path) -> Profile:
    path = release / FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=Profile)
    except (OSError, msgspec.DecodeError) as error:
        raise PackhouseError(f"{path} is damaged or missing: {error}.") from None
