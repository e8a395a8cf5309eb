"""Reads all the tables of one database at the same moment, so that a release never holds a state that did not exist."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, TypeVar, cast

from packhouse.pipeline.land.job import LandJob

Held = TypeVar("Held")


class DatabaseSnapshot(ExitStack):
    """The open transactions that a group of sources share. They end when the `with` block does."""

    def __init__(self, jobs: Sequence[LandJob]) -> None:
        super().__init__()
        self.jobs = jobs
        self.formats: dict[Path, str | None] = {}
        """Of the files seen so far. Opening and closing a SQLite file again would drop this process's locks on it."""
        self.held: dict[object, Any] = {}

    def share(self, key: object, begin: Callable[[], AbstractContextManager[Held]]) -> Held:
        """Return the transaction for this key, calling `begin` if it is the first use."""
        if key not in self.held:
            self.held[key] = self.enter_context(begin())
        return cast(Held, self.held[key])


def group_by_database(places: Mapping[str, set[object]]) -> list[list[str]]:
    """Group the sources so that any two which read the same file or database are together."""
    found: list[tuple[set[str], set[object]]] = []
    for name, own in places.items():
        names, shared = {name}, set(own)
        for group in [group for group in found if not own.isdisjoint(group[1])]:
            found.remove(group)
            names, shared = names | group[0], shared | group[1]
        found.append((names, shared))
    return [[name for name in places if name in names] for names, _ in found]
