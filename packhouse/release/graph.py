"""Read a release's nodes and links from its memory-mapped arrays.

Nodes are numbered: first the entities, sorted by id, then the passages. Each node has groups of links, one group for
each link type that leaves it. A link is a row of (item, guard, valid_from, valid_to), and a group is in rank order.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from numpy.typing import NDArray

from packhouse.release import mapped_arrays
from packhouse.release.audiences import Audiences
from packhouse.release.fragments import CauseRate, Fragment, Step, decode_fragment, decode_step
from packhouse.release.manifest import Manifest

Rows = NDArray[Any]
ITEM, GUARD, VALID_FROM, VALID_TO = range(4)


class StoredGraph:
    revised: Sequence[int] = ()
    """The nodes that live changes have revised, in order. A stored graph has none."""

    def __init__(self, release: Path, manifest: Manifest) -> None:
        folder = self.folder = release / "graph"
        self.manifest, self.plan = manifest, manifest.plan
        self.audiences = Audiences(release / "audiences")
        self.stale_after: dict[str, int] = {}
        """By origin, the moment from which its facts are late. The pointer says, since no new release may come."""
        self.ids = mapped_arrays.MappedHashIndex(folder, "ids")
        self.first_passage = len(self.ids)
        self.rules = mapped_arrays.open_integers(folder, "rules")
        """Each node's audience today. It governs the node's history too."""
        self.present_rules = mapped_arrays.open_integers(folder, "present_rules")
        """The same, but nobody for an entity that does not exist today."""
        self.passages: Rows = mapped_arrays.open_array(folder, "passages")
        """A row for each passage, as packs link to it. The guard of one in an archive is nobody."""
        self._secret_rules = mapped_arrays.open_array(folder, "secret_rules")
        self._first_versions = mapped_arrays.open_integers(folder, "first_versions")
        self._valid_from, self._valid_to = (
            mapped_arrays.open_integers(folder, "born"),
            mapped_arrays.open_integers(folder, "died"),
        )
        self._fragments = mapped_arrays.MappedStrings(folder, "fragments")
        self._steps = mapped_arrays.MappedStrings(folder, "steps")
        self._first_groups = mapped_arrays.open_integers(folder, "first_groups")
        self._groups = mapped_arrays.open_array(folder, "groups")
        self._rows = mapped_arrays.open_array(folder, "rows")
        self.rates: dict[tuple[str, str], list[CauseRate]] = defaultdict(list)
        """By log and cause."""
        for rate in msgspec.msgpack.decode((folder / "rates.msgpack").read_bytes(), type=list[CauseRate]):
            self.rates[rate.log, rate.cause].append(rate)

    def find(self, entity: str) -> int | None:
        return self.ids.find(entity)

    def id_of(self, node: int) -> str:
        return self.ids[node]

    def groups(self, node: int) -> list[tuple[int, Rows]]:
        rows, found = self._rows, []
        for link_type, start, stop in self._groups[self._first_groups[node] : self._first_groups[node + 1]].tolist():
            found.append((link_type, rows[start:stop]))
        return found

    def exists(self, node: int, at: int) -> bool:
        return self._version(node, at) >= 0

    def fragment(self, node: int, at: int) -> Fragment | None:
        version, ends = self._first_versions[node], self._fragments.offsets
        # Most reads are of the newest version, which comes first.
        is_newest = (
            version < self._first_versions[node + 1] and self._valid_from[version] <= at < self._valid_to[version]
        )
        if not is_newest and (version := self._version(node, at)) < 0:
            return None
        return decode_fragment(self._fragments.content[ends[version] : ends[version + 1]])

    def is_live_only(self, entity: str) -> bool:
        """Return whether live events created the entity, and no source has ever had it."""
        return False

    def summary(self, fragment: Fragment) -> Fragment | None:
        return None if fragment.shorter < 0 else decode_fragment(self._fragments.raw(fragment.shorter))

    def secret_rules(self, node: int) -> list[int]:
        numbers: list[int] = self._secret_rules[node].tolist()
        return numbers

    def step(self, item: int) -> Step:
        return decode_step(self._steps.raw(item))

    def _version(self, node: int, at: int) -> int:
        """Find the node's version at a time, or return -1. Versions are stored newest first."""
        version, end = self._first_versions[node], self._first_versions[node + 1]
        while version < end and at < self._valid_from[version]:
            version += 1
        return version if version < end and at < self._valid_to[version] else -1
