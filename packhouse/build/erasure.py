"""Erasing an entity or a document: from every answer at once, and then from every byte of the state folder."""

import msgspec

from packhouse import ids, names, publish, services
from packhouse.agent.upkeep import erase_later_notes
from packhouse.build.undo import remodelled, republish
from packhouse.errors import ConfigError, suggest
from packhouse.exact import decode_record
from packhouse.live.journal import Journal
from packhouse.model import warehouse as house
from packhouse.release import manifest as stored
from packhouse.release.plan import Plan
from packhouse.workspace import Workspace


class Erased(msgspec.Struct):
    id: str
    found: bool
    """Whether history held it. An id that it did not hold is still barred from arriving."""
    dependents: list[str]
    """The entities that had an edge to it. Their rows remain, and may hold its key."""
    mentions: list[str]
    """The other entities and documents whose text, now or in history, names it."""


def erase(workspace: Workspace, identifier: str) -> Erased:
    state = workspace.state
    pointer = stored.required(state)
    plan = stored.manifest_of(state, pointer.newest).plan
    with house.history(state.history / pointer.history) as history:
        identifiers = _same_row(history, plan, identifier)
    journal = Journal(state)
    seals = [journal.seal(name) for name in identifiers]
    with journal.writing():  # before waiting for a turn, so that readers stop serving it now
        journal.append("erasure", [(seal, "") for seal in seals])
    erase_later_notes(journal, seals)
    with services.erasing(workspace.config, state), publish.turn(state):
        pointer = stored.required(state)
        with house.history(state.history / pointer.history) as history:
            erased = _what_remains(history, plan, identifier)
        with remodelled(workspace, pointer, pointer.restore_to) as candidate:
            candidate.progress.erased = True  # also where an earlier try was stopped after its release went live
            republish(candidate)
    return erased


def _same_row(history: house.Connection, plan: Plan, identifier: str) -> list[str]:
    """The id, and the ids that its row had under types which have since been renamed or removed."""
    name, _, key = identifier.partition(":")
    types = dict(history.sql("select type, list(distinct source) from entity_versions group by type").fetchall())
    if not key or name not in {*plan.types, *types, "doc"}:
        raise ConfigError(f"An id is Type:key or doc:collection/id. {suggest(name, [*plan.types, 'doc'])}")
    former = [other for other in types.keys() - plan.types.keys() if set(types[other]) & set(types.get(name, ()))]
    return [identifier, *(f"{other}:{key}" for other in former)]


def _what_remains(history: house.Connection, plan: Plan, identifier: str) -> Erased:
    def column(query: str, *values: object) -> list[str]:
        return [row[0] for row in history.execute(query, values).fetchall()]

    if type_plan := plan.types.get(ids.type_of(identifier)):
        records = column("select record from entity_versions where id = ?", identifier)
        own = {name for record in records or ["{}"] for name in names.of(type_plan, identifier, decode_record(record))}
        wanted = {name if names.is_distinctive(name) else names.normal(type_plan.name) + name for name in own}
    else:
        records = column(
            "select title from document_versions where document_id = $1 "
            "union all select '' from entity_versions where id = $1",
            identifier,
        )
        wanted = {name for title in records if names.is_distinctive(name := names.normal(title))}
    dependents = column(
        "select distinct if(start_id = $1, end_id, start_id) from edge_versions "
        "where $1 in (start_id, end_id) order by 1",
        identifier,
    )
    texts = history.execute(
        "select id, record from entity_versions where id != $1 "
        "union all select document_id, text from document_versions where document_id != $1",
        [identifier],
    )
    mentions = set()
    while wanted and (batch := texts.fetchmany(10_000)):
        for name, text in batch:
            words = names.spaced(text)
            if any(f" {own_name}" in words for own_name in wanted):
                mentions.add(name)
    return Erased(identifier, bool(records), dependents, sorted(mentions.difference(dependents)))
