"""Turn lines of input into events, and submit them in batches."""

import logging
from collections.abc import Iterator, Mapping
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from packhouse.core.files import digest
from packhouse.integrations.change_streams import debezium, json_lines, log_order
from packhouse.integrations.change_streams.debezium import RowChange, ValueFormats
from packhouse.integrations.change_streams.debezium_values import ValueDecoder
from packhouse.integrations.change_streams.json_lines import UnreadableLine
from packhouse.integrations.change_streams.row_events import Event, SourceEvents
from packhouse.integrations.change_streams.table_sources import TableSources
from packhouse.reader import Reader
from packhouse.reader.live.admission import Receipt, Status

log = logging.getLogger(__name__)
_BATCH = 2000
_KEEP_NULLS = "Set value.converter.replace.null.with.default=false in Kafka Connect, and pass --nulls-kept."
_canonical = msgspec.json.Encoder(order="sorted").encode


class Ingestion:
    def __init__(self, root: Path, formats: ValueFormats, tables: Mapping[str, str]) -> None:
        self._reader, self._formats = Reader(root), formats
        self._release = self._reader.release()
        self._read_tables = partial(TableSources, root, tables)
        self._tables = self._read_tables()
        self._feeds: dict[str, SourceEvents] = {}
        self._order = log_order.LogOrder(self._release)
        self._pending: list[tuple[int, object]] = []
        self._noted: set[str] = set()
        self._ties: dict[str, tuple[str, object, int]] = {}
        self.counts = dict.fromkeys([*get_args(Status), "skipped"], 0)
        """Of events by their status, and of the lines that ask for no change, such as tombstones."""

    def run(self, stream: BufferedIOBase) -> None:
        number = 0
        for arrived in json_lines.line_batches(stream):
            if (release := self._reader.release()) is not self._release:
                self._release, self._feeds, self._tables = release, {}, self._read_tables()
                self._order = log_order.LogOrder(release)
            with release.lock:
                release.graph.catch_up()
            for line in map(json_lines.without_bom, arrived):
                number += 1
                if line:
                    self._take(number, line)
            self._submit()

    def _take(self, number: int, line: bytes) -> None:
        made = False
        try:
            for event in self._events(json_lines.parse(line)):
                made = True
                self._pending.append((number, event))
                if len(self._pending) >= _BATCH:
                    self._submit()
        except UnreadableLine as problem:
            self._pending.append((number, problem))
        else:
            self.counts["skipped"] += not made

    def _events(self, value: object) -> Iterator[object]:
        payload, schema = debezium.unwrap(value)
        if debezium.is_bookkeeping(payload):
            return
        if not isinstance(payload, dict):
            raise UnreadableLine("Each line must be one JSON object.")
        if payload.keys() == {"events"} and isinstance(payload["events"], list):
            yield from payload["events"]
        elif "entity" in payload:
            yield payload
        elif "op" in payload:
            yield from self._changes(debezium.read_row_change(payload, schema))
        else:
            raise UnreadableLine(
                "The line has neither the `entity` of an event nor the `op` of a Debezium change event. "
                "Send change events whole, with no flattening transform."
            )

    def _changes(self, change: RowChange) -> Iterator[object]:
        plan = self._release.manifest.plan
        sources = [source for source in self._tables.sources(change.source) if source in plan.kinds]
        if not sources:
            self._note(f"The table {change.source.table!r} feeds no source, so it is skipped. --table can name one.")
            return
        if change.op == "t":
            self._submit()  # it also removes the rows that came just before it
        position = change.position or self._arrival(change)
        for source in sources:
            if source not in self._feeds:
                decoder = ValueDecoder(plan.zone, self._formats, self._tables.epochs[source])
                self._feeds[source] = SourceEvents(plan, source, decoder, self._note, self._tables.flattened[source])
            yield from self._feed(self._feeds[source], change, position)

    def _feed(self, feed: SourceEvents, change: RowChange, position: str) -> Iterator[object]:
        """Yield a row's events.

        A value that may stand for NULL grants no access, but the rest of the row still applies.
        """
        unsure = [] if self._formats.nulls_kept else debezium.maybe_null(change)
        for column in unsure:
            if feed.decides_access(column):
                yield UnreadableLine(
                    f"{column!r} decides access and holds its default, which the converter also writes for NULL. "
                    f"It is taken as empty. {_KEEP_NULLS}"
                )
            elif feed.uses(column):
                self._note(f"Where {column!r} of {feed.source!r} holds its default, it may be NULL. {_KEEP_NULLS}")
        if emptied := dict.fromkeys(filter(feed.decides_access, unsure)):
            change = replace(change, after={**(change.after or {}), **emptied})
        for event in feed.events(change, self._release):
            if isinstance(event, UnreadableLine):
                yield event
                continue
            event_id = _id(change, position, event, is_partial=bool(emptied))
            if change.position and "activity" not in event:
                event["at"] = self._order.dated(change, event_id, event)
            yield {"id": event_id, **event}

    def _arrival(self, change: RowChange) -> str:
        """Number a change that has no log position, so that changes at one instant keep their order of arrival."""
        if change.op == "r":
            return "0"
        rows: Any = change.op, change.before, change.after
        at, last_rows, count = self._ties.get(change.source.table, ("", None, 0))
        count = count + (rows != last_rows) if at == change.at else 1
        self._ties[change.source.table] = change.at, rows, count
        return f"{count:020}"

    def _submit(self) -> None:
        pending, self._pending = self._pending, []
        events = [event for _, event in pending if not isinstance(event, UnreadableLine)]
        receipts = iter(self._reader.submit(None, events) if events else ())
        for number, event in pending:
            receipt = Receipt(None, "rejected", str(event)) if isinstance(event, UnreadableLine) else next(receipts)
            self.counts[receipt.status] += 1
            if receipt.reason:
                log.warning("Line %d: %s. %s", number, receipt.status, receipt.reason)

    def _note(self, message: str) -> None:
        if message not in self._noted:
            self._noted.add(message)
            log.warning("%s", message)


def _id(change: RowChange, position: str, event: Event, *, is_partial: bool) -> str:
    """Make an event's id. The greater id wins a tie in time, so ids sort by log position, with removals first.

    A row that was taken only in part loses to the same row when it is sent again whole.
    """
    content = digest(_canonical(event).decode())
    if "activity" in event:
        return log_order.PREFIX + content
    is_removal = "delete" in event or "unlink" in event
    rank = log_order.SNAPSHOT if change.op == "r" else log_order.REMOVAL if is_removal else log_order.OTHER
    return f"{log_order.PREFIX}{position}-{rank}-{'!' if is_partial else ''}{content}"
