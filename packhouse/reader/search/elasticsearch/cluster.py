"""Send a reader's searches. No question waits past the time-out, and none waits at all during an outage."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

from packhouse.config.services import Elasticsearch
from packhouse.reader.search.elasticsearch.client import connect, describe_error, error_type
from packhouse.reader.search.elasticsearch.request_bodies import Body

log = logging.getLogger(__name__)
PROBE_SECONDS = 1.0
_CONNECTIONS = 32
_RESULTS = "hits.hits.fields.place", "aggregations.counts.buckets.doc_count"
_WANTED = [f"responses.{field}" for field in ("status", "error.type", "timed_out", "_shards.failed", *_RESULTS)]


class _Incomplete(Exception):
    """A search failed inside a reply that succeeded."""

    def __init__(self, cause: str, status: int) -> None:
        super().__init__(cause)
        self.is_outage = status not in (400, 404)  # these concern one query or one release, and cost no time


class ClusterConnection:
    def __init__(self, settings: Elasticsearch, root: Path) -> None:
        self._url, self._seconds = settings.url, settings.timeout.total_seconds()
        self._client = connect(
            settings, root, request_timeout=self._seconds, max_retries=0, connections_per_node=_CONNECTIONS
        )
        # The client's time-out is for each read of the socket, so the deadline is kept from outside.
        self._pool = ThreadPoolExecutor(_CONNECTIONS, "elasticsearch")
        self._probing = threading.Lock()
        self._retry_at: float | None = None
        self._problem: str | None = None

    def search(self, searches: list[tuple[str, Body]], started: float) -> list[list[int]] | None:
        """Return the ids that each search finds in its index, or the counts that it asks for. None in an outage.

        The time-out runs from `started`, on the monotonic clock.
        """
        if (retry_at := self._retry_at) is None:
            return self._attempt(searches, started)
        # Only a real search shows that searches are quick again, so this one is sent, and not waited for.
        if time.monotonic() >= retry_at and self._probing.acquire(blocking=False):
            threading.Thread(target=self._probe, args=[searches], daemon=True).start()
        return None

    def _probe(self, searches: list[tuple[str, Body]]) -> None:
        try:
            self._attempt(searches, time.monotonic())
        finally:
            self._probing.release()

    def _attempt(self, searches: list[tuple[str, Body]], started: float) -> list[list[int]] | None:
        found, problem, retry_at = None, None, None
        sent = self._pool.submit(self._send, searches)
        try:
            found = sent.result(started + self._seconds - time.monotonic())
        except _Incomplete as error:
            problem = f"cannot search the release's indices ({error})"
            retry_at = time.monotonic() + PROBE_SECONDS if error.is_outage else None
        except Exception as error:  # whatever it is, the release can answer
            sent.cancel()
            problem, retry_at = describe_error(error), time.monotonic() + PROBE_SECONDS
        if problem and problem != self._problem:
            log.error("Elasticsearch at %s %s. Questions are answered `degraded`.", self._url, problem)
        elif self._problem and not problem:
            log.info("Elasticsearch at %s answers again.", self._url)
        self._problem, self._retry_at = problem, retry_at
        return found

    def _send(self, searches: list[tuple[str, Body]]) -> list[list[int]]:
        lines = [line for index, body in searches for line in ({"index": index}, body)]
        replies = self._client.msearch(searches=lines, filter_path=_WANTED)["responses"]
        found = []
        for (_, body), reply in zip(searches, replies, strict=True):
            if "error" in reply:
                raise _Incomplete(error_type(reply), reply.get("status", 500))
            if reply.get("timed_out") or reply.get("_shards", {}).get("failed"):
                raise _Incomplete("partial results", 503)
            if "aggs" in body:
                asked, buckets = (
                    body["aggs"]["counts"]["filters"]["filters"],
                    reply["aggregations"]["counts"]["buckets"],
                )
                found.append([int(bucket["doc_count"]) for _, bucket in zip(asked, buckets, strict=True)])
            else:
                found.append([int(hit["fields"]["place"][0]) for hit in reply.get("hits", {}).get("hits", ())])
        return found


shared_cluster = lru_cache(maxsize=8)(ClusterConnection)
"""One for each process, so that a new release keeps the connections and knows of an outage."""
