"""Sharing a release's passages out among indices, so that a small change to a large collection is a small index."""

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
_MAX_MOVED = 2000  # each question lists them


def index_prefix(settings: Elasticsearch, state: StatePaths) -> str:
    """Workspaces that share a cluster and a prefix must not prune each other's indices."""
    return f"{settings.prefix}-{Journal(state).keyed_hash('elasticsearch')[:10]}-"


def plan_indices(
    settings: Elasticsearch, state: StatePaths, passages: "pa.Table", texts: Sequence[str], folder: Path
) -> None:
    """Each collection has a main index and, where that is an earlier release's, one for what has changed since."""
    stem, parts = index_prefix(settings, state), []
    catalog, mains = _Passages(stem, passages, texts, folder), _main_indices(state)
    names, owners = np.unique(passages["collection"].to_numpy(), return_inverse=True)
    for number, name in enumerate(names):
        rows = np.flatnonzero(owners == number)
        if name in mains and (kept := catalog.kept(mains[name].places, rows)):
            parts.append(IndexPart(mains[name].alias, name, kept))
            rows = np.setdiff1d(rows, kept.rows[kept.moved == 0])
        if len(rows):
            places = catalog.placed(rows)
            content = hashlib.sha256(name.encode() + np.stack(places[1:]).tobytes()).hexdigest()[:24]
            parts.append(IndexPart(f"{stem}{re.sub(r'[^a-z0-9]+', '_', name.lower())[:40]}-{content}", name, places))
    layout.save(folder, parts)


def _main_indices(state: StatePaths) -> dict[str, IndexPart]:
    with suppress(PackhouseError):  # this build may be the one that replaces a damaged release
        name = stored.require_pointer(state).newest
        manifest = stored.read_manifest(state, name)
        own = {file: known for file, known in manifest.files.items() if file.startswith("search/elastic.")}
        stored.verify_files(state.releases / name, msgspec.structs.replace(manifest, files=own), content=True)
        return {part.collection: part for part in reversed(layout.read_index_parts(state.releases / name / "search"))}
    return {}


class _Passages:
    def __init__(self, stem: str, passages: "pa.Table", texts: Sequence[str], folder: Path) -> None:
        self._rules = passages["rule"].to_pylist()
        self._intents = [tuple(own) for own in passages["intents"].to_pylist()]
        self._born, self._died = (passages[name].to_numpy() for name in ("born", "died"))
        vectors, copies = mapped_arrays.open_array(folder, "vectors"), Counter[bytes]()
        form = msgspec.json.encode([stem, analyser.VERSION, layout.index_definition(vectors.shape[1])])
        digests, stated = bytearray(), (passages[name].to_pylist() for name in ("collection", "title", "born"))
        for vector, *content in zip(vectors, texts, *stated, strict=True):
            own = hashlib.sha256(form + msgspec.json.encode(content) + vector.tobytes()).digest()
            copies[own] += 1
            digests += hashlib.sha256(b"%b%d" % (own, copies[own])).digest()[:8]
        self._digests = np.frombuffer(digests, "<i8")

    def placed(self, rows: Rows) -> IndexedPassages:
        audience, intents = _renumbered(self._rules, rows), _renumbered(self._intents, rows)
        return IndexedPassages(
            rows, self._digests[rows], np.zeros_like(rows), audience, intents, self._born[rows], self._died[rows]
        )

    def kept(self, earlier: IndexedPassages, rows: Rows) -> IndexedPassages | None:
        """None where too much has changed, or where the index holds a passage that is gone: it may be erased."""
        row_of = dict(zip(self._digests[rows].tolist(), rows.tolist(), strict=True))
        held = np.array([row_of.get(digest, -1) for digest in earlier.digests.tolist()])
        if len(held) < MIN_PASSAGES_TO_REUSE or held.min() < 0:
            return None
        now = self.placed(held)
        moved = _strays(earlier.audience, now.audience) | _strays(earlier.intents, now.intents)
        moved |= earlier.died != now.died
        if moved.sum() > _MAX_MOVED or moved.sum() + len(rows) - len(held) > _MAX_CHANGED * len(held):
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
