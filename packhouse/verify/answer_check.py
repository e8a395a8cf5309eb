"""Checking an answer sentence by sentence, and putting the findings together."""

import re
import unicodedata
from collections.abc import Iterator

from packhouse.core import ids, name_matching, times
from packhouse.core.api_schemas import CheckedSentence, Flag, Report
from packhouse.errors import RequestError
from packhouse.packs.pack import AssembledPack
from packhouse.packs.prompt_blocks import identity_block, tenant_block
from packhouse.questions.data.visible_data import words_and_rows
from packhouse.questions.data.words import fold
from packhouse.questions.entity_names import EntityNames
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.verify import omissions
from packhouse.verify.action_check import check_actions, rulings
from packhouse.verify.date_check import DateChecker
from packhouse.verify.leftovers import check_leftovers
from packhouse.verify.meanings import content_words, meanings
from packhouse.verify.mentions import Clause, Mention, SentenceReader
from packhouse.verify.number_check import NumberChecker
from packhouse.verify.pack_facts import PackFacts
from packhouse.verify.passage_check import Passages
from packhouse.verify.query_check import check_absence, check_superlative
from packhouse.verify.references import References
from packhouse.verify.relation_check import check_relations
from packhouse.verify.sentences import HYPOTHETICAL, MARKS, is_courtesy, is_question, split_sentences
from packhouse.verify.state_check import check_states
from packhouse.verify.subjects import UNCHECKED, Finding, Reading, Subject
from packhouse.verify.value_check import check_value, check_word, unknown_names

MAX_ANSWER_CHARACTERS = 20_000
_MAX_NUMBERS = 500
_MAX_IN_SENTENCE = 150
_TOO_MUCH = f"Not checked: the limits are {_MAX_IN_SENTENCE} words a sentence and {_MAX_NUMBERS} numbers an answer."
_LINE_START = re.compile(r"(?m)^\[\d+\](?: \([^()]*\))*|^- \{cite: \[\d+\]")


def verify(
    assembly: AssembledPack, answer: str, release: OpenRelease, question: str = "", *, pack_only: bool = False
) -> Report:
    """Check an answer against its pack. Only the caller's view is read, so a hidden thing is like a made-up one.

    With `pack_only`, what is true but rests on rows outside the pack is flagged too. That is for text which will be
    shown to everyone who may see the pack.
    """
    if (longest := max(len(answer), len(question))) > MAX_ANSWER_CHARACTERS:
        raise RequestError(413, f"The text has {longest} characters, and the limit is {MAX_ANSWER_CHARACTERS}.")
    checker = _Checker(assembly, release, answer, unicodedata.normalize("NFKC", question), pack_only=pack_only)
    flags: dict[object, Flag] = {}
    sentences = []
    for text in split_sentences(answer):
        findings = checker.check(text)
        own = [one.flag for one in findings if one.flag]
        if pack_only and any(_reads_other_rows(assembly, one.against) for one in findings):
            own.append(Flag("number", text, "This rests on rows that the pack does not hold."))
        for flag in own:  # an order's number is not flagged again as a number
            is_name = flag.kind in ("entity", "number", "value")
            flags.setdefault((is_name and name_matching.normalise_name(flag.text)) or flag, flag)
        if findings:
            is_confirmed = all(one.against for one in findings)
            against = list(dict.fromkeys(one.against for one in findings if one.against))
            sentences.append(
                CheckedSentence(text, "contradicted" if own else "supported" if is_confirmed else "unchecked", against)
            )
    prose = MARKS.sub(" ", unicodedata.normalize("NFKC", answer))
    for flag in omissions.omission_flags(assembly, prose, checker.question):
        flags.setdefault(flag, flag)
    return Report(not flags, list(flags.values()), list(dict.fromkeys(checker.references.cited)), sentences)


def _reads_other_rows(assembly: AssembledPack, source: str) -> bool:
    is_cut = bool(assembly.lists or assembly.fitted.omitted["facts"])
    return source.startswith("query: ") and (is_cut or not re.search(r" where \w+\.id in ", source))


def _states_something(clause: Clause) -> bool:
    """Tell whether a clause beside a courtesy makes a claim, as the second does in "Sorry, it has ended"."""
    is_offer = HYPOTHETICAL.search(clause.text) or re.search(r"(?i)\bhelp|帮|联系|告[诉知]", clause.text)
    return len(clause.words) > 1 and not is_offer and not is_courtesy(clause.text)


class _Checker:
    """Reads the sentences of one answer in order, and remembers what they were about."""

    def __init__(
        self, assembly: AssembledPack, release: OpenRelease, answer: str, question: str, *, pack_only: bool
    ) -> None:
        self.question, then = question, assembly.view
        with release.lock:
            visible = words_and_rows(then, release.index.pins.synonyms)
            # The pack's own graph may be an earlier one, which the release's names do not fit.
            today = GraphView(release.graph, then.labels, None if then.at == times.LATEST else then.at, then.clock)
            found = release.part(EntityNames).in_text(today, MARKS.sub(" ", answer))
            named = {one.name: list(map(today.graph.id_of, one.nodes)) for one in found}
        self._facts = facts = PackFacts(assembly, visible)
        blocks = [identity_block(assembly.rule_context), tenant_block(assembly.rule_context)]
        body = MARKS.sub("", _LINE_START.sub("", assembly.body()))
        # A table's rows are read in their form as lines too, where each id is whole.
        rows = [one.fragment.text for one in assembly.kept if one.fragment.cells]
        shown = unicodedata.normalize("NFKC", "\n".join([body, *rows, *blocks, question]))
        self.references = References(assembly, facts, shown, named, pack_only=pack_only)
        self._known = frozenset(one for word in set(content_words(fold(shown))) for one in meanings(word))
        self._reader = SentenceReader(facts)
        others = [one for one in assembly.kept if one.fragment.id not in facts.records]
        self._passages = Passages(others, blocks)
        prose = [one.fragment.text for one in others if ids.type_of(one.fragment.id) not in ("timeline", "query")]
        affected = assembly.body().count(" hops: ")  # an impact pack's scores are in no fragment
        given = fold("\n".join([*prose, *blocks, *assembly.findings.notes, body if affected else ""]))
        self._numbers = NumberChecker(self._passages, given, question, [affected] if affected else [])
        self._dates = DateChecker("\n".join([given, *(one.fragment.updated_at for one in assembly.kept[:1])]), question)
        self._rulings = rulings(assembly, question)
        self._earlier: list[Subject] = []
        self._numbers_read = 0

    def check(self, text: str) -> list[Finding]:
        """Give a finding for each claim of a sentence. A courtesy or a question has none, unless it is flagged."""
        prose, flags = self.references.check(unicodedata.normalize("NFKC", text))
        reading = Reading(self._facts, self._reader.read(prose), self._earlier)
        findings = [Finding("", flag) for flag in (*flags, *self.references.unknown_names(prose, reading.sentence))]
        mentions = reading.sentence.mentions
        self._numbers_read += sum(one.kind in ("number", "day", "time") for one in mentions)
        if len(mentions) > _MAX_IN_SENTENCE or self._numbers_read > _MAX_NUMBERS:
            return [*findings, Finding("", Flag("statement", text[:80], _TOO_MUCH))]
        for clause in reading.sentence.clauses:
            if not (is_question(text) and clause is reading.sentence.clauses[-1]):
                checked: set[Mention] = set()
                own = list(self._check_clause(reading, clause, checked))
                own += list(check_leftovers(reading, clause, own, checked, self._known))
                says_more = [one for one in clause.words if not one.types]
                findings += own or ([UNCHECKED] if says_more and not is_courtesy(clause.text) else [])
        self._earlier = reading.remembered()
        is_polite = is_courtesy(text) and not any(map(_states_something, reading.sentence.clauses))
        if is_question(text) or (is_polite and not any(one.against for one in findings)):
            has_figures = any(one.kind in ("number", "day", "name") for one in reading.sentence.mentions)
            return findings if has_figures and not is_question(text) else [one for one in findings if one.flag]
        return findings or [UNCHECKED]

    def _check_clause(self, reading: Reading, clause: Clause, checked: set[Mention]) -> Iterator[Finding]:
        """Yield the findings of a clause, and add to `checked` the words that they cover."""
        yield from filter(None, [check_superlative(reading, clause), check_absence(reading, clause)])
        numbers = [one for one in clause.mentions if one.kind == "number"]
        found = [self._numbers.check(reading, clause, one) for one in numbers if not one.is_filter]
        for one in clause.mentions:
            if one.moment and not one.is_filter:
                found.append(self._dates.check(reading, clause, one, self._numbers.confirmed))
        statement = self._passages.check_statement(reading.sentence, clause)
        is_quoting = any(one and one.against.startswith(("doc:", "policy:")) for one in (*found, statement))
        is_quoting &= not reading.named(clause)
        by_word = {
            one: check_value(reading, clause, one) if one.places else check_word(reading, clause, one)
            for one in clause.words
            if not one.is_filter
        }
        for words, finding in check_states(reading, clause):
            if not any(own and own.against for own in map(by_word.get, words)):
                by_word |= dict.fromkeys(words, finding)
        checked.update(word for word, one in by_word.items() if one)
        values = [one for one in dict.fromkeys(by_word.values()) if one and not (is_quoting and one.flag)]
        actions = list(check_actions(reading, clause, self._rulings))
        about_entities = [*values, *actions, *check_relations(reading, clause)]
        yield from filter(None, [*found, *about_entities])
        yield from unknown_names(reading, clause, self._known)
        is_settled = any(one.against for one in about_entities if one)
        if statement and not is_settled and (statement.flag or not any(found)):
            yield statement
