"""Which index holds each passage of a release, and the numbers that it is filtered by."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from packhouse.core.files import save_cached
from packhouse.reader.search.fusion import Rows
from packhouse.reader.search.keywords import K1, B
from packhouse.release import mapped_arrays

_FILE = "elastic.json"
LONGEST_TERM = 100  # the whitespace tokenizer splits a longer one than 255 UTF-16 units


class IndexedPassages(NamedTuple):
    """An index's passages. A passage's `_id` is its place in these arrays."""

    rows: Rows
    digests: Rows
    """Of the content, by which a later release recognises the passage."""
    moved: Rows
    """1 where the facets below are out of date, and so another index has the passage."""
    audience: Rows
    intents: Rows
    valid_from: Rows
    valid_to: Rows


class IndexPart(NamedTuple):
    alias: str
    """It exists only once the index is whole. It is named after the content, so releases share it."""
    collection: str
    places: IndexedPassages


def save(folder: Path, parts: list[IndexPart]) -> None:
    tables = [np.zeros((len(IndexedPassages._fields), 0), np.int64), *(np.stack(part.places) for part in parts)]
    mapped_arrays.save(folder, "elastic.places", np.concatenate(tables, axis=1), np.int64)
    listed = [(part.alias, part.collection, len(part.places.rows)) for part in parts]
    save_cached(folder / _FILE, listed)  # in one step, since a pruning may be reading the candidate


def read_index_parts(folder: Path) -> list[IndexPart]:
    """Empty for a release that was built without Elasticsearch, or is gone."""
    try:
        listed = msgspec.json.decode((folder / _FILE).read_bytes(), type=list[tuple[str, str, int]])
        table: NDArray[np.int64] = mapped_arrays.open_array(folder, "elastic.places")
    except FileNotFoundError:
        return []
    tables = np.split(table, np.cumsum([size for *_, size in listed], dtype=np.intp), axis=1)
    return [
        IndexPart(index, name, IndexedPassages(*own)) for (index, name, _), own in zip(listed, tables, strict=False)
    ]


def index_definition(dimensions: int) -> dict[str, Any]:
    terms = {"type": "text", "analyzer": "whitespace", "index_options": "freqs"}
    fields: dict[str, Any] = {"text": terms, "title": terms, "born": {"type": "long"}, "died": {"type": "long"}}
    fields |= {name: {"type": "keyword"} for name in ("place", "audience", "intents")}
    if dimensions:
        graph = {"index": True, "similarity": "cosine", "index_options": {"type": "int8_hnsw"}}
        fields["vector"] = {"type": "dense_vector", "dims": dimensions, **graph}
    return {
        "settings": {"similarity": {"default": {"type": "BM25", "k1": K1, "b": B}}},
        "mappings": {"dynamic": "strict", "properties": fields},
    }


def term_token(term: str) -> str:
    return term[:LONGEST_TERM]
