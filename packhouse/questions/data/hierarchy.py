"""Reading relations within one type: "her manager", "who reports to Ana", "what does checkout call"."""

from packhouse.core.query_schemas import Condition
from packhouse.questions.data.context import Context
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.restrictions import Restriction, one_of
from packhouse.questions.data.schema_words import Term, relation_name
from packhouse.questions.data.vocabulary import HIERARCHY_WORDS, SUPERIOR_STEMS
from packhouse.questions.data.words import has_han, stems_of_name


def _opposite(step: str) -> str:
    return step[1:] if step.startswith("~") else f"~{step}"


def _own_steps(context: Context, name: str) -> list[str]:
    relations = context.schema.catalog.relations[name]
    return [step for step, hop in relations.items() if hop.end == name and not hop.link_type % 2]


def mark_steps(context: Context) -> None:
    """Give the role `step` to the phrases that follow a relation from a type to itself.

    Its value is the step from the verb's subject to its object, or from a person to the one that the noun names.
    """
    named = {term.type for one in context.phrases for term in one.terms if term.kind in ("type", "value")}
    for phrase in context.phrases:
        usage = HIERARCHY_WORDS.get(phrase.text.lower(), "")
        if any(term.kind == "type" and term.score > 0.9 for term in phrase.terms):
            continue
        for name in sorted(context.schema.fields, key=lambda one: one not in named):
            others = [one for one in context.phrases if one is not phrase and one.terms and one.role == "noun"]
            if others and not any(term.type == name for one in others for term in one.terms):
                continue
            is_verb = usage == "verb down" or (phrase.is_linking and not usage)
            if is_verb and context.named_types and name not in context.named_types:
                continue  # "customers managed by Ana" are not her staff
            for step in _own_steps(context, name):
                words = stems_of_name(relation := relation_name(step))
                if usage and not SUPERIOR_STEMS.isdisjoint(words):
                    is_active = relation.lower() in ("manages", "supervises", "leads")
                    step = step if usage.endswith("up") != is_active else _opposite(step)
                elif any(term.name == relation for term in phrase.of_kind("relation")):
                    usage = (
                        "noun" if phrase.text.lower().endswith(("er", "ers", "or", "ors", "ent", "ents")) else "verb"
                    )
                    is_passive = context.beside(phrase, 1).role == "by" or (usage == "noun" and "parent" not in words)
                    step = step if is_passive == ("by" in words) else _opposite(step)
                else:
                    continue
                if phrase.role != "step":
                    phrase.role, phrase.value, phrase.term = "step", (step, usage[:4]), Term("type", name)


def follow_steps(context: Context) -> list[Restriction]:
    """Turn each step into a noun for the people that it leads to, with the condition that says who they are."""
    steps = context.free("step")
    if not steps:
        return []
    phrase, name = steps[0], steps[0].term.type
    people = [one for one in context.free("value") if one.term.type == name and one.term.name == "id"]
    if not people:
        return _without_a_name(context, phrase)
    person = min(people, key=lambda one: abs(one.start - phrase.start))
    path: list[str] = []
    for one in sorted(steps, key=lambda one: abs(one.start - person.start)):
        step, usage = one.value
        before = context.text[: person.start].rstrip().lower()
        is_subject = person.start < one.start and not (has_han(one.text) and before.endswith(("向", "给", "归")))
        if (
            usage == "verb" and one.text.lower() == "reports" and (person.text.endswith("'s") or before.endswith(" of"))
        ) or (one.text.lower() == "reports" and context.beside(one, -1).role == "count"):
            is_subject = False
        path.insert(0, _opposite(step) if usage == "noun" or is_subject else step)
        one.used = True
    person.used, person.role = True, "verb"
    phrase.role, phrase.used = "noun", any(one.term.type == name for one in context.free("type"))
    return [Restriction(phrase, name, (one_of(".".join([*path, "id"]), person.term.values),), phrase.negated)]


def _without_a_name(context: Context, phrase: Phrase) -> list[Restriction]:
    """Read "has no manager" as a condition, and "most reports" or "per manager" as groups along the step."""
    (step, usage), name = phrase.value, phrase.term.type
    word = HIERARCHY_WORDS.get(phrase.text.lower(), "")
    if phrase.negated:
        phrase.used = True
        return [Restriction(phrase, name, (Condition(step, "none"),))]
    if not context.every("most", "least", "highest", "each", "comparison"):
        return []
    for one in context.free("step", "who", "type"):
        one.used |= one.term.type in ("", name)
    counts_those_below = word.endswith("down") or (usage == "verb" and not word)
    phrase.role, phrase.used = "noun", False
    phrase.term = Term("field", name, f"{_opposite(step) if counts_those_below else step}.id")
    phrase.value = "rows"
    return []
