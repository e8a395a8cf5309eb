"""Turning the phrases of a question into the queries that answer it."""

from packhouse.questions.data.aggregates import add_aggregates, add_extremes, add_ranked_shares
from packhouse.questions.data.context import Context
from packhouse.questions.data.draft import AGGREGATES, Draft, Interpretation
from packhouse.questions.data.group_answers import add_ranking, add_threshold
from packhouse.questions.data.hierarchy import mark_steps
from packhouse.questions.data.listings import add_listing
from packhouse.questions.data.rankings import read_ranking
from packhouse.questions.data.senses import choose_senses
from packhouse.questions.data.subjects import name_subjects
from packhouse.questions.data.vocabulary import CREATING_VERBS
from packhouse.questions.data.words import key_of

_HARMLESS = ("which", "by", "verb", "relation", "distinct", "them", "mine", "both", "where", "new", "sum", "breakdown")


def interpret(context: Context) -> Interpretation:
    """Mark each phrase that the queries account for as used."""
    mark_steps(context)
    choose_senses(context)
    name_subjects(context)
    draft = Draft(context)
    _read(draft)
    is_linked = len(context.types()) > 1 or len(draft.touched) > 1 or bool(context.every("value", "field", "money"))
    for phrase in context.free(*_HARMLESS):
        # In "how many doctors left in 2023" the verb is the condition.
        phrase.used = phrase.kind not in ("verb", "relation") or is_linked or key_of(phrase.text) in CREATING_VERBS
    for phrase in context.every("relation") if draft.touched else ():
        # A noun that only a relation's name has is not explained by a query that goes nowhere near that relation.
        is_near = any(term.type in draft.touched for term in phrase.terms)
        phrase.used &= is_near or phrase.is_linking or phrase.is_verb
    for phrase in context.every("new"):
        phrase.used = bool(context.every("window", "period"))
    return draft.found


def _mark_lookup(draft: Draft) -> None:
    """Drop the "how much" of a question about a named entity's own field, which has nothing to add up."""
    context, pinned = draft.context, {one.type for one in draft.restrictions if one.pins}
    fields, cues = context.free("field"), context.free(*AGGREGATES)
    if len(draft.restrictions) != 1 or {one.term.type for one in fields} != pinned or not fields:
        return
    if {one.role for one in cues} != {"how_much"} or context.free("type", "window", "period", "span", "by"):
        return
    rate = context.free("each", "money")  # "how much do we pay her per hour"
    if not rate or (context.free("each") and all(map(context.is_number, fields))):
        for phrase in (*cues, *rate):
            phrase.used = True


def _read(draft: Draft) -> None:
    context = draft.context
    for threshold in draft.thresholds:
        if not add_threshold(draft, threshold):
            return
    if add_extremes(draft) or add_ranked_shares(draft):
        return
    while ranking := read_ranking(context, draft.restrictions):
        if not add_ranking(draft, ranking):
            return
    _mark_lookup(draft)
    keys = draft.keys()
    if keys or context.free(*AGGREGATES, "span"):
        add_aggregates(draft, keys)
    else:
        add_listing(draft)
