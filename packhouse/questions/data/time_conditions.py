"""Deciding which date a window, "latest" or "late" is about, and writing the condition on it."""

import re
from datetime import date, timedelta

from packhouse.core.query_schemas import Condition, Measure, Query
from packhouse.questions.data.context import Context, NotUnderstoodError
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.quantities import is_named
from packhouse.questions.data.restrictions import Restriction
from packhouse.questions.data.schema_words import TIMES
from packhouse.questions.data.time_windows import Window
from packhouse.questions.data.words import stems_of_name

TimeField = tuple[str, str]
"""A type and one of its fields."""


def time_field(context: Context, phrase: Phrase, measured: str = "") -> TimeField:
    """Find the date that the phrase is about. `measured` is the type whose rows are added up, if that is known."""
    schema, named = context.schema, context.types()
    options: dict[TimeField, float] = {}
    neighbours = context.beside(phrase, -1, ["not"]), context.beside(phrase, 1, ["not"])
    for other in context.phrases:
        for term in other.terms:
            is_chosen = term[:3] == other.term[:3]
            is_verb = other.kind in ("verb", "relation", "value") and term.score >= 0.7 and term.type in named
            if context.kind_of(term) in TIMES and (is_chosen or (is_verb and not is_named(term.name, "deadline"))):
                score = 3 + is_chosen + (other in neighbours) if is_chosen or other in neighbours else 2.1
                options[term.type, term.name] = max(options.get((term.type, term.name), 0), score)
    is_new = bool(context.every("new"))
    for name in [measured] if measured and not is_new else named:
        for owner in schema.fields:
            if (field := schema.time_of(owner)) and (route := schema.route(name, owner)):
                # Things with names, such as customers, take part in events. The events' times are what is asked.
                is_event = not schema.labels(owner)
                is_alone = not measured and all(schema.labels(one) for one in named if schema.time_of(one))
                score = 2 - 0.3 * route.cost - (0 if is_event or is_new else 1.5)
                score += 0.9 * (owner == name and is_alone and len(named) == 1 and not context.every("verb", "money"))
                score += (
                    0.4 * (owner in named)
                    - 0.3 * route.fans_out
                    - 2 * (is_named(owner, "outgoing") and owner not in named)
                )
                score += 0.2 * any(one.term.type == owner for one in neighbours if one.kind == "type")
                options[owner, field] = max(options.get((owner, field), -9), score)
    found = context.choose("time", [(score, one) for one, score in options.items()], 0.1)
    if found is None:
        raise NotUnderstoodError(phrase.text)
    for other in context.free("field"):
        other.used |= other.term[1:3] == found
    phrase.used = True
    return found


def window_restriction(context: Context, phrase: Phrase, measured: str) -> Restriction:
    name, field = time_field(context, phrase, measured)
    window: Window = phrase.value
    first, last = _days_covered(context, name, field)
    if _is_ahead(context, window) and not is_named(field, "start") and last <= str(context.today):
        field = _planned_date(context, phrase, name) or field
        first, last = _days_covered(context, name, field)
    if last:
        if not window.has_year and (edge := window.start or window.end) and edge > (end := date.fromisoformat(last)):
            window = window.years_earlier(edge.year - end.year + ((edge.month, edge.day) > (end.month, end.day)))
        if not window.has_year and (edge := window.start or window.end):
            context.notes.append(f'"{phrase.text}" names no year, and was read as being in {edge.year}.')
        if (window.start and str(window.start) > last) or (window.end and str(window.end) <= first):
            context.notes.append(f'{name} {field} runs from {first} to {last}, so nothing falls in "{phrase.text}".')
    tests = _overlap(context, name, field, window) or _tests(field, window)
    return Restriction(phrase, name, tests, phrase.negated)


def _overlap(context: Context, name: str, start: str, window: Window) -> tuple[Condition, ...]:
    """Read "on leave today" as a row that lasts through some of those days, and not one that starts on them."""
    ends = [one for one, kind in context.schema.fields[name].items() if kind in TIMES and is_named(one, "end")]
    is_said = any(term[1:3] == (name, start) for one in context.phrases for term in one.terms)
    if is_said or not (ends and is_named(start, "start") and window.start and window.end):
        return ()
    if (window.end - window.start).days > 7:
        return ()
    return Condition(f"{start}.day", "<", str(window.end)), Condition(f"{ends[0]}.day", ">=", str(window.start))


def still_there(context: Context) -> list[Restriction]:
    """Read "current employees" as those with no date of leaving, where the type has such a date."""
    found = []
    for noun in context.every("type"):
        fields, before = context.schema.fields[noun.term.type], context.beside(noun, -1)
        exits = [field for field, kind in fields.items() if kind in TIMES and is_named(field, "exit")]
        said = re.search(r"(?i)(?:\b(?:current|active) |在职的?)$", context.text[: noun.start])
        is_word = bool(said and before.end > said.start())
        if exits and said and not (is_word and before.term.type == noun.term.type):
            before.used |= is_word
            found.append(Restriction(noun, noun.term.type, (Condition(exits[0], "missing"),)))
    return found


def _days_covered(context: Context, name: str, field: str) -> tuple[str, str]:
    span = Query(name, measures=[Measure(op, op, f"{field}.day") for op in ("min", "max")])
    first, last = context.run(span).rows[0].values()
    return first or "", last or ""


def _is_ahead(context: Context, window: Window) -> bool:
    """Tell whether a window is about the future. "Today" and "this month" are not, even on their first day."""
    if not window.start or window.start < context.today:
        return False
    is_this_period = window.end is not None and (window.end - window.start).days in (1, 7)
    return window.start > context.today or not (is_this_period or (window.end and window.end.day == 1))


def _planned_date(context: Context, phrase: Phrase, name: str) -> str | None:
    """Find a date that reaches into the future, for a question about what has not happened yet."""
    times = [field for field, kind in context.schema.fields[name].items() if kind in TIMES]
    ahead = [field for field in times if _days_covered(context, name, field)[1] > str(context.today)]
    if field := context.choose("planned", [(float(is_named(one, "deadline")), one) for one in ahead], 0):
        context.notes.append(f'"{phrase.text}" lies ahead, so it was applied to {name} {field}.')
    return field


def _tests(field: str, window: Window) -> tuple[Condition, ...]:
    start, end = window.start, window.end
    if start and end:
        last = end - timedelta(1)
        for period, length in (("day", 10), ("month", 7), ("year", 4)):
            before, first, final, after = (str(day)[:length] for day in (start - timedelta(1), start, last, end))
            if before != first == final != after:
                return (Condition(f"{field}.{period}", "=", first),)
    return tuple(Condition(f"{field}.day", op, str(day)) for op, day in ((">=", start), ("<", end)) if day)


def lateness(context: Context, phrase: Phrase) -> Restriction:
    """Read "late" and "on time" as a comparison of when something happened with its deadline."""
    schema, options = context.schema, []
    said = {term[1:3] for one in context.phrases for term in one.terms if term.score >= 0.5}
    for name, fields in schema.fields.items():
        for due in (field for field, kind in fields.items() if kind in TIMES and is_named(field, "deadline")):
            for done, kind in fields.items():
                if kind == fields[due] and not is_named(done, "deadline") and done != schema.time_of(name):
                    shared = len(set(stems_of_name(done)) & set(stems_of_name(due)))
                    score = (
                        shared + ((name, done) in said) + is_named(done, "finish") + 0.5 * ("customer" in done.lower())
                    )
                    options.append((score + 2 * (name in context.types()), (name, done, due)))
    if (found := context.choose("late", options, 0)) is None:
        raise NotUnderstoodError(phrase.text)
    name, done, due = found
    phrase.used = True
    for other in context.free("field", "value"):
        other.used |= any(term[1:3] == (name, done) for term in other.terms)
    return Restriction(phrase, name, (Condition(done, phrase.value, {"field": due}),), phrase.negated)


def birth_date(context: Context, name: str) -> str | None:
    fields = context.schema.fields[name]
    return next((field for field, kind in fields.items() if kind in TIMES and is_named(field, "birth")), None)
