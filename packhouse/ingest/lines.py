"""Reading JSON Lines as they arrive."""

import codecs
from collections.abc import Iterator
from io import BufferedIOBase

import msgspec

from packhouse.exact import decode

LONGEST_LINE = 16 * 2**20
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
        return decode(line.decode())
    except UnicodeError:
        raise Unreadable("The line is not UTF-8. Convert the input, for example with iconv.") from None
    except (msgspec.DecodeError, RecursionError, ArithmeticError) as error:
        raise Unreadable(f"{error}. Each line must be one whole JSON value, in UTF-8.") from None


def content(line: bytes) -> bytes:
    """A byte-order mark may start any line of files that were joined."""
    return line if len(line) > LONGEST_LINE else line.removeprefix(codecs.BOM_UTF8).strip()
