"""What a release holds, in figures. It is written at compile time, so that the report needs no database."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from packhouse.errors import PackhouseError
from packhouse.pipeline.check.results import CheckResult

FILE = "profile.json"
_PLURALS = {"entity": "entities", "document": "documents", "edge": "edges", "event": "events"}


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


class KeptRows(msgspec.Struct):
    """The rows that a rollback leaves as they are today, because their access has changed since."""

    counts: dict[str, int] = {}
    """By kind: entity, document, edge or event."""
    ids: list[str] = []
    """Those of the first 1,000 entities and documents."""
    warnings: list[CheckResult] = []
    """The checks that these rows failed in the last build."""

    def describe(self) -> str:
        """Say how many rows are kept, and why."""
        counts = [(self.counts[kind], kind, plural) for kind, plural in _PLURALS.items() if kind in self.counts]
        said = ", ".join(f"{count:,} {kind if count == 1 else plural}" for count, kind, plural in counts)
        return f"Not rolled back: {said}. A row whose access has changed since keeps today's values."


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
    kept: KeptRows = msgspec.field(default_factory=KeptRows)


def total_changes(changes: Iterable[Change]) -> dict[str, int]:
    """Add up the changes under names such as `entity changed`."""
    totals = Counter[str]()
    for kind, _, change, rows in changes:
        totals[f"{kind} {change}"] += rows
    return dict(sorted(totals.items()))


def read(release: Path) -> Profile:
    path = release / FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=Profile)
    except (OSError, msgspec.DecodeError) as error:
        raise PackhouseError(f"{path} is damaged or missing: {error}.") from None
