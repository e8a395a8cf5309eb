"""Instants are whole microseconds since 1970 in UTC, so that they compare and pack as integers."""

from datetime import UTC, datetime, timedelta, tzinfo
from time import time_ns

import msgspec

FOREVER = 2**62
"""The end of whatever has not ended."""

LATEST = FOREVER - 1
"""Later than every version's start, and inside every version that has not ended."""

CALENDAR = range(-62_104_060_800_000_000, 253_370_764_800_000_000)
"""From the year 2 until 9999. Programs write the years 1 and 9999 for "never"."""

HOUR = 3_600_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def now() -> int:
    return time_ns() // 1000


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def duration_micros(duration: timedelta) -> int:
    return duration // _MICROSECOND


def to_datetime(at: int) -> datetime:
    return _EPOCH + at * _MICROSECOND


def parse(text: str, zone: tzinfo) -> int:
    """Read RFC 3339. A date, or a time with no offset, is taken in `zone`. Raises ValueError."""
    parsed = datetime.fromisoformat(text.upper())
    return to_micros(parsed if parsed.tzinfo else parsed.replace(tzinfo=zone))


def rfc3339(at: int) -> str:
    return str(msgspec.to_builtins(to_datetime(at)))  # several times quicker than `isoformat`
