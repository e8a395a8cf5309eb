"""What a release holds, in figures. It is written at compile time, so that the report needs no database."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from packhouse.files import recall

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
    weight: float
    low: float
    high: float
    drift: bool
    carried: bool
    trend: list[float]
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
    return recall(release / FILE, Profile) or Profile()
