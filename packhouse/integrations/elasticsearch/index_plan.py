"""Divide a release's passages among indices, so that a small change to a large collection is a small new index."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from packhouse.config.services import Elasticsearch
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError
from packhouse.reader.journal.journal import Journal
from packhouse.reader.search import analyser
from packhouse.reader.search.elasticsearch import layout
from packhouse.reader.search.elasticsearch.layout import IndexedPassages, IndexPart
from packhouse.reader.search.fusion import Rows
from packhouse.release import manifest as stored
from packhouse.release import mapped_arrays

if TYPE_CHECKING:
    import pyarrow as pa

MIN_PASSAGES_TO_REUSE = 500  # one bulk request costs less than a second index would cost every question
_MAX_CHANGED = 0.1
_MAX_OUTDATED = 10_000  # each question lists them


def index_prefix(settings: Elasticsearch, state: StatePaths) -> str:
    """Workspaces that share a cluster and a prefix must not prune each other's indices."""
    return f"{settings.prefix}-{Journal(state).keyed_hash('elasticsearch')[:10]}-"


def plan_indices(
    settings: Elasticsearch, state: StatePaths, passages: "pa.Table", texts: Sequence[str], folder: Path
) -> None:
    """Keep those of the last release's indices that still serve, and plans one more for each collection's changes."""
    stem, parts = index_prefix(settings, state), []
    catalog, earlier = _Passages(stem, passages, texts, folder), _earlier_parts(state)
    names, owners = np.unique(passages["collection"].to_numpy(), return_inverse=True)
    for number, name in enumerate(names):
        rows = own_rows = np.flatnonzero(owners == number)
        for level, part in enumerate(part for part in earlier if part.collection == name):
            if not (kept := catalog.kept(part.places, own_rows, rows)):
                break
            rest = np.setdiff1d(rows, kept.rows[kept.moved == 0], assume_unique=True)
            # An index of changes is at least as large as all later ones together, so a collection has only a few.
            if len(rest) > len(kept.rows) * (1 if level else _MAX_CHANGED):
                break
            parts.append(part._replace(places=kept))
            rows = rest
        if len(rows):
            places = catalog.placed(rows)
            content = hashlib.sha256(name.encode() + np.stack(places[1:]).tobytes()).hexdigest()[:24]
            parts.append(IndexPart(f"{stem}{re.sub(r'[^a-z0-9]+', '_', name.lower())[:40]}-{content}", name, places))
    layout.save(folder, parts)


def _earlier_parts(state: StatePaths) -> list[IndexPart]:
    with suppress(PackhouseError):  # this build may be the one that replaces a damaged release
        name = stored.require_pointer(state).newest
        manifest = stored.read_manifest(state, name)
        own = {file: known for file, known in manifest.files.items() if file.startswith("search/elastic.")}
        stored.verify_files(state.releases / name, msgspec.structs.replace(manifest, files=own), content=True)
        return layout.read_index_parts(state.releases / name / "search")
    return []


class _Passages:
    def __init__(self, stem: str, passages: "pa.Table", texts: Sequence[str], folder: Path) -> None:
        self._rules = passages["rule"].to_pylist()
        self._intents = [tuple(own) for own in passages["intents"].to_pylist()]
        self._valid_from, self._valid_to = (passages[name].to_numpy() for name in ("valid_from", "valid_to"))
        vectors, copies = mapped_arrays.open_array(folder, "vectors"), Counter[bytes]()
        form = msgspec.json.encode([stem, analyser.VERSION, layout.index_definition(vectors.shape[1])])
        digests, stated = bytearray(), (passages[name].to_pylist() for name in ("collection", "title", "valid_from"))
        for vector, *content in zip(vectors, texts, *stated, strict=True):
            own = hashlib.sha256(form + msgspec.json.encode(content) + vector.tobytes()).digest()
            copies[own] += 1
            digests += hashlib.sha256(b"%b%d" % (own, copies[own])).digest()[:8]
        self._digests = np.frombuffer(digests, "<i8")

    def placed(self, rows: Rows) -> IndexedPassages:
        audience, intents = _renumbered(self._rules, rows), _renumbered(self._intents, rows)
        return IndexedPassages(
            rows,
            self._digests[rows],
            np.zeros_like(rows),
            audience,
            intents,
            self._valid_from[rows],
            self._valid_to[rows],
        )

    def kept(self, earlier: IndexedPassages, rows: Rows, unplaced: Rows) -> IndexedPassages | None:
        """Map an earlier index to the collection's `rows`. It serves only those that no other index has taken.

        Returns None if too much has changed, or if the index holds a passage that is gone, which may have been erased.
        """
        row_of = dict(zip(self._digests[rows].tolist(), rows.tolist(), strict=True))
        held = np.array([row_of.get(digest, -1) for digest in earlier.digests.tolist()])
        if len(held) < MIN_PASSAGES_TO_REUSE or held.min() < 0:
            return None
        now = self.placed(held)
        moved = _strays(earlier.audience, now.audience) | _strays(earlier.intents, now.intents)
        moved |= (earlier.valid_to < now.valid_to) | ~np.isin(held, unplaced)
        # A passage that has ended since is not sent again: a search for a later time excludes it by its id.
        if np.count_nonzero(moved | (earlier.valid_to > now.valid_to)) > _MAX_OUTDATED:
            return None
        return earlier._replace(rows=held, moved=moved)


def _renumbered(values: Sequence[object], rows: Rows) -> Rows:
    """By first appearance, so that a change outside the collection does not change its index."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(values[row], len(numbers)) for row in rows.tolist()])


def _strays(before: Rows, now: Rows) -> Rows:
    """The passages that no longer have the number that most of their former group has."""
    usual = dict(pair for pair, _ in reversed(Counter(zip(before.tolist(), now.tolist(), strict=True)).most_common()))
    return np.asarray(now != [usual[number] for number in before.tolist()])
