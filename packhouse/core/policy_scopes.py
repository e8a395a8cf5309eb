"""What the configuration and the reader must agree on about a policy's `scope`."""

from decimal import Decimal

CALLER = "caller."
"""The prefix of a scope's key that names a claim, and not a column."""


def as_scope_value(value: object) -> str:
    """Convert a value to the text by which scopes are compared, so that 14, 14.0 and "14" are equal."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{Decimal(str(value)).normalize():f}" if isinstance(value, float | Decimal) else str(value)
