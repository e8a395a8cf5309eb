"""Checking that two entities are related as a sentence says, and in that direction."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from packhouse.core.api_schemas import Flag
from packhouse.questions.data.schema_words import Route, relation_name
from packhouse.questions.data.vocabulary import HIERARCHY_WORDS, LINKING_VERBS, PREPOSITION_HINTS, SUPERIOR_STEMS
from packhouse.questions.data.words import has_han, key_of, stems_of_name
from packhouse.verify.meanings import name_parts
from packhouse.verify.mentions import Clause, Mention
from packhouse.verify.pack_facts import PackFacts, Record, turns_down
from packhouse.verify.subjects import Finding, Reading, Subject, named_fields

_USAGES = HIERARCHY_WORDS | dict.fromkeys(["managed", "supervised", "led", "overseen", "带领"], "verb down")
_USAGES |= dict.fromkeys(["parent", "mentor", "superior", "母公司", "导师"], "noun up")
_USAGES |= dict.fromkeys(["team", "subsidiary", "subsidiaries", "child", "children", "子公司"], "noun down")
_COMPARES = re.compile(
    r"(?i)\b(?:than|unlike|like|versus|vs|same|also|other|another|instead|or|compared)\b|比|另|还有|或"
)
_PRONOUN = re.compile(r"(?i)\W*(?:it|its|which|that|this|he|she|his|her|who|they|their)\b|\s*[该它这他她其此由]")
_PERSON = re.compile(r"(?i)\b(?:he|she|him|his|her|it|its|they|them|their|you|your|who|whose)\b|[他她它您你其]")
_COMPARATIVE = re.compile(
    r"(?i)(\b(?:larger|bigger|higher|greater|heavier|pricier|more)\b|[高大贵重]于|更?[高大贵重]\W*$)"
    r"|\b(?:smaller|lower|cheaper|lighter|less)\b|[低小]于|(?:[低小轻]|便宜)\W*$"
)
_OWNED = re.compile(r"(?i)\b(?:his|her|their|its|your|my|whose)\s+(?:\w+ )?$|(?:[他她它您你我]的|其)(?:直[接属])?$")


def check_relations(reading: Reading, clause: Clause) -> Iterator[Finding]:
    named = [one for one in reading.named(clause) if one.records[0].node >= 0]
    for name in dict.fromkeys(one.type for one in named):
        if finding := _check_own_relation(reading, clause, name, [one for one in named if one.type == name]):
            yield finding
    yield from _check_comparison(reading, clause, named)
    yield from _check_swapped_role(reading, clause, named)
    if not _COMPARES.search(clause.text):
        for place, subject in enumerate(named):
            if subject.mention and (finding := _check_link(reading, clause, subject, subject.mention, named[:place])):
                yield finding


def _check_swapped_role(reading: Reading, clause: Clause, named: Sequence[Subject]) -> Iterator[Finding]:
    """Flag a role that is given to one entity while another clause names its true holder, who is of another type."""
    facts = reading.facts
    others = [one for other in reading.sentence.clauses if other is not clause for one in reading.named(other)]
    for own, other in product(named, others):
        if not (at := own.mention) or own.type == other.type or clause.denies(at):
            continue
        if any(one.type == other.type for one in named):
            continue
        for owner in (
            one for one in facts.records.values() if one.node >= 0 and one.type not in (own.type, other.type)
        ):
            mine, theirs = (_roles(facts, owner, one) for one in (own, other))
            if not mine or not theirs or _names_role(clause, mine, own.type):
                continue
            if _names_role(clause, theirs, other.type):
                detail = f"From {owner.id}, {theirs[0]} leads to {other.records[0].id}."
                yield Finding(f"{owner.id} {theirs[0]}", Flag("relation", at.text, detail))
                return


def _roles(facts: PackFacts, owner: Record, holder: Subject) -> list[str]:
    """List the relations that lead from an entity to the holder alone."""
    hops = facts.schema.catalog.relations[owner.type].items()
    routes = [Route((step,), (hop,)) for step, hop in hops if hop.end == holder.type and not hop.many]
    return [one.steps[0] for one in routes if _links(facts, [owner], [one], holder.records)]


def _names_role(clause: Clause, steps: Sequence[str], holder: str) -> bool:
    parts = [part for step in steps for part in name_parts(relation_name(step))]
    words = [one for one in clause.words if not one.records]
    stems = {
        stem for one in words if not one.types for stem in (one.meanings if has_han(one.text) else key_of(one.text))
    }
    return any(holder in one.types for one in words) or any(part & stems for part in parts)


def _check_comparison(reading: Reading, clause: Clause, named: Sequence[Subject]) -> Iterator[Finding]:
    """Check "A is larger than B" by the number field that the clause names, or by the type's only one."""
    word = _COMPARATIVE.search(clause.text)
    if not word or len(named) != 2 or named[0].type != named[1].type or not (at := named[1].mention):
        return
    if not re.search("than|比|于", clause.before(at)) or any(one.number for one in clause.mentions):
        return
    numbers = set(reading.facts.numbers(named[0].type))
    prices = {
        one for one in numbers if "price" in stems_of_name(one) and re.search("cheap|expensive|贵|便宜", clause.text)
    }
    is_counting = any(one.is_plural and one.types for one in clause.mentions)
    if is_counting or len(fields := named_fields(clause, at, numbers) or prices or numbers) != 1:
        return
    name, (first, second) = min(fields), (one.records[0] for one in named)
    if (mine := first.value(name)) is not None and (other := second.value(name)) is not None:
        is_right = (mine > other if word[1] else mine < other) != clause.denies(at)
        flag = Flag("relation", clause.text.strip(), f"{first.id} has {name}={mine}, and {second.id} has {other}.")
        yield Finding(f"{first.id} and {second.id} {name}", None if is_right else flag)


def _check_link(
    reading: Reading, clause: Clause, own: Subject, at: Mention, before: Sequence[Subject]
) -> Finding | None:
    """Check an entity against the nearest earlier one of another type."""
    facts = reading.facts
    others = [one for one in before[::-1] if one.type != own.type]
    is_inherited = not others
    if is_inherited:
        if len(reading.named(clause)) > 1 or clause.supposes(at):
            return None
        context = [one for one in reading.subjects(clause, at) if one.source != "mark" and one.records[0].node >= 0]
        context = [one for one in context if not (one.mention and one.mention.start > at.start)]
        others = [one for one in context if one.type != own.type]
        nouns = {name for one in clause.mentions for name in one.types} - {own.type}
        rest = reading.sentence.clauses[reading.sentence.clauses.index(clause) + 1 :][:2]
        for later in rest if not nouns else ():  # "Ann, our clerk, took the order"
            if later.mentions and key_of(later.mentions[0].text) in LINKING_VERBS and not reading.named(later):
                nouns |= {name for one in later.mentions if not one.is_plural for name in one.types}
        others = [one for one in others if one.type in nouns] or others
        opens = not re.search(
            r"(?i)\b(?:is|was|are|were|by|to|with|as|from|for|via|includes?|contains?|has)\b|[是为由:给含了]",
            clause.before(at),
        )
        if not others or (opens and others[0].type not in nouns and not re.search(r"\bit\b", clause.after(at))):
            return None
    verdicts = [(one, routes) for one in others if (routes := _routes(facts, clause, at, one.type, own.type))]
    if not verdicts:
        return None
    subject, routes = verdicts[0]
    if is_inherited and not _PRONOUN.match(clause.text) and routes[0].fans_out:
        accepted = verdicts  # "you also have ..." goes back to the anchor
    else:
        accepted = verdicts[:1] if is_inherited else verdicts
    groups = [own.records] if len(at.records) > 1 else [(one,) for one in own.records]
    missing = [
        group for group in groups if not any(_links(facts, one.records, paths, group) for one, paths in accepted)
    ]
    source = f"{subject.records[0].id} {'.'.join(routes[0].steps)}"
    if clause.denies(at):
        return Finding(source) if missing else Finding()
    if not missing:
        return Finding(source)
    if is_inherited and (turns_down(routes[0]) or not any(len(facts.reach(one, routes[0])) for one in subject.records)):
        return Finding()
    detail = f"{missing[0][0].id} is not linked to {subject.records[0].id} by {'.'.join(routes[0].steps)}."
    return Finding(source, Flag("relation", at.text, detail))


def _routes(facts: PackFacts, clause: Clause, at: Mention, start: str, end: str) -> list[Route]:
    """List the paths that the words near a name may mean. Of several relations, they may pick one."""
    direct, routes = facts.routes(start, end), facts.schema.routes(start, end)
    routes = [route for route in routes if route in direct or not turns_down(route)]
    names = {relation_name(route.steps[-1]) for route in routes}
    hints = PREPOSITION_HINTS.get("".join(clause.before(at).lower().split()[-1:]), set())
    hinted = {name for name in names if hints & set(stems_of_name(name))}
    chosen = named_fields(clause, at, names) or hinted if len(names) > 1 else names
    return [route for route in routes if relation_name(route.steps[-1]) in chosen] or routes


def _links(facts: PackFacts, starts: Sequence[Record], routes: Sequence[Route], ends: Sequence[Record]) -> bool:
    return any(end.node in facts.reach(start, route) for start in starts for route in routes for end in ends)


def _check_own_relation(reading: Reading, clause: Clause, name: str, named: list[Subject]) -> Finding | None:
    """Check a relation between two entities of one type, such as who reports to whom."""
    facts = reading.facts
    routes = facts.own_relations(name)
    for word in clause.mentions if routes else ():
        if not (meant := _relation_meant(clause, word, routes)):
            continue
        route, is_noun = meant
        before = [one for one in named if one.mention and one.mention.start < word.start]
        after = [one for one in named if one not in before]
        context = [
            one for one in reading.subjects(clause, word) if one.type == name and one.source not in ("clause", "mark")
        ]
        sides = _noun_sides(clause, word, before, after) if is_noun else _verb_sides(clause, word, before, after)
        has_pronoun = _PERSON.search(clause.text) or not before
        if sides == (None, None) or (None in sides and not has_pronoun):
            return None
        told = {record for side in sides if side for record in side.records}
        implied = next((own for one in context if (own := [r for r in one.records if r not in told])), None)
        starts, ends = (side.records if side else implied for side in sides)
        if not starts or not ends:
            return None
        pairs: list[tuple[Sequence[Record], Sequence[Record]]]
        pairs = [([one], ends) for one in starts] if sides[0] and _is_list(sides[0]) else [(starts, ends)]
        pairs = [(starts, [one]) for one in ends] if sides[1] and _is_list(sides[1]) else pairs
        source = f"{starts[0].id} {route.steps[0]}"
        if re.search(r"(?i)indirect|ultimate|through|in turn's|间接|最终", clause.text):
            return Finding()
        if all(_links(facts, own, [route], other) for own, other in pairs) != clause.denies(word):
            return Finding(source)
        reached = [one.id for one in facts.by_type[name] if one.node in facts.reach(starts[0], route)]
        detail = f"From {starts[0].id}, {route.steps[0]} leads to {', '.join(reached) or 'nothing in the pack'}."
        return Finding(source, Flag("relation", clause.text.strip(), detail))
    return None


def _is_list(subject: Subject) -> bool:
    return bool(subject.mention and len(subject.records) > len(subject.mention.records))


def _relation_meant(clause: Clause, word: Mention, routes: Sequence[Route]) -> tuple[Route, bool] | None:
    """Give the step that a word names, from its subject or owner, and whether the word is a noun."""
    written = word.text.lower()
    usage = _USAGES.get(written, "") if word.kind == "word" or written in _USAGES else ""
    if written in ("report", "reports") and not re.match(r" (?:\w+ly )?(?:in)?to\b", clause.after(word)):
        usage = "noun down"
    if written in ("manager", "经理") and re.search(
        r"(?i)(?:sales|account|product|project|general) $|销售$", clause.before(word)
    ):
        return None
    ranks = [one for one in routes if (SUPERIOR_STEMS | {"parent", "mentor"}) & set(stems_of_name(one.steps[0]))]
    ranks = ranks or (list(routes) if len(routes) == 2 and not all(one.hops[0].many for one in routes) else [])
    if usage and ranks:
        upward = min(ranks, key=lambda one: (one.hops[0].many, one.hops[0].link_type % 2))
        step = upward.hops[0].link_type ^ usage.endswith("down")
        return next((one, usage.startswith("noun")) for one in routes if one.hops[0].link_type == step)
    for route in routes if word.kind == "word" and not word.types else ():
        name = relation_name(route.steps[0])
        is_passive = name.lower().endswith("_by")
        is_noun = written.endswith(("er", "ers", "ency", "encies", "ent", "ents"))
        if (
            route.hops[0].link_type % 2 == is_passive
            and not is_noun
            and any(part & word.meanings for part in name_parts(name))
        ):
            return route, False
    return None


def _verb_sides(
    clause: Clause, word: Mention, before: list[Subject], after: list[Subject]
) -> tuple[Subject | None, Subject | None]:
    """Give who does it and to whom. None stands for a pronoun, or for the subject of an earlier clause."""
    marker = re.search(r"[向由被归](?!.*[向由被归])", clause.before(word))
    if marker and not after:  # 甲向乙汇报, 甲由乙管理
        inner = [one for one in before if one.mention and one.mention.start > clause.start + marker.start()]
        sides = next((one for one in before[::-1] if one not in inner), None), next(iter(inner), None)
        return sides if marker[0] == "向" else sides[::-1]
    if len(before) > 1 and not after:  # "Ann is who Bo reports to"
        return before[-1], before[-2]
    sides = next(iter(before[::-1]), None), next(iter(after), None)
    if re.match(r"(?i)\w* to (?:him|her|them|you)\b.*\b(?:are|is)\b", clause.after(word).strip()):
        return sides[1], None
    return sides[::-1] if re.match(r" (?:\w+ly )?by\b", clause.after(word)) else sides


def _noun_sides(
    clause: Clause, word: Mention, before: list[Subject], after: list[Subject]
) -> tuple[Subject | None, Subject | None]:
    """Give whose manager it is, and who the manager is."""
    last = before[-1].mention if before else None
    between = clause.text[last.end - clause.start : word.start - clause.start] if last else ""
    if last and (last.text.endswith("'s") or re.fullmatch(r"'? ?的?(?:直[接属])?|\s*(?:has|有).*", between)):
        return before[-1], next(iter(after + before[:-1][::-1]), None)
    if after and re.match(r" (?:of|to|for)\b", clause.after(word)):
        return after[0], next(iter(before[::-1] + after[1:]), None)
    if _OWNED.search(clause.before(word)) or (
        not before and re.match(r"\s*(?:is|are|[是为:有]|包括)", clause.after(word))
    ):
        return None, next(iter(after + before[::-1]), None)
    return None, None
