"""Picks example arguments from what a caller can see, so that a model need not guess how ids and paths look."""

import re
from functools import cache

import msgspec

from packhouse.core.query_schemas import Measure, Query, TypeSchema
from packhouse.decisions.deciding import rulebook_of
from packhouse.reader import Caller
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.query.engine import run
from packhouse.serving.caller_schema import schema_for_caller
from packhouse.serving.query_answer import prepare

_CANDIDATE_IDS = 20
# A model reads a tool's description as instructions, so an id that could hold a sentence is never put there.
_is_plain_id = re.compile(r"\w+:(?:[0-9A-Fa-f|-]{1,40}|[0-9A-Za-z_.|-]{1,16}|\w{1,4})").fullmatch


class Examples(msgspec.Struct):
    """Arguments that work for one caller. Each is None where the caller has nothing that fits."""

    entity: str | None = None
    query: Query | None = None
    decision: str | None = None
    decision_entity: str | None = None
    impact_entity: str | None = None


def examples_for_caller(release: OpenRelease, caller: Caller) -> Examples:
    """Pick the examples from the caller's schema and with the caller's queries, so they show nothing hidden."""

    @cache
    def first_id(type_name: str) -> str | None:
        query = Query(type_name, select=["id"], order_by=["id"], limit=_CANDIDATE_IDS)
        snapshot, plan, _ = prepare(release, caller, query)
        return next((row["id"] for row in run(snapshot, plan).rows if _is_plain_id(row["id"])), None)

    schema, found = schema_for_caller(release, caller), Examples()
    most_linked = sorted(schema.types, key=lambda one: -len(one.relations))
    if central := next((one for one in most_linked if first_id(one.name)), None):
        found.entity, found.query = first_id(central.name), _counting_query(central)
    for decision in sorted(schema.decisions, key=lambda one: len(one.inputs)):
        if decision.entity is None or first_id(decision.entity):
            found.decision, found.decision_entity = decision.name, decision.entity and first_id(decision.entity)
            break
    if impact := rulebook_of(release).impact:
        linked = (one for one in most_linked if any(hop.name in impact.relations for hop in one.relations))
        found.impact_entity = next(filter(None, (first_id(one.name) for one in linked)), None)
    return found


def _counting_query(entity_type: TypeSchema) -> Query:
    """Count a type's entities by one of their neighbours, or all together if they have none."""
    group_by = [f"{hop.name}.id" for hop in entity_type.relations if not hop.many][:1]
    return Query(entity_type.name, group_by=group_by, measures=[Measure("n", "count")], order_by=["-n"], limit=5)
