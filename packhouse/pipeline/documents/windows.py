"""Splits text into sentences, and a clause that is too long for one passage into overlapping windows."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

Count = Callable[[list[str]], Sequence[int]]
MAX_TOKENS = 512
OVERLAP_TOKENS = 80
_MARGIN = 16

_END = re.compile(
    r"""[。！？]++[”’」』）)]*+\s*
    | [.!?]["”’)*_]{0,3}\s++(?![a-z])
    | ^\|.*\n?
    | \n\s*\n\s*
    | \n(?=[ \t]*(?:[-*+•|>]|\(?\w{1,3}[.)]\s|[（(]\w{1,3}[）)]))""",
    re.VERBOSE | re.MULTILINE,
)
_NO_END = re.compile(
    r"(?:\b(?:[A-Za-z]|Mr|Mrs|Ms|Dr|Inc|Ltd|Co|Corp|No|Nos|Art|Sec|St|vs|cf|Fig|al|approx|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)"
    r"|^[ \t*_]*(?:\w+ )?[\d.]+|^[ \t*_]*[ivx]+)\Z",
    re.MULTILINE,
)
_BELOW_HEADER = re.compile(r"\|[ :|]*-[ :|-]*\n")
_FINER = (re.compile(r"[;；\n]\s*"), re.compile(r"[,，、:：]\s*"), re.compile(r"\s+"))


class Piece(NamedTuple):
    """A sentence, or part of one, with its token count."""

    text: str
    tokens: int


def sentences(text: str) -> list[str]:
    """Split a text into sentences, list items and table rows. Joining them gives the text back."""
    cuts = [
        match.end()
        for match in _END.finditer(text)
        if match[0][0] != "."
        or "\n\n" in match[0]
        or not _NO_END.search(text, max(0, match.start() - 20), match.start())
    ]
    return _cut(text, cuts)


def may_be_long(text: str) -> bool:
    """Return whether a text could exceed the token limit. Tokens never outnumber bytes, so most need no counting."""
    return len(text.encode()) > MAX_TOKENS - 4


def windows(text: str, count: Count) -> list[str]:
    """Split a text into windows within the token limit, each starting with the end of the previous one."""
    pieces = _fitting(sentences(text), count, 0)
    headers, found, start, covered = _headers(pieces), [], 0, 0
    while covered < len(pieces):
        header = headers.get(start, [])
        if _tokens([*header, *pieces[start : covered + 1]]) > MAX_TOKENS - _MARGIN:
            header = []
        end, total = start, _tokens(header)
        while end < len(pieces) and total + pieces[end].tokens <= MAX_TOKENS:
            total, end = total + pieces[end].tokens, end + 1
        if end < len(pieces):  # a paragraph's end in the second half is the better cut
            late = range(end, max(covered, (start + end) // 2), -1)
            end = next((at for at in late if _ends_paragraph(pieces[at - 1].text)), end)
        # The counts of the pieces need not add up to the count of the whole.
        while end > covered and count([window := _join(header + pieces[start:end])])[0] > MAX_TOKENS:
            end -= 1
        if end <= covered:  # the overlap leaves no room for anything new
            start += 1
            continue
        found.append(window)
        first, start, covered, shared = start, end - 1, end, pieces[end - 1].tokens
        while start - 1 > first and (shared := shared + pieces[start - 1].tokens) <= OVERLAP_TOKENS:
            start -= 1
    return [window for window in found if window]


def _headers(pieces: list[Piece]) -> dict[int, list[Piece]]:
    """Map each row of a table to its header lines, so that a later window can repeat them."""
    found: dict[int, list[Piece]] = {}
    for at, (text, _) in enumerate(pieces):
        if at and _BELOW_HEADER.fullmatch(text) and _tokens(pieces[at - 1 : at + 1]) < MAX_TOKENS // 2:
            found[at], found[at + 1] = [pieces[at - 1]], pieces[at - 1 : at + 1]
        elif at in found and pieces[at - 1].text.endswith("\n") and not text.startswith("|"):
            del found[at]
        elif at in found:
            found[at + 1] = found[at]
    return found


def _tokens(pieces: list[Piece]) -> int:
    return sum(tokens for _, tokens in pieces)


def _ends_paragraph(piece: str) -> bool:
    return piece.endswith("\n\n") and not piece.rstrip().endswith((":", "："))


def _join(pieces: list[Piece]) -> str:
    return "".join(piece for piece, _ in pieces).strip()


def _fitting(pieces: list[str], count: Count, depth: int) -> list[Piece]:
    """Count each piece's tokens, and split any piece that fills a whole window at its best punctuation mark."""
    found = []
    for piece, tokens in zip(pieces, count(pieces), strict=True):
        if tokens <= MAX_TOKENS - _MARGIN:
            found.append(Piece(piece, tokens))
        elif depth < len(_FINER):
            found += _fitting(_cut(piece, [match.end() for match in _FINER[depth].finditer(piece)]), count, depth + 1)
        else:
            found += _fitting(_cut(piece, list(range(0, len(piece), min(64, len(piece) // 2)))), count, depth)
    return found


def _cut(text: str, cuts: list[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)]) if start < end]
