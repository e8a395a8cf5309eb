"""Finding the type that a question asks about where it has no noun for it: "who", "what did she buy"."""

from collections.abc import Collection, Sequence

from packhouse.questions.data.context import Context, NotUnderstoodError
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.quantities import is_named
from packhouse.questions.data.restrictions import Restriction
from packhouse.questions.data.schema_words import SchemaWords, Term, relation_name
from packhouse.questions.data.vocabulary import DOERS
from packhouse.questions.data.words import key_of, stems_of_name

_SELECTING = ("which", "per", "each", "哪个", "哪位", "哪些", "每个", "每位")


def name_subjects(context: Context) -> None:
    """Turn "who", "what" and a relation that is used as a noun into nouns for their types."""
    _name_kinds(context)
    for phrase in context.free("relation"):
        is_noun = not phrase.is_verb and not phrase.is_linking
        is_asked = context.beside(phrase, -1).role in ("who", "which", "each", "by", "count", "highest")
        end, given = _end_of(context, phrase.term), {one.term.type for one in context.every("value")}
        if is_noun and is_asked and end and end not in given:
            phrase.term = Term("type", end)
    for phrase in context.free("money") if not context.every("type", "who") else ():
        if (
            phrase.text.lower().endswith(("er", "ers"))
            and phrase.text.lower() != "turnover"
            and (name := _person(context))
        ):
            noun = Phrase(phrase.end, phrase.end, phrase.text, "noun", term=Term("type", name))  # "biggest spender"
            context.phrases.insert(context.phrases.index(phrase) + 1, noun)
    for phrase in context.free("who"):
        after = context.beside(phrase, 1)
        is_relative = context.beside(phrase, -1).kind in ("type", "value") and not context.is_chinese
        people = [one for one in context.every("type") if is_person(context.schema, one.term.type) and not one.is_verb]
        # In "who has the most customers", the customers are counted and are not who is asked for.
        side = 1 if context.is_chinese else -1
        counted = [one for one in people if context.beside(one, side).role in ("most", "least")]
        counted = [one for one in counted if one.is_plural or (context.is_chinese and one.start > phrase.start)]
        people = [one for one in people if one not in counted]
        joints = ("",) if phrase.text.lower() in ("whos", "who's") else ("is", "are")
        asks_who_it_is = context.gap(phrase, after) in joints and after.kind == "value"
        asks_who_it_is = asks_who_it_is and (after.term.name == "id" or is_person(context.schema, after.term.type))
        valued = {one.term.type for one in context.every("value")}
        asks_who_it_is |= any(  # "who is their contact" asks for the field `contact_name`
            one.term.type in valued and "name" in stems_of_name(one.term.name) for one in context.free("field")
        )
        is_said = asks_who_it_is or any(not one.used for one in people)
        if (
            is_relative
            or is_said
            or context.every("step")
            or any(one.value == "rows" for one in context.every("field"))
        ):
            phrase.used = True
        elif name := _person(context, {one.term.type for one in counted}):
            phrase.role, phrase.term = "noun", Term("type", name)
    for phrase in context.free("which", "count"):
        after = context.beside(phrase, 1)
        is_what = phrase.text.lower() in ("what", "what's", "whats", "什么", "哪些")
        is_bare = not after.text or after.kind in ("value", "verb", "relation") or after.is_verb
        verbs = [one for one in context.phrases if one.is_linking and (one.is_verb or one.kind != "type")]
        nouns = [one for one in context.free("type", "field", "money") if one not in verbs]
        if is_what and is_bare and verbs and not nouns and (name := _thing(context)):
            phrase.role, phrase.term = "noun", Term("type", name)
        elif (
            is_what
            and context.gap(phrase, after) in ("do", "does", "did")
            and not context.every("field", "money", "step")
        ):
            # In "what do customers buy most" the customers are not what is asked for.
            thing = _thing(context) if verbs else None
            phrase.role, phrase.term = ("noun", Term("type", thing)) if thing else ("unknown", phrase.term)


def kind_named(context: Context, value: Phrase) -> str:
    """Find the type that a value stands for in "the cheapest antibiotic", be it a value or a category."""
    if value.kind != "value" or value.is_implied:
        raise NotUnderstoodError(value.text or context.text)
    name, schema = value.term.type, context.schema
    if value.term.name not in ("id", *schema.labels(name)):
        return name
    members = [hop.end for hop in schema.catalog.relations[name].values() if hop.many and schema.labels(hop.end)]
    if len(members) != 1 or value.term.score <= 0.6:  # a part of a name is too weak a sign of a category
        raise NotUnderstoodError(value.text)
    return members[0]


def _name_kinds(context: Context) -> None:
    """Add the noun that "which nurse" or "per nurse" leaves out, where "nurse" is a value of a field."""
    for phrase in context.free("comparison") if not context.every("type", "field", "money", "verb") else ():
        if (value := context.beside(phrase, -1)).kind == "value" and not is_person(context.schema, value.term.type):
            _insert_noun(context, value)  # "seafood under 15"
    for phrase in context.free("which", "each"):
        value = context.beside(phrase, 1)
        if value.kind != "value" or context.gap(phrase, value) or phrase.text.lower() not in _SELECTING:
            continue
        after = context.beside(value, 1, ["value"])
        if context.is_chinese or after.kind not in ("type", "field") or after.is_verb or context.gap(value, after):
            if after.kind == "type" and after.term.type == value.term.type:
                continue
            _insert_noun(context, value)


def _insert_noun(context: Context, value: Phrase) -> None:
    noun = Phrase(value.end, value.end, value.text, "noun", term=Term("type", kind_named(context, value)))
    context.phrases.insert(context.phrases.index(value) + 1, noun)


def _end_of(context: Context, term: Term) -> str | None:
    relations = context.schema.catalog.relations[term.type]
    return next((hop.end for step, hop in relations.items() if relation_name(step) == term.name), None)


def is_person(schema: SchemaWords, name: str) -> bool:
    return is_named(name, "person") or any(is_named(field, "personal") for field in schema.fields[name])


def _person(context: Context, excluded: Collection[str] = ()) -> str | None:
    schema, named = context.schema, context.types()
    pinned = {one.term.type for one in context.every("value") if one.term.name == "id"}.union(excluded)
    verbs = [one for one in context.phrases if one.kind != "type" or one.is_verb]
    said = {_end_of(context, term) for one in verbs for term in one.of_kind("relation")}
    doers = [doer for one in context.phrases for doer in DOERS.get(key_of(one.text), ())]
    options = []
    for name in schema.fields:
        if name not in pinned and (is_person(context.schema, name) or (name in said and schema.labels(name))):
            hops = min((schema.distance(other, name) for other in named), default=0)
            is_doer = any(term.kind == "type" and term.type == name for doer in doers for term in schema.terms((doer,)))
            score = 2 * (name in said) + 3 * is_doer - 0.6 * hops + 0.1 * is_named(name, "customer")
            options.append((score, name))
    return context.choose("who", options, 0.2)


def _thing(context: Context) -> str | None:
    """Find what is bought, sold or taken: the nearest type with names that is no person."""
    schema, named = context.schema, context.types()
    pinned = {one.term.type for one in context.every("value")}
    options = [
        (2 * is_named(name, "product") - min((schema.distance(other, name) for other in named), default=0), name)
        for name in schema.fields
        if name not in pinned
        and not is_person(context.schema, name)
        and (schema.labels(name) or "product" in stems_of_name(name))
    ]
    return context.choose("what", options, 0)


def linking_type(context: Context, restrictions: Sequence[Restriction]) -> str | None:
    """Find the type in whose rows all the conditions meet, as an order line joins a customer and a product."""
    schema, options = context.schema, []
    for name in schema.fields:
        routes = [route for one in restrictions if (route := schema.route(name, one.type))]
        if routes and len(routes) == len(restrictions):
            options.append((-sum(route.cost + 3 * route.fans_out for route in routes), name))
    return context.choose("link", options, -1)
