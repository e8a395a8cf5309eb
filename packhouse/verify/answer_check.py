"""The check as a whole, and its part about citations and entities."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from packhouse.core import ids, name_matching, times
from packhouse.core.api_schemas import Flag, Report
from packhouse.errors import RequestError
from packhouse.packs.pack import AssembledPack
from packhouse.packs.prompt_blocks import identity_block, tenant_block
from packhouse.questions.entity_names import EntityNames
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.verify import omissions, quantities
from packhouse.verify.number_check import KnownNumbers

MAX_ANSWER_CHARACTERS = 20_000
_MARKS = re.compile(r"[\[【]\^? ?(\d{1,9}(?: ?[,、–-] ?\d{1,9})*) ?[\]】]")
_FRAGMENT_ID = re.compile(r"(?<![A-Za-z\d])([A-Za-z][\w.-]{0,63}):([^\s,;。、()\[\]\"'`*]*[^\W_])")
_LIST_NUMBER = re.compile(r"(?m)^[ \t]*\(?\d\d?(?:[.)](?= )|、)")
_CAPITALISED = r"[A-ZÀ-Þ][a-zß-ɏḀ-ỿ][A-Za-zÀ-ɏḀ-ỿ]*"  # to the word's end: a piece of McDonald or Schröder is in no pack
_PROPER_NAME = re.compile(rf"(?<=[a-z,] ){_CAPITALISED}(?: {_CAPITALISED})+")
_LINE_START = re.compile(r"(?m)^\[\d+\](?: \([^()]*\))*|^- \{cite: \[\d+\]")
_NOT_THERE = "The pack does not hold this."
_NO_SUCH_MARK = "The pack has no fragment with this number."


def verify(assembly: AssembledPack, answer: str, release: OpenRelease, question: str = "") -> Report:
    """What `question` states counts as given. Only the caller's view is read, so hidden is like made up."""
    if (longest := max(len(answer), len(question))) > MAX_ANSWER_CHARACTERS:
        raise RequestError(413, f"The text has {longest} characters, and the limit is {MAX_ANSWER_CHARACTERS}.")
    answer, question = (unicodedata.normalize("NFKC", text) for text in (answer, question))
    # A table's rows are read in their form as lines too, where each value has its field's name and each id is whole.
    shown = assembly.body() + "".join(f"{found.fragment.text}\n" for found in assembly.kept if found.fragment.cells)
    shown += identity_block(assembly.rule_context) + tenant_block(assembly.rule_context)
    given = unicodedata.normalize("NFKC", _MARKS.sub("", _LINE_START.sub("", shown))) + question
    marks = {found.mark: found.fragment.id for found in assembly.kept}
    numbers = [int(number) for mark in _MARKS.findall(answer) for number in re.findall(r"\d+", mark)]
    cited = [marks[number] for number in numbers if number in marks]
    flags = [Flag("citation", f"[{number}]", _NO_SUCH_MARK) for number in numbers if number not in marks]

    def identifier(match: re.Match[str]) -> str:
        is_entity = match[1] in release.manifest.plan.types
        if not is_entity and match[1] not in ids.RESERVED_TYPES:
            return match[0]
        # Chinese goes on with no space after an id, and a document stands for its passages.
        written = {match[0], re.split(r"[\u3400-\u9fff]", match[0])[0]}
        own = [name for name in marks.values() if written & {name, name.partition("#")[0], name.partition(" ")[0]}]
        cited.extend(own)
        if not own and match[0] not in given:
            flags.append(Flag("entity" if is_entity else "citation", match[0], _NOT_THERE))
        return quantities.blank_out(match)

    prose = _FRAGMENT_ID.sub(
        identifier, _LIST_NUMBER.sub(quantities.blank_out, _MARKS.sub(quantities.blank_out, answer))
    )
    flags += _strangers(assembly, release, prose, given)
    flags += _unsupported(assembly, prose, given)
    flags += omissions.omission_flags(assembly, prose.replace("\0", " "), question)
    distinct: dict[object, Flag] = {}
    for flag in flags:  # an order's number is not flagged again as a number
        distinct.setdefault(
            flag if flag.kind not in ("entity", "number") else name_matching.normalise_name(flag.text) or flag, flag
        )
    return Report(not flags, list(distinct.values()), list(dict.fromkeys(cited)))


def _unsupported(assembly: AssembledPack, prose: str, given: str) -> Iterator[Flag]:
    """Numbers, dates and times. A number after the name of a type is an entity's key."""
    plan, counts = assembly.view.graph.plan, Counter(ids.type_of(found.fragment.id) for found in assembly.kept)
    counts["not anchors"] = sum(found.slot == "facts" and bool(found.links) for found in assembly.kept)
    counts["affected"] = assembly.body().count(" hops: ")
    keys = re.findall(rf"(?i)\b(?:{'|'.join(map(re.escape, plan.types))}) (?:#|no\.? |number )?(\d+)", prose)
    for flag in KnownNumbers(given.split("\n"), counts, times.to_datetime(assembly.view.clock), plan.zone).flags(prose):
        yield Flag("entity", flag.text, _NOT_THERE) if flag.text in keys else flag


def _strangers(assembly: AssembledPack, release: OpenRelease, prose: str, given: str) -> Iterator[Flag]:
    """Codes and proper names, and the names of entities that the caller can see, which were not given."""
    known, then = name_matching.padded_tokens(given), assembly.view
    held = {found.fragment.id for found in assembly.kept}
    with release.lock:  # the pack's own graph may be an earlier one, which the release's names do not fit
        view = GraphView(release.graph, then.labels, None if then.at == times.LATEST else then.at, then.clock)
        found = release.part(EntityNames).in_text(view, prose)
        named = [one.name for one in found if held.isdisjoint(map(view.graph.id_of, one.nodes))]
    for text in [*quantities.CODE.findall(prose), *_PROPER_NAME.findall(prose), *named]:
        if name_matching.padded_tokens(text) not in known:
            yield Flag("entity", text, _NOT_THERE)
