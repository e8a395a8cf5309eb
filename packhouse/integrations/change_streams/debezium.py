"""Parse the envelope of a Debezium change event: which table changed, how, when, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from packhouse.core import times
from packhouse.integrations.change_streams.json_lines import UnreadableLine

_POSITIONS = (
    ("commit_lsn", "change_lsn", "event_serial_no"),  # SQL Server, Db2
    ("file", "pos", "row"),  # MySQL, MariaDB
    ("scn", "rs_id", "ssn"),  # Oracle, after `commit_scn`
    ("lsn",),  # PostgreSQL
)


@dataclass(frozen=True)
class ValueFormats:
    """The connector's settings that the events do not show, as the user has stated them."""

    time_units: Mapping[str, str] = field(default_factory=dict)
    """`ms`, `us` or `ns`, by column. Under '' stands that of all other columns."""
    decimal_strings: bool = False
    nulls_kept: bool = False
    """Whether the converter has `replace.null.with.default=false`."""


class ConnectSchema(msgspec.Struct):
    """A Kafka Connect schema."""

    type: str = ""
    field: str = ""
    name: str | None = None
    optional: bool = False
    default: Any = None
    parameters: dict[str, Any] | None = None
    fields: list["ConnectSchema"] = []
    items: "ConnectSchema | None" = None


class Source(msgspec.Struct):
    table: str
    schema: str | None = None
    db: str | None = None
    connector: str | None = None
    file: str | None = None
    ts_ms: int | None = None
    ts_us: int | None = None


class RowChange(msgspec.Struct):
    """A change event's payload. `read_row_change` fills in the last three fields."""

    op: Literal["c", "r", "u", "d", "t"]
    source: Source
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    ts_ms: int | None = None
    at: str = ""
    position: str = ""
    """The place in the database's log, as text that sorts in its order. Empty where the connector gives none."""
    fields: dict[str, ConnectSchema] = {}


def is_bookkeeping(payload: object) -> bool:
    """Return whether it is a tombstone, heartbeat, transaction mark, schema change or log message.

    These change no row.
    """
    if not isinstance(payload, dict):
        return payload is None
    return (
        payload.get("op") == "m"
        or payload.keys() == {"ts_ms"}
        or ("event_count" in payload and payload.get("status") in ("BEGIN", "END"))
        or ("source" in payload and "ddl" in payload)
    )


def unwrap(value: object) -> tuple[object, object]:
    """Return the payload, and its schema if it came with one."""
    if isinstance(value, dict) and "payload" in value and value.keys() <= {"schema", "payload"}:
        return value["payload"], value.get("schema")
    return value, None


def read_row_change(payload: dict[str, Any], schema: object) -> RowChange:
    try:
        change, described = msgspec.convert(payload, RowChange), msgspec.convert(schema or {}, ConnectSchema)
    except msgspec.ValidationError as error:
        raise UnreadableLine(f"This is no Debezium change event of a table: {error}.") from None
    if change.op == "d":
        change.after = None
    elif change.op != "t" and change.after is None:
        raise UnreadableLine("The change event has no `after`.")
    row = next((one.fields for one in described.fields if one.field in ("before", "after")), [])
    change.at, change.position = _time(change), _position(payload["source"])
    change.fields = {one.field: one for one in row}
    return change


def _time(change: RowChange) -> str:
    at = change.source.ts_us or (change.source.ts_ms or 0) * 1000
    if change.op == "r":
        at = at or (change.ts_ms or 0) * 1000  # some connectors give a snapshot no time of its own
    try:
        if at > 0:
            return times.rfc3339(at)
    except OverflowError:
        pass
    raise UnreadableLine("`source.ts_ms` must give the time of the change, in milliseconds since 1970.")


def _position(source: dict[str, Any]) -> str:
    for names in _POSITIONS:
        if source.get(names[0]) is not None:
            parts = [_sortable(name, source.get(name)) for name in names]
            if "scn" in names:  # a transaction that was open during the snapshot has earlier SCNs than it
                parts.insert(0, _sortable("scn", source.get("commit_scn") or source["scn"]))
            return ".".join(parts)
    return ""


def _sortable(name: str, value: object) -> str:
    """Format one part of a log position as text of a fixed width, with no dot in it."""
    text = str(value or 0).strip()
    if name == "rs_id":  # the redo log's sequence, block and offset, in hexadecimal: 0x0001a2.00003f10.01b8
        return ":".join(part.zfill(10) for part in text.lower().removeprefix("0x").split("."))
    return text.rpartition(".")[2].zfill(20)  # a binlog's number outgrows its six digits


def maybe_null(change: RowChange) -> list[str]:
    """List the columns of the new row that may be NULL in the database, though the event gives a value.

    Unless it is told not to, Kafka's JSON converter writes a column's default in place of NULL.
    """
    row = change.after or {}
    nullable = (one for one in change.fields.values() if one.optional and one.default is not None)
    return [one.field for one in nullable if row.get(one.field) == one.default]
