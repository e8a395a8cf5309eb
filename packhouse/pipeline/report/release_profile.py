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
    trend: list[float | None]
    """At each relearning that changed any weight, oldest first."""


class Profile(msgspec.Struct):
    types: dict[str, int] = {}
    links: list[Link] = []
    changes: list[Change] = []
    weights: list[Weight] = []
    weight_count: int = 0
    sample: dict[str, list[str]] = {}
    """By type, the entities whose packs are checked."""


def read(release: Path) -> Profile:
    path = release / FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=Profile)
    except (OSError, msgspec.DecodeError) as error:
        raise PackhouseError(f"{path} is damaged or missing: {error}.") from None
