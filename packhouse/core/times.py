"""Converts times. A time is an integer of microseconds since 1970 in UTC, which is cheap to compare and store."""

from datetime import UTC, datetime, timedelta, tzinfo
from time import time_ns

import msgspec

FOREVER = 2**62
"""The end time of a version that is still current."""

LATEST = FOREVER - 1
"""The `as_of` time that selects current versions: after every start time, but before `FOREVER`."""

CALENDAR = range(-62_104_060_800_000_000, 253_370_764_800_000_000)
"""The range of real dates, from the year 2 up to 9999. Many programs write the years 1 and 9999 for "never"."""

HOUR = 3_600_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def now() -> int:
    """Return the current time, in microseconds since 1970."""
    return time_ns() // 1000


def to_micros(moment: datetime) -> int:
    """Convert a datetime to microseconds since 1970."""
    return (moment - _EPOCH) // _MICROSECOND


def duration_micros(duration: timedelta) -> int:
    """Convert a timedelta to microseconds."""
    return duration // _MICROSECOND


def to_datetime(at: int) -> datetime:
    """Convert microseconds since 1970 to a datetime in UTC."""
    return _EPOCH + at * _MICROSECOND


def parse(text: str, zone: tzinfo) -> int:
    """Read RFC 3339. A date, or a time with no offset, is taken in `zone`. Raises ValueError."""
    parsed = datetime.fromisoformat(text.upper())
    return to_micros(parsed if parsed.tzinfo else parsed.replace(tzinfo=zone))


def rfc3339(at: int) -> str:
    """Format a time as RFC 3339, in UTC."""
    return str(msgspec.to_builtins(to_datetime(at)))  # several times quicker than `isoformat`
