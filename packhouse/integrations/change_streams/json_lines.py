"""Read JSON Lines as they arrive."""

import codecs
from collections.abc import Iterator
from io import BufferedIOBase

import msgspec

from packhouse.core.decimal_json import decode
from packhouse.core.json_limits import MAX_DEPTH, is_deeper

MAX_LINE_BYTES = 16 * 2**20
DEEPEST_LINE = 2 * MAX_DEPTH
"""A value's own limit, and room for the envelope and the schema around it."""
_CHUNK = 2**18


class UnreadableLine(Exception):
    """A line, or a part of one, that cannot become an event. The message quotes no value, as it may be restricted."""


def line_batches(stream: BufferedIOBase) -> Iterator[list[bytes]]:
    """Yield the lines that each read completes. A read takes whatever has arrived, so a quiet pipe delays nothing."""
    rest = bytearray()
    while chunk := stream.read1(_CHUNK):
        first, *others = chunk.split(b"\n")
        if len(rest) <= MAX_LINE_BYTES:  # past the limit, only the line's end is looked for
            rest += first
        if others:
            yield [bytes(rest), *others[:-1]]
            rest = bytearray(others[-1])
    if rest:
        yield [bytes(rest)]


def parse(line: bytes) -> object:
    if len(line) > MAX_LINE_BYTES:
        raise UnreadableLine(f"The line is over the limit of {MAX_LINE_BYTES >> 20} MiB. Put one event on each line.")
    try:
        value = decode(line.decode())
        if line.count(b"{") + line.count(b"[") > DEEPEST_LINE and is_deeper(value, DEEPEST_LINE):
            raise RecursionError
    except RecursionError:
        raise UnreadableLine(f"The line is nested more than {DEEPEST_LINE} deep, which is the limit.") from None
    except UnicodeError:
        raise UnreadableLine("The line is not UTF-8. Convert the input, for example with iconv.") from None
    except (msgspec.DecodeError, ArithmeticError) as error:
        raise UnreadableLine(f"{error}. Each line must be one whole JSON value, in UTF-8.") from None
    return value


def without_bom(line: bytes) -> bytes:
    """Strip a byte-order mark, which may start any line of files that were concatenated."""
    return line if len(line) > MAX_LINE_BYTES else line.removeprefix(codecs.BOM_UTF8).strip()
