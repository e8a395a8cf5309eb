"""Limits on the size and depth of the JSON that callers send."""

from packhouse.core.decimal_json import encode
from packhouse.errors import RequestError

MAX_DEPTH = 32


def is_deeper(value: object, levels: int) -> bool:
    """Return whether a value is nested more than `levels` deep. It does not recurse, so it is safe on any value."""
    level = [value]
    for _ in range(levels + 1):
        nested = (one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list))
        if not (level := [item for items in nested for item in items]):
            return False
    return True


def check_json(value: object, most_bytes: int, what: str) -> None:
    """Reject a value that is too deep or too large. Depth is checked first, because measuring the size recurses."""
    if is_deeper(value, MAX_DEPTH):
        raise RequestError(400, f"{what} is nested more than {MAX_DEPTH} deep, which is the limit.")
    if len(encode(value)) > most_bytes:
        raise RequestError(413, f"{what} takes more than {most_bytes} bytes, which is the limit.")
