"""Encodes and decodes JSON without rounding decimals."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any

import msgspec

Record = dict[str, Any]


@cache
def decoder(shape: Any = Any) -> Callable[[Any], Any]:
    """Return a JSON decoder for the type `shape` that reads fractional numbers as `Decimal`."""
    return msgspec.json.Decoder(shape, float_hook=Decimal).decode


decode, encode = decoder(), msgspec.json.Encoder(decimal_format="number").encode
decode_record: Callable[[Any], Record] = decoder(Record)
