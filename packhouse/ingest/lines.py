"""Reading JSON Lines as they arrive."""

import codecs
from collections.abc import Iterator
from io import BufferedIOBase

import msgspec

from packhouse.exact import decode
from packhouse.limits import DEEPEST, is_deeper

LONGEST_LINE = 16 * 2**20
DEEPEST_LINE = 2 * DEEPEST
"""A value's own limit, and room for the envelope and the schema around it."""
_CHUNK = 2**18


class Unreadable(Exception):
    """A line, or a part of one, that cannot become an event. The message quotes no value, as it may be restricted."""


def arrivals(stream: BufferedIOBase) -> Iterator[list[bytes]]:
    """The lines that each read completes. A read takes what is there, so a quiet pipe holds nothing back."""
    rest = bytearray()
    while chunk := stream.read1(_CHUNK):
        first, *others = chunk.split(b"\n")
        if len(rest) <= LONGEST_LINE:  # past the limit, only the line's end is looked for
            rest += first
        if others:
            yield [bytes(rest), *others[:-1]]
            rest = bytearray(others[-1])
    if rest:
        yield [bytes(rest)]


def parse(line: bytes) -> object:
    if len(line) > LONGEST_LINE:
        raise Unreadable(f"The line is over the limit of {LONGEST_LINE >> 20} MiB. Put one event on each line.")
    try:
        value = decode(line.decode())
        if line.count(b"{") + line.count(b"[") > DEEPEST_LINE and is_deeper(value, DEEPEST_LINE):
            raise RecursionError
    except RecursionError:
        raise Unreadable(f"The line is nested more than {DEEPEST_LINE} deep, which is the limit.") from None
    except UnicodeError:
        raise Unreadable("The line is not UTF-8. Convert the input, for example with iconv.") from None
    except (msgspec.DecodeError, ArithmeticError) as error:
        raise Unreadable(f"{error}. Each line must be one whole JSON value, in UTF-8.") from None
    return value


def content(line: bytes) -> bytes:
    """A byte-order mark may start any line of files that were joined."""
    return line if len(line) > LONGEST_LINE else line.removeprefix(codecs.BOM_UTF8).strip()
