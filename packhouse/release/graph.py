"""A release's nodes and links, in mapped arrays.

Nodes are numbered: first the entities, sorted by id, then the passages. Each node has groups of links, one group
for each way that leaves it. A link is a row of (item, guard, born, died), and a group's rows are in rank order.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec
from numpy.typing import NDArray

from packhouse.access.audiences import Audiences
from packhouse.release import columns
from packhouse.release.fragments import Fragment, Rate, Step, unpack_fragment, unpack_step
from packhouse.release.manifest import Manifest

Rows = NDArray[Any]
ITEM, GUARD, BORN, DIED = range(4)


class Graph:
    def __init__(self, release: Path, manifest: Manifest) -> None:
        folder = self.folder = release / "graph"
        self.manifest, self.plan = manifest, manifest.plan
        self.audiences = Audiences(release / "audiences")
        self.stale_after: dict[str, int] = {}
        """By origin, the moment from which its facts are late. The pointer says, since no new release may come."""
        self.ids = columns.Keys(folder, "ids")
        self.first_passage = len(self.ids)
        self.rules = columns.numbers(folder, "rules")
        """Each node's audience today. It governs the node's history too."""
        self.present_rules = columns.numbers(folder, "present_rules")
        """The same, but nobody for an entity that does not exist today."""
        self.passages: Rows = columns.array(folder, "passages")
        """A row for each passage, as packs link to it. The guard of one in an archive is nobody."""
        self._secret_rules = columns.array(folder, "secret_rules")
        self._first_versions = columns.numbers(folder, "first_versions")
        self._born, self._died = columns.numbers(folder, "born"), columns.numbers(folder, "died")
        self._fragments = columns.Strings(folder, "fragments")
        self._steps = columns.Strings(folder, "steps")
        self._first_groups = columns.numbers(folder, "first_groups")
        self._groups = columns.array(folder, "groups")
        self._rows = columns.array(folder, "rows")
        self.rates: dict[tuple[str, str], list[Rate]] = defaultdict(list)
        """By log and cause."""
        for rate in msgspec.msgpack.decode((folder / "rates.msgpack").read_bytes(), type=list[Rate]):
            self.rates[rate.log, rate.cause].append(rate)

    def find(self, entity: str) -> int | None:
        return self.ids.find(entity)

    def id_of(self, node: int) -> str:
        return self.ids[node]

    def groups(self, node: int) -> list[tuple[int, Rows]]:
        rows, found = self._rows, []
        for way, start, stop in self._groups[self._first_groups[node] : self._first_groups[node + 1]].tolist():
            found.append((way, rows[start:stop]))
        return found

    def exists(self, node: int, at: int) -> bool:
        return self._version(node, at) >= 0

    def fragment(self, node: int, at: int) -> Fragment | None:
        version, ends = self._version(node, at), self._fragments.offsets
        return None if version < 0 else unpack_fragment(self._fragments.content[ends[version] : ends[version + 1]])

    def is_live_only(self, entity: str) -> bool:
        """Whether live events alone have made it."""
        return False

    def summary(self, fragment: Fragment) -> Fragment | None:
        return None if fragment.shorter < 0 else unpack_fragment(self._fragments.raw(fragment.shorter))

    def secret_rules(self, node: int) -> list[int]:
        numbers: list[int] = self._secret_rules[node].tolist()
        return numbers

    def step(self, item: int) -> Step:
        return unpack_step(self._steps.raw(item))

    def _version(self, node: int, at: int) -> int:
        """-1 where the node has none then. The newest comes first."""
        version, end = self._first_versions[node], self._first_versions[node + 1]
        while version < end and at < self._born[version]:
            version += 1
        return version if version < end and at < self._died[version] else -1
