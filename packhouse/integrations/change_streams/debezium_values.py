"""Convert a value from Debezium's encoding to what a build would have stored."""

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any
from uuid import UUID

from packhouse.core import ids, times
from packhouse.core.headers import normalise_header
from packhouse.integrations.change_streams.debezium import ConnectSchema, ValueFormats
from packhouse.integrations.change_streams.json_lines import UnreadableLine, parse
from packhouse.release.plan import Kind

_MARK = "__debezium_unavailable_value"
_MARK_BASE64 = base64.b64encode(_MARK.encode()).decode()
UNAVAILABLE = (
    *(_MARK, [_MARK], _MARK_BASE64, [_MARK_BASE64], list(_MARK.encode())),
    *({_MARK: _MARK}, f'{{"{_MARK}":"{_MARK}"}}'),
    [str(UUID(bytes=hashlib.md5(_MARK.encode(), usedforsecurity=False).digest(), version=3))],
)
"""What stands for a large value that did not change: in text, binary, array and hstore columns."""

_NANOSECONDS = {"ms": 10**6, "us": 1000, "ns": 1, "epoch_seconds": 10**9, "epoch_ms": 10**6}
_UNIT_OF_PREFIX = {"": "ms", "Micro": "us", "Nano": "ns"}
_DAY = 24 * times.HOUR
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_SEND_SCHEMA = "Send the schema too (value.converter.schemas.enable=true)"


@dataclass(frozen=True)
class ValueDecoder:
    zone: tzinfo
    formats: ValueFormats
    epochs: Mapping[str, str]
    """By folded name, the columns that the source's `types` calls Unix times."""

    def value(self, column: str, kind: Kind, given: Any, field: ConnectSchema | None) -> Any:
        if given is None or given == "":
            return None
        try:
            known = _described(given, field) if field else self._undescribed(column, kind, given)
            return self._as_kind(column, kind, known)
        except (ValueError, TypeError, KeyError, ArithmeticError):
            raise UnreadableLine(f"The value of {column!r} is no {kind} that can be read.") from None

    def _undescribed(self, column: str, kind: Kind, given: Any) -> Any:
        if kind != "nested" and isinstance(given, dict) and given.keys() == {"scale", "value"}:
            return _decimal(given["value"], given["scale"])
        if kind in ("integer", "decimal") and isinstance(given, str):
            if not self.formats.decimal_strings and _BASE64.fullmatch(given):
                raise UnreadableLine(
                    f"The value of {column!r} may be a decimal in base64, whose scale only the schema gives. "
                    f"{_SEND_SCHEMA}, or set decimal.handling.mode=string and pass --decimal-strings."
                )
        elif kind in ("date", "timestamp") and type(given) is int and normalise_header(column) not in self.epochs:
            units = self.formats.time_units
            if kind == "date" and normalise_header(column) not in units and abs(given) <= date.max.toordinal():
                return _wall_clock(given * _DAY)
            if not (unit := units.get(normalise_header(column)) or units.get("")):
                raise UnreadableLine(
                    f"The value of {column!r} may count milli-, micro- or nanoseconds. {_SEND_SCHEMA}, "
                    "or pass --time-unit ms, us or ns."
                )
            return _wall_clock(given * _NANOSECONDS[unit] // 1000)
        return given

    def _as_kind(self, column: str, kind: Kind, value: Any) -> Any:
        if kind in ("date", "timestamp"):
            if type(value) is int:
                value = times.to_datetime(value * _NANOSECONDS[self.epochs[normalise_header(column)]] // 1000)
            at = times.parse(str(value) if isinstance(value, date) else str.strip(value), self.zone)
            if kind == "timestamp":
                return times.rfc3339(at)
            local = times.to_datetime(at).astimezone(self.zone)
            if times.parse(str(local.date()), self.zone) != at:
                raise ValueError
            return str(local.date())
        if kind in ("integer", "decimal"):
            number = Decimal(value)
            return number if number.is_finite() else None
        if kind == "boolean":
            return {0: False, 1: True}[value]  # MySQL has only TINYINT(1)
        if kind == "nested":
            return parse(value.encode()) if isinstance(value, str) else value
        return str(value) if isinstance(value, date) else value


def key_text(value: Any) -> str | None:
    """Spell a key as the land stage does: trimmed, normalised, and with `7.0` as `7`."""
    if isinstance(value, dict | list) or (isinstance(value, Decimal) and abs(value.adjusted()) > 300):
        raise UnreadableLine("A key must be one value, and no list, object or enormous number.")
    if isinstance(value, Decimal):
        return re.sub(r"\.0+$", "", f"{value:f}")
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else ids.normalise_key(str(value)).strip() or None


def _described(given: Any, field: ConnectSchema) -> Any:
    name = (field.name or "").rpartition(".")[2]
    if given is None:
        return None
    if field.items:
        return [str(one) if isinstance(one := _described(item, field.items), date) else one for item in given]
    if name == "Decimal" and isinstance(given, str):
        return _decimal(given, (field.parameters or {})["scale"])
    if name == "VariableScaleDecimal":
        return _decimal(given["value"], given["scale"])
    if name == "Date":
        return _wall_clock(int(given) * _DAY).date()
    if name in ("IsoDate", "IsoTime", "IsoTimestamp"):
        return str.removesuffix(given, "Z")  # the column has no zone, whatever the text says
    if counted := re.fullmatch("(|Micro|Nano)Time(stamp)?", name):
        microseconds = int(given) * _NANOSECONDS[_UNIT_OF_PREFIX[counted[1]]] // 1000
        if counted[2]:
            return _wall_clock(microseconds)
        if not 0 <= microseconds < _DAY:
            raise ValueError
        return _wall_clock(microseconds).time().isoformat()
    if name.endswith("Duration"):
        raise UnreadableLine(f"{field.field!r} is an approximate interval. Set interval.handling.mode=string.")
    if field.type == "bytes" and isinstance(given, str):
        plain = base64.b64decode(given, validate=True)
        return re.sub(rb"""[^ -~]|["'\\]""", lambda byte: b"\\x%02X" % byte[0][0], plain).decode()
    return given


def _wall_clock(microseconds: int) -> datetime:
    """Return a time with no zone.

    Debezium counts it as if it were UTC, and a build reads it in the workspace's zone.
    """
    return times.to_datetime(microseconds).replace(tzinfo=None)


def _decimal(encoded: str, scale: str | int) -> Decimal:
    unscaled = int.from_bytes(base64.b64decode(encoded, validate=True), signed=True)
    return Decimal(f"{unscaled}e{-int(scale)}")
