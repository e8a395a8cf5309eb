"""Erases an entity or a document: at once from every answer, and then from every file in `.packhouse`."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from packhouse.config import Workspace
from packhouse.core import ids
from packhouse.core.access_rules import HIDDEN
from packhouse.core.decimal_json import Record, decode_record
from packhouse.errors import ConfigError, PackhouseError, suggest
from packhouse.integrations import sync
from packhouse.pipeline import publish
from packhouse.pipeline.erasure import key_spellings, result
from packhouse.pipeline.erasure.contacts import ContactSearch
from packhouse.pipeline.erasure.related_data import RelatedData
from packhouse.pipeline.erasure.result import ErasureResult
from packhouse.pipeline.erasure.same_row import same_row
from packhouse.pipeline.model import warehouse as house
from packhouse.pipeline.operations.undo import candidate_from_history, republish
from packhouse.pipeline.runner.inputs import delete_landed_inputs, read_inputs
from packhouse.pipeline.upkeep.agent_state import add_subject, erase_later_notes, erase_own_records, find_records
from packhouse.reader.journal.journal import Journal
from packhouse.release import manifest as stored
from packhouse.release.plan import Plan

log = logging.getLogger(__name__)


def erase(workspace: Workspace, identifier: str) -> ErasureResult:
    """Erase an id and what was made from its row, publish a clean release, and delete all older copies."""
    state, journal = workspace.state, Journal(workspace.state)
    pointer, keyed_hash = stored.require_pointer(state), journal.keyed_hash(identifier)
    plan = stored.read_manifest(state, pointer.newest).plan
    # A build that finds the erasure deletes the row, so all that needs its values is done before it is recorded.
    with house.open_history(state.history / pointer.history) as history:
        identifiers = _with_former_ids(history, plan, identifier)
        row = same_row(workspace.config, plan, identifier, partial(_rows, workspace, history, plan))
        identifiers = [form for name in (*identifiers, *row.ids) for form in key_spellings.spellings_of(name)]
        survey = RelatedData(history, journal, plan, identifiers)
        is_personal, (naming, holding) = survey.personal_search(), survey.other_texts()
        linked = survey.linked_ids().union(row.shared)
    own, listed = key_spellings.spellings_of(identifier), partial(_listed, survey.contacts)
    erased = ErasureResult(
        identifier,
        found=not survey.found.isdisjoint(own),
        same_row=listed(survey.found.difference(own)),
        dependents=listed(linked),
        mentions=listed(naming - linked),
        contacts=listed(holding),
        unmatched=row.unmatched,
    )
    keyed_hashes = [journal.keyed_hash(name) for name in identifiers]
    written = find_records(journal, is_personal) if is_personal else []
    with journal.writing():  # before waiting for the build lock, so that readers stop serving it now
        journal.append("erasure", [(one, "") for one in keyed_hashes])
        erase_later_notes(journal, keyed_hashes)
        erase_own_records(journal, keyed_hashes)
        add_subject(journal, written, keyed_hash)
        erased = result.save(journal, keyed_hash, erased)
    with sync.sync_after_erasure(workspace.config, state), publish.publishing_lock(state):
        pointer = stored.require_pointer(state)
        with candidate_from_history(workspace, pointer, pointer.restore_to) as candidate:
            candidate.progress.erased = True  # also where an earlier try was stopped after its release went live
            candidate.compile()
            if is_personal:  # agents went on writing meanwhile
                add_subject(journal, find_records(journal, is_personal), keyed_hash)
            republish(candidate)
    result.discard(journal, keyed_hash)
    return erased


def _with_former_ids(history: house.Connection, plan: Plan, identifier: str) -> list[str]:
    """Return the id, and the ids that its row had under types that have since been renamed or removed."""
    name, _, key = identifier.partition(":")
    types = dict(history.sql("select type, list(distinct source) from entity_versions group by type").fetchall())
    if not key or name not in {*plan.types, *types, "doc"}:
        raise ConfigError(f"An id is Type:key or doc:collection/id. {suggest(name, [*plan.types, 'doc'])}")
    former = [other for other in types.keys() - plan.types.keys() if set(types[other]) & set(types.get(name, ()))]
    return [identifier, *(f"{other}:{key}" for other in former)]


def _rows(
    workspace: Workspace, history: house.Connection, plan: Plan, source: str, columns: Sequence[str]
) -> Iterator[Record]:
    """Yield every version of the source's rows if a type's history has the columns, or else its current rows."""
    holding = (name for name, one in plan.types.items() if one.source == source and one.columns.keys() >= set(columns))
    if kind := next(holding, None):
        versions = "select distinct record from entity_versions where type = ?"
        yield from (decode_record(record) for (record,) in history.execute(versions, [kind]).fetchall())
        return
    with publish.publishing_lock(workspace.state):
        try:
            table = pq.read_table(read_inputs(workspace, reuse_tables=True).landed[source].file, columns=list(columns))
        except PackhouseError as error:  # the erasure must not wait for a source. The collection is reported instead
            log.warning(
                "The sources cannot be read (%s), so what else was made from the row was not found.",
                type(error).__name__,
            )
            return
        finally:
            delete_landed_inputs(workspace)
    for batch in table.cast(pa.schema([(name, pa.large_string()) for name in columns])).to_batches(10_000):
        yield from batch.to_pylist()


def _listed(contacts: ContactSearch, identifiers: set[str]) -> list[str]:
    """Sort ids for display, hiding any key that is itself a contact detail, such as an email address."""

    def hidden(name: str) -> str:
        return (name.partition("/")[0] + "/" if name.startswith("doc:") else ids.type_of(name) + ":") + HIDDEN

    return sorted({hidden(name) if contacts.found_in(name) else name for name in identifiers})
