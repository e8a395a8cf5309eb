"""Embeds texts, caching each vector by content and model so that no text is embedded twice."""

import hashlib
import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from packhouse.config import Workspace
from packhouse.errors import ConfigError, PackhouseError
from packhouse.pipeline.embed.model import EmbeddingModel
from packhouse.reader.search.similarity_scale import truncate_vectors

log = logging.getLogger(__name__)

_CPU_BATCH_BYTES, _GPU_BATCH_BYTES = 8_000, 100_000
_LOOKUP_KEYS = 900
_REPORT_SECONDS = 10


@dataclass(frozen=True)
class Embedded:
    """The vectors of a list of texts."""

    vectors: NDArray[np.float32]
    """A unit vector for each text. There are no columns with `embedding: none`, or if there is no text."""
    fresh: int
    """How many distinct texts were not in the cache."""


def heading_path(title: str, headings: Sequence[str]) -> str:
    """Join a passage's title and headings with ` > `, leaving out a heading that repeats the title."""
    return " > ".join(part for part in dict.fromkeys((title, *headings)) if part)


def searchable_text(title: str, headings: Sequence[str], text: str) -> str:
    """Return the text that is embedded for a passage: its heading path, and then its text."""
    path = heading_path(title, headings)
    return f"{path}\n{text}" if path else text


def embed(workspace: Workspace, texts: Sequence[str], *, queries: bool = False) -> Embedded:
    """Embed passages or, with `queries`, search queries, for which some models use another prompt."""
    model = EmbeddingModel.of(workspace) if texts else None
    if model is None:
        return Embedded(np.zeros((len(texts), 0), np.float32), 0)
    keys = [_key(text) for text in texts]
    space = f"{model.id}:{'query' if queries else 'passage'}"
    with _opened(workspace) as cache:
        known = _look_up(cache, space, sorted(set(keys)))
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        for rows in _encode(model, missing, queries):
            with cache:
                cache.executemany("insert or ignore into vectors values (?, ?, ?)", [(space, *row) for row in rows])
            known.update(rows)
    vectors = np.frombuffer(bytearray().join(known[key] for key in keys), np.float32).reshape(len(keys), -1)
    dimensions = workspace.config.embedding.dimensions or vectors.shape[1]
    if dimensions > vectors.shape[1]:
        raise ConfigError(f"embedding.dimensions: the model has only {vectors.shape[1]}. Give that many or fewer.")
    return Embedded(truncate_vectors(vectors, dimensions), len(missing))


def prune_vectors(workspace: Workspace, keep: Iterable[str]) -> None:
    """Rewrite the vector cache, for every model, so that it holds only the texts in `keep`."""
    if not _path(workspace).exists():
        return
    kept = {_key(text) for text in keep}
    with _opened(workspace) as cache:
        cache.create_function("kept", 1, kept.__contains__)
        with cache:
            cache.execute("delete from vectors where not kept(key)")
        cache.execute("vacuum")


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def _path(workspace: Workspace) -> Path:
    return workspace.state.cache / "vectors.sqlite"


@contextmanager
def _opened(workspace: Workspace) -> Iterator[sqlite3.Connection]:
    workspace.state.create()
    workspace.state.cache.mkdir(exist_ok=True)
    try:
        with closing(sqlite3.connect(_path(workspace), timeout=600)) as cache:
            cache.execute("pragma page_size = 16384")
            cache.execute("create table if not exists vectors (space, key, vector, primary key (space, key))")
            yield cache
    except sqlite3.DatabaseError as error:
        raise PackhouseError(
            f"The vector cache {_path(workspace)} cannot be used: {error}. If it is damaged, delete it: the next "
            "build embeds everything again."
        ) from error


def _look_up(cache: sqlite3.Connection, space: str, keys: list[bytes]) -> dict[bytes, bytes]:
    known: dict[bytes, bytes] = {}
    for start in range(0, len(keys), _LOOKUP_KEYS):
        some = keys[start : start + _LOOKUP_KEYS]
        query = f"select key, vector from vectors where space = ? and key in ({','.join('?' * len(some))})"
        known.update(cache.execute(query, [space, *some]))
    return known


def _encode(model: EmbeddingModel, texts: dict[bytes, str], queries: bool) -> Iterator[list[tuple[bytes, bytes]]]:
    """Yield cache keys and vectors, in batches of texts of similar length, which need little padding."""
    if not texts:
        return
    device = model.load().device
    budget = _CPU_BATCH_BYTES if device.type == "cpu" else _GPU_BATCH_BYTES
    sizes = {key: len(text.encode()) + 16 for key, text in texts.items()}
    keys = sorted(texts, key=sizes.__getitem__, reverse=True)
    log.info("Embedding %d new texts on %s", len(keys), device)
    done, reported = 0, time.monotonic()
    while done < len(keys):
        batch = keys[done : done + max(1, budget // sizes[keys[done]])]
        vectors = model.encode([texts[key] for key in batch], queries=queries)
        yield [(key, vector.tobytes()) for key, vector in zip(batch, vectors, strict=True)]
        done += len(batch)
        if time.monotonic() - reported > _REPORT_SECONDS:
            log.info("Embedded %d of %d, longest first", done, len(keys))
            reported = time.monotonic()
