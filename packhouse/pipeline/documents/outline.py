"""Splits a document into clauses, each with the headings above it."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from packhouse.pipeline.documents.clause_numbers import ClauseLabel, follows, is_first, label_of, looks_like_heading
from packhouse.pipeline.documents.markup import HAN, plain_text

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

HEADING = re.compile(r"^ {0,3}#{1,6}[ \t]+\S", re.MULTILINE)
_CONTENTS = re.compile(r"(?:table of )?contents:?|目 ?[录錄次]|内容", re.IGNORECASE)
_CONTENTS_ENTRY = re.compile(r"(?:\. ?){4}\s*[\divx]{1,4}$|[…·]{2}\s*\d{1,4}$")
_ANCHOR_LINK = re.compile(r"\s*(?:[-*+]|\d+\.)?\s*\[[^\[\]]+\]\(#[^()]*\)")
_BOLD_LINE = re.compile(r"(\*\*|__)(?:(?!\1).)+\1")
_BOLD_NAME = re.compile(r"\*\*((?:[^*]|\*(?!\*)){2,80})\*\*")
_COUNTED_NAME = re.compile(r"(?!Step)[A-Z]\w+ \d{1,2}: ")
_PREAMBLE = re.compile(r"agreed? as follows|如下(?:协议|条款)|(?:协议|条款|通知)如下", re.IGNORECASE)
_RULE = re.compile(r"\s*(?:[-_=] ?){3,}|\s*\* \* \*")
_GAP_IN_CHINESE = re.compile(f"(?<![{HAN}][{HAN}])(?<=[{HAN}]) (?=[{HAN}](?![{HAN}]))")

# The ranks of marks. Markdown's headings have 1 to 6, and a label has its own rank on top of `_LABELLED`.
_LAST_STYLED, _LABELLED, _COUNTED_BOLD, _BOLD = 6, 10, 13, 30


class Clause(NamedTuple):
    """One clause of a document: its text, and the headings above it."""

    headings: tuple[str, ...]
    anchor: tuple[str, ...]
    """The clause's name in its id: its number if it has one, or else its headings."""
    text: str


class _ClauseStart(NamedTuple):
    """A line at which a clause starts."""

    line: int
    body: int
    """The first line of the clause's text, which is `line` itself where the label opens a sentence."""
    rank: int
    name: str
    label: ClauseLabel | None


def title_of(text: str) -> str:
    """Return the first heading if it is level 1 or outranks the rest, or else a first line that looks like a title."""
    lines = text.split("\n")
    headings, _ = _blocks(text)
    if headings:
        first, *others = headings
        alone = all(other.rank > first.rank for other in others)
        if first.rank == 1 and (alone or (first.line == 0 and not first.label)):
            return first.name
        if first.line == 0:
            return first.name if alone and others and not first.label else ""
    name = plain_text(lines[0])
    stands_alone = len(lines) > 1 and (not lines[1] or not name.isascii())
    return name if stands_alone and name[:1].isalnum() and looks_like_heading(name) and not label_of(name) else ""


def clauses(text: str, title: str) -> list[Clause]:
    """Split a Markdown text into clauses, at its headings and clause numbers."""
    lines = text.split("\n")
    headings, literal = _blocks(text)
    if headings and headings[0].name == _name(title):
        first, *headings = headings
        lines[first.line : first.body] = [""] * (first.body - first.line)
    elif plain_text(lines[0]) == title:
        lines[0] = ""
    dropped = set(_contents(lines, headings, literal))
    lines = ["" if number in dropped else line for number, line in enumerate(lines)]
    headings = [heading for heading in headings if heading.line not in dropped]
    marks = sorted([*headings, *_renumbered(list(_unstyled(lines, headings, literal)))], key=lambda mark: mark.line)

    found, path = [], list[_ClauseStart]()
    end = _ClauseStart(len(lines), len(lines), 0, "", None)
    for mark, following in pairwise([_ClauseStart(0, 0, 0, "", None), *marks, end]):
        if mark.name:
            while path and not _holds(path[-1], mark):
                path.pop()
            path.append(mark)
        body = _trim([lines[at] for at in range(mark.body, following.line) if not {at, at - 1} & dropped or lines[at]])
        if not body and mark.name and not (following.name and _holds(mark, following)):
            body = _unmarked(_trim(lines[mark.line : mark.body]))  # with nothing below it, a heading is the text
        if body:
            numbered = mark.label and mark.label.kind in ("article", "decimal")
            names = tuple(step.name for step in path)
            found.append(Clause(names, (mark.label.text,) if mark.label and numbered else names, body))
    return found or [Clause((), (), _unmarked(text))]


def _unmarked(text: str) -> str:
    return re.sub(r"^#{1,6}[ \t]+", "", text)


def _holds(outer: _ClauseStart, inner: _ClauseStart) -> bool:
    """Return whether `inner` is nested under `outer`. Numbering overrides heading styles, which are often cosmetic."""
    is_styled = outer.rank <= _LAST_STYLED
    if outer.label and inner.label:
        if inner.label.kind == "decimal" and outer.label.text[0].isdigit():
            below = inner.label.text.startswith(outer.label.text.removesuffix(".0") + ".")
            if below or outer.label.kind == "decimal" or not is_styled:
                return below
        if outer.label.kind != "single" and outer.label.rank == inner.label.rank and not is_styled:
            return False
        if is_styled and inner.rank > _LAST_STYLED and "single" not in (outer.label.kind, inner.label.kind):
            return outer.label.rank < inner.label.rank
    return outer.rank < inner.rank


@cache
def parser() -> "MarkdownIt":
    """Return a Markdown parser that reads only block structure."""
    from markdown_it import MarkdownIt

    # Indentation is layout in plain text and in Chinese, not code.
    return MarkdownIt("commonmark").enable("table").disable(["inline", "text_join", "code", "html_block"])


def _blocks(text: str) -> tuple[list[_ClauseStart], set[int]]:
    """Return the Markdown headings, and the lines of code and tables, in which nothing counts as a label."""
    headings, literal = [], set[int]()
    for token, following in pairwise([*parser().parse(text), None]):
        if token is None or not token.map:
            continue
        if token.type in ("fence", "table_open"):
            literal.update(range(*token.map))
        elif token.type == "heading_open" and token.level == 0 and following:
            name = _name(following.content)
            underlined_sentence = token.markup == "-" and ("\n" in following.content or not looks_like_heading(name))
            if name and not underlined_sentence:
                headings.append(_ClauseStart(token.map[0], token.map[1], int(token.tag[1]), name, label_of(name)))
    return headings, literal


def _name(markdown: str) -> str:
    """Return a heading's plain text, without the spacing that Chinese typesetting adds, as in 总 则."""
    return _GAP_IN_CHINESE.sub("", plain_text(markdown))


def _contents(lines: list[str], headings: list[_ClauseStart], literal: set[int]) -> Iterator[int]:
    """Yield the lines of tables of contents: entries with page numbers, links within the page, and repeated lines."""
    entries = {
        number
        for number, line in enumerate(lines)
        if number not in literal and (_CONTENTS_ENTRY.search(line[-24:].rstrip("*")) or _ANCHOR_LINK.fullmatch(line))
    }
    start = next((n for n, line in enumerate(lines) if len(line) < 40 and _CONTENTS.fullmatch(_words(line))), None)
    if start is None and len(entries) < 3:
        return
    keys = [re.sub(r"^[\d.]+|[\W_]|(?:\d+|(?<=[. ])[ivx]+)$", "", _words(line).lower()) for line in lines]
    last = {key: number for number, key in enumerate(keys)}
    # A price list has dot leaders too. Only the entries of a table of contents come again in the text.
    elsewhere = {key for number, key in enumerate(keys) if key and number not in entries}
    for group in _neighbours(sorted(entries)):
        found = sum(keys[number] in elsewhere or bool(_ANCHOR_LINK.fullmatch(lines[number])) for number in group)
        if len(entries) > 2 and found >= len(group) / 3:
            yield from group
        else:
            entries -= set(group)
    if start is None or start in literal:
        return
    listed, styled = list[int](), {heading.line for heading in headings}
    for number in range(start + 1, len(lines)):
        if keys[number]:
            again = last[keys[number]] > number and not (listed and keys[number] == keys[listed[0]])
            if number not in entries and (number in styled or not again):
                break
            listed.append(number)
    following = next((number for number in range(start + 1, len(lines)) if keys[number]), None)
    if len(listed) > 1 or (following in styled and start not in styled):
        yield from (start, *listed)


def _neighbours(numbers: list[int]) -> list[list[int]]:
    """Group sorted line numbers that have few other lines between them."""
    groups: list[list[int]] = []
    for number in numbers:
        if not groups or number - groups[-1][-1] > 6:
            groups.append([])
        groups[-1].append(number)
    return groups


def _words(line: str) -> str:
    return plain_text(line).strip("#-+* ")


def _unstyled(lines: list[str], headings: list[_ClauseStart], literal: set[int]) -> Iterator[_ClauseStart]:
    """Yield the clauses and headings that are only numbered or only bold. They rank below every styled heading."""
    styled = {number for heading in headings for number in range(heading.line, heading.body)}
    previous, in_article, margin = "", False, None
    item: ClauseLabel | None = None  # the last item of a list that a colon opened, and that stays inside its clause
    for number, line in enumerate(lines):
        if number in styled:
            previous, in_article, item = "", False, None
        if not line or number in literal or number in styled:
            continue
        words = _unstressed(line[:400])
        label, bold = label_of(words), bool(_BOLD_LINE.fullmatch(line))
        # In hard-wrapped text, a cross-reference can land at the start of a line.
        if lines[number - 1] and _is_unfinished(previous):
            label, bold = None, False
        if label and not bold and (follows(label, item) or _starts_list(lines, number, label, previous)):
            item, label = label, None
        if label and label.kind == "single":
            in_styled = headings and label.text.isdigit()
            indent = len(line) - len(line.lstrip(" \t"))
            margin = min(indent, margin if margin is not None else 0 if previous.startswith("- ") else indent)
            if in_article or in_styled or indent > margin:
                label = None
        if label:
            in_article, item = label.kind == "article" or (in_article and label.kind == "decimal"), None
            yield _numbered(lines, number, label, bold)
        elif bold and looks_like_heading(words) and (not (headings or in_article) or _COUNTED_NAME.match(words)):
            in_article, item = False, None
            yield _ClauseStart(
                number, number + 1, _COUNTED_BOLD if _COUNTED_NAME.match(words) else _BOLD, _name(line), None
            )
        previous = words if len(line) <= 400 else _unstressed(line[-400:])


def _unstressed(part: str) -> str:
    """Return the plain text of part of a paragraph, whose emphasis may open or close outside that part."""
    return re.sub(r"^[*_]{1,3}(?=\w)|(?<=\S)[*_]{1,3}$", "", plain_text(part))


def _is_unfinished(line: str) -> bool:
    closed = not line or re.search(r"[.:;!?。：；！？)）”\"]$", line)
    return not closed and not (looks_like_heading(line) and (label_of(line) is not None or len(line) < 30))


def _starts_list(lines: list[str], number: int, label: ClauseLabel, previous: str) -> bool:
    """Return whether a number starts a list and not a clause: it follows a colon, or its items are
    only short phrases.
    """
    if not is_first(label):
        return False
    if previous.endswith((":", "：")):
        return not _PREAMBLE.search(previous)
    below = _next_line(lines, number)
    second = label_of(_unstressed(lines[below][:400])) if below else None
    return label.kind == "single" and looks_like_heading(label.rest) and second is not None and follows(second, label)


def _numbered(lines: list[str], number: int, label: ClauseLabel, bold: bool) -> _ClauseStart:
    line, rank = lines[number], _LABELLED + label.rank
    if not label.rest:  # standards and treaties put the name on the line below the number
        below = _next_line(lines, number)
        name = _name(lines[below]) if below else ""
        if below and name[:1].isalpha() and len(name) < 60 and looks_like_heading(name) and not label_of(name):
            return _ClauseStart(number, below + 1, rank, f"{label.text} {name}", label)
    runs_on = "".join(lines[number + 1 : number + 2]).lstrip()[:1].islower()
    if (looks_like_heading(label.rest) and not runs_on) or (bold and looks_like_heading(label.rest.rstrip(".:："))):
        return _ClauseStart(number, number + 1, rank, _name(line), label)
    lead = _BOLD_NAME.search(line, 0, len(label.text) + 90)
    name = plain_text(line[: lead.end()]).rstrip(".:：") if lead and lead.start() <= len(label.text) + 3 else label.text
    return _ClauseStart(number, number, rank, name, label)


def _next_line(lines: list[str], number: int) -> int | None:
    return next((at for at in range(number + 1, min(number + 3, len(lines))) if lines[at]), None)


def _renumbered(marks: list[_ClauseStart]) -> list[_ClauseStart]:
    """Renumber items that were all typed as `1.`, which Markdown displays as 1, 2, 3."""
    singles = {mark.line: mark.label.text for mark in marks if mark.label and mark.label.kind == "single"}
    if set(singles.values()) != {"1"}:
        return marks
    shown = {line: str(number) for number, line in enumerate(singles, 1)}
    return [mark._replace(name=shown[mark.line] + mark.name[1:]) if mark.line in shown else mark for mark in marks]


def _trim(lines: list[str]) -> str:
    kept = [number for number, line in enumerate(lines) if line and not _RULE.fullmatch(line)]
    return "\n".join(lines[kept[0] : kept[-1] + 1]).strip() if kept else ""
