"""Filling and pruning the indices. They are filled from a release's files, so a lost one can be restored."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scipy import sparse

from packhouse.config.services import Elasticsearch
from packhouse.core.files import file_lock, lock_if_free
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError
from packhouse.integrations.elasticsearch.index_plan import index_prefix
from packhouse.reader.search.elasticsearch.client import batch_session, error_type
from packhouse.reader.search.elasticsearch.layout import IndexedPassages, index_definition, read_index_parts, term_token
from packhouse.release import manifest as stored
from packhouse.release import mapped_arrays

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch as Client

log = logging.getLogger(__name__)
BACKOFF_SECONDS = 1.0
BULK_PASSAGES = 500
_BULK_BYTES = 5 * 2**20
_RETRIES = 6
_BEHIND_ALIAS = "-data"
_LOCK = "elasticsearch.lock"


def index_candidate(settings: Elasticsearch, state: StatePaths, folder: Path) -> None:
    """One try for a candidate, so that it goes live with its indices.

    It may tighten access or follow an erasure, so it waits for nothing: `match` does what is left once it is live.
    """
    with (state.folder / _LOCK).open("a") as lock:
        if not lock_if_free(lock):
            log.info("Another command is writing to Elasticsearch. The indices follow once the release is live.")
            return
        try:
            with batch_session(settings, state.folder.parent, patient=False) as client:
                _fill(client, _held(client, settings, index_prefix(settings, state)), folder, retries=0)
        except PackhouseError as error:
            log.info("%s The indices follow once the release is live.", error)


def sync_indices(settings: Elasticsearch, state: StatePaths) -> None:
    """Delete this workspace's indices that no release on disk names, and make the live release's whole.

    It runs without the build lock, so that a slow cluster delays no build.
    """
    with file_lock(state.folder / _LOCK), batch_session(settings, state.folder.parent, patient=True) as client:
        held = _held(client, settings, index_prefix(settings, state))
        # The candidate first, since it may become a release at any moment.
        unnamed = held.keys() - _named(state.candidate / "release")
        for index in unnamed.difference(*map(_named, state.releases.glob("r[0-9]*"))):
            client.options(ignore_status=404).indices.delete(index=index)
        _fill(client, held, state.releases / stored.require_pointer(state).release / "search", _RETRIES)


def _named(release: Path) -> set[str]:
    return {part.alias + _BEHIND_ALIAS for part in read_index_parts(release / "search")}


def _held(client: "Client", settings: Elasticsearch, stem: str) -> dict[str, dict[str, object]]:
    """Each index with its aliases. This is the first request, so it is where a silent cluster is given up."""
    quick = client.options(request_timeout=settings.timeout.total_seconds())
    # With security on, `_alias` may answer 404 where nothing matches.
    listed = quick.indices.get(index=f"{stem}*", expand_wildcards="all").body
    return {index: own["aliases"] for index, own in listed.items() if index.startswith(stem)}


def _fill(client: "Client", held: dict[str, dict[str, object]], folder: Path, retries: int) -> None:
    documents = None
    for alias, _, places in read_index_parts(folder):
        size, index = len(places.rows), alias + _BEHIND_ALIAS
        if alias in held.get(index, ()) and _count(client, alias, rebuild_if_lost=retries > 0) == size:
            continue
        log.info("Sending %d passages to the index %s", size, alias)
        documents = documents or _Documents(folder)
        client.options(ignore_status=404).indices.delete(index=index)
        client.indices.create(index=index, **index_definition(documents.vectors.shape[1]))
        _send(client, index, documents.of(places), retries)
        client.indices.refresh(index=index)
        if (count := client.count(index=index)["count"]) != size:
            raise PackhouseError(f"Elasticsearch holds {count} of the {size} passages of {index}.")
        client.indices.put_alias(index=index, name=alias)


def _count(client: "Client", index: str, *, rebuild_if_lost: bool) -> int:
    """Count an index's passages. One that has lost its only primary shard answers 503, and counts as empty.

    So does one whose node is restarting, so only a caller whose client has retried may take it for lost.
    """
    reply = client.options(ignore_status=503 if rebuild_if_lost else ()).count(index=index)
    return 0 if reply.meta.status == 503 else int(reply["count"])


def _send(client: "Client", index: str, documents: Iterator[dict[str, Any]], retries: int) -> None:
    from elasticsearch.helpers import streaming_bulk

    failures = streaming_bulk(
        client.options(retry_on_status=(502, 504)),  # the helper backs off from the others, passage by passage
        ({"_index": index, "_id": document["place"], "_source": document} for document in documents),
        chunk_size=BULK_PASSAGES,
        max_chunk_bytes=_BULK_BYTES,
        raise_on_error=False,
        yield_ok=False,
        retry_on_status=(429, 503),
        max_retries=retries,
        initial_backoff=BACKOFF_SECONDS,
    )
    for _, failure in failures:
        item = failure["index"]
        raise PackhouseError(
            f"Elasticsearch refused a passage of {index} with HTTP {item.get('status')} ({error_type(item)}). "
            "No reader uses that index. See the cluster's log."
        )


class _Documents:
    """The postings turned round, so that the cluster holds the very terms of the release's index."""

    def __init__(self, folder: Path) -> None:
        self.vectors = mapped_arrays.open_array(folder, "vectors")
        self._fields = {"text": self._by_passage(folder / "text"), "title": self._by_passage(folder / "titles")}

    def _by_passage(self, folder: Path) -> tuple[list[str], sparse.csr_array]:
        terms = mapped_arrays.MappedStrings(folder, "terms")
        postings = tuple(mapped_arrays.open_array(folder, name) for name in ("counts", "passages", "starts"))
        table = sparse.csc_array(postings, shape=(len(self.vectors), len(terms))).tocsr()
        return [f"{term_token(terms[at])} " for at in range(len(terms))], table

    def of(self, places: IndexedPassages) -> Iterator[dict[str, Any]]:
        for place, (row, _, _, audience, intents, valid_from, valid_to) in enumerate(zip(*places, strict=True)):
            document = {"place": str(place), "audience": str(audience), "intents": str(intents)}
            yield document | {"born": int(valid_from), "died": int(valid_to)} | self._content(row)

    def _content(self, row: int) -> dict[str, Any]:
        content: dict[str, Any] = {"vector": self.vectors[row].tolist()} if self.vectors.shape[1] else {}
        for name, (terms, table) in self._fields.items():
            own = slice(table.indptr[row], table.indptr[row + 1])
            counted = zip(table.indices[own].tolist(), table.data[own].tolist(), strict=True)
            content[name] = "".join([terms[term] * count for term, count in counted])
        return content
