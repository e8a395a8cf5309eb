"""Store a release's distinct audiences by number, and find those that a caller belongs to."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from packhouse.core import access_rules
from packhouse.core.access_rules import ANYONE, NO_ONE, Audience
from packhouse.release import mapped_arrays

NOBODY, EVERYBODY = 0, 1
_ANY_CALLER = ""  # the label that the grant with no labels is filed under
_CACHE_BYTES = 64 * 2**20


class AudienceNumbering:
    """Gives each distinct audience a number while a release is compiled."""

    def __init__(self) -> None:
        self.audiences = [NO_ONE, ANYONE]
        self._numbers = {NO_ONE: NOBODY, ANYONE: EVERYBODY}

    def number(self, audience: Audience) -> int:
        number = self._numbers.setdefault(audience, len(self.audiences))
        if number == len(self.audiences):
            self.audiences.append(audience)
        return number

    def save(self, folder: Path) -> None:
        """Index each grant by its rarest label, so that a caller has few grants to check that are not theirs."""
        holders = defaultdict(list)
        for number, audience in enumerate(self.audiences):
            for grant in audience:
                holders[grant].append(number)
        uses = Counter(label for grant in holders for label in grant)
        indexed = sorted(
            (
                min(grant, key=lambda label: (uses[label], label), default=_ANY_CALLER),
                access_rules.encode(frozenset({grant})),
                numbers,
            )
            for grant, numbers in holders.items()
        )
        texts = [access_rules.encode(audience) for audience in self.audiences]
        order = sorted(range(len(texts)), key=texts.__getitem__)
        mapped_arrays.save_strings(folder, "sorted", [texts[number] for number in order])
        mapped_arrays.save(folder, "numbers", order, np.int32)
        mapped_arrays.save(folder, "places", np.argsort(order), np.int32)
        mapped_arrays.save_strings(folder, "labels", [label for label, _, _ in indexed])
        mapped_arrays.save_strings(folder, "grants", [grant for _, grant, _ in indexed])
        mapped_arrays.save(
            folder, "holder_starts", np.cumsum([0, *(len(numbers) for _, _, numbers in indexed)]), np.int64
        )
        mapped_arrays.save(folder, "holders", [number for _, _, numbers in indexed for number in numbers], np.int32)


class Audiences:
    """Reads the saved audiences, and holds those that live changes have added since."""

    def __init__(self, folder: Path) -> None:
        self._sorted = mapped_arrays.MappedStrings(folder, "sorted")
        self._numbers = mapped_arrays.open_integers(folder, "numbers")
        self._places = mapped_arrays.open_integers(folder, "places")
        self._labels = mapped_arrays.MappedStrings(folder, "labels")
        self._grants = mapped_arrays.MappedStrings(folder, "grants")
        self._holder_starts = mapped_arrays.open_integers(folder, "holder_starts")
        self._holders = mapped_arrays.open_array(folder, "holders")
        self._saved = len(self._sorted)
        self._added: list[Audience] = []
        self._known: dict[Audience, int] = {}
        self._masks: LRUCache[frozenset[str], bytearray] = LRUCache(
            _CACHE_BYTES, lambda visibility_mask: len(visibility_mask) + 1024
        )

    def __getitem__(self, number: int) -> Audience:
        if number >= self._saved:
            return self._added[number - self._saved]
        return access_rules.decode(self._sorted[self._places[number]])

    def number(self, audience: Audience) -> int:
        if audience not in self._known:
            place = self._sorted.find(access_rules.encode(audience))
            self._known[audience] = self._saved + len(self._added) if place is None else self._numbers[place]
            if place is None:
                self._added.append(audience)
        return self._known[audience]

    def visibility_mask(self, labels: frozenset[str]) -> bytearray:
        """Return a byte for each audience: 1 if a caller with these labels is in it."""
        visibility_mask = self._masks.get(labels)
        if visibility_mask is None or len(visibility_mask) < self._saved + len(self._added):
            visibility_mask = visibility_mask or self._saved_mask(labels)
            if unseen := self._added[len(visibility_mask) - self._saved :]:
                visibility_mask = visibility_mask + bytes(access_rules.admits(audience, labels) for audience in unseen)
            self._masks[labels] = visibility_mask
        return visibility_mask

    def _saved_mask(self, labels: frozenset[str]) -> bytearray:
        visibility_mask = bytearray(self._saved)
        flags = np.frombuffer(visibility_mask, np.bool_)
        for label in (_ANY_CALLER, *labels):
            for grant in self._labels.find_all(label):
                if access_rules.admits(access_rules.decode(self._grants[grant]), labels):
                    flags[self._holders[self._holder_starts[grant] : self._holder_starts[grant + 1]]] = True
        return visibility_mask
