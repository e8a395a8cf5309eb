"""Finds what identifies a row, and which other records hold that too, before an erasure deletes it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain

from packhouse.core import ids, name_matching
from packhouse.core.decimal_json import Record, decode_record, encode
from packhouse.pipeline.erasure.contacts import Contact, ContactSearch, contacts_in
from packhouse.pipeline.model.warehouse import Connection
from packhouse.reader.journal.journal import Journal
from packhouse.reader.live.history_types import Edge, LiveChange, decode_change, stamp
from packhouse.reader.live.row_mapping import edge_of
from packhouse.release.plan import Plan

_TEXTS = """
    select id, record from entity_versions
    union all select document_id, concat_ws(chr(10), title, text, record) from document_versions
    union all select entity_id, concat_ws(chr(10), activity, record) from event_versions where record != '{}'
    union all select start_id, record from edge_versions where record != '{}'
"""
_LINKED = """
    select end_id from edge_versions where start_id in $1 union select start_id from edge_versions where end_id in $1
"""
_BATCH = 10_000


class RelatedData:
    """The names, contact details and links of the ids that are about to be erased, from history and the journal."""

    def __init__(self, history: Connection, journal: Journal, plan: Plan, erased: Collection[str]) -> None:
        self._history, self._plan, self._erased = history, plan, sorted(erased)
        stored = self._column("select change from live_events")
        stored += [body for (body,) in journal.query("select body from entries where kind = 'change'")]
        stored += [body for (body,) in journal.query("select change from queue")]
        self._changes: list[LiveChange] = [decode_change(body) for body in dict.fromkeys(stored)]
        versions = history.execute("select id, record from entity_versions where id in ?", [self._erased]).fetchall()
        self._records: list[tuple[str, Record]] = [(entity, decode_record(record)) for entity, record in versions]
        self._records += [(change.entity, change.set or {}) for change in self._changes if change.entity in erased]
        titles = "select distinct document_id, title from document_versions where document_id in ?"
        self._titles: list[tuple[str, str]] = history.execute(titles, [self._erased]).fetchall()
        self.found = {identifier for identifier, _ in (*self._records, *self._titles)}
        """Those of the ids that anything is stored about."""
        self._contacts = {
            (ids.type_of(entity), contact) for entity, record in self._records for contact in _contacts(record)
        }
        self.contacts = ContactSearch({contact.value for _, contact in self._contacts})

    def _column(self, query: str, *values: object) -> list[str]:
        return [row[0] for row in self._history.execute(query, values).fetchall()]

    def _rows(self, query: str, *values: object) -> Iterator[tuple[str, str]]:
        rows = self._history.execute(query, values)
        while batch := rows.fetchmany(_BATCH):
            yield from batch

    def personal_search(self) -> Callable[[str], bool] | None:
        """Return a function that tests a text for the erased person's contact details or full name.

        It ignores a value that another entity of the type also has today, such as a switchboard number or a shared
        name.
        """
        contacts, people = set(self._contacts), {kind for kind, _ in self._contacts}
        if not contacts:
            return None
        own = (self._full_names(entity, record) for entity, record in self._records if ids.type_of(entity) in people)
        full_names = set[str]().union(*own)
        current = "select id, record from entity_versions where valid_to is null and type in ? and id not in ?"
        for entity, text in self._rows(current, sorted(people), self._erased):
            record = decode_record(text)
            full_names -= self._full_names(entity, record) if full_names else set()
            if self.contacts.found_in(text):
                contacts -= {(ids.type_of(entity), contact) for contact in _contacts(record)}
        search = ContactSearch({contact.value for _, contact in contacts})
        return lambda text: search.found_in(text) or _holds_name(text, full_names)

    def _full_names(self, entity: str, record: Record) -> set[str]:
        """Return the row's names that have two or more words and no digit, so not `Ann` or `Customer 7`."""
        own = plan.names_of(entity, record) if (plan := self._plan.types.get(ids.type_of(entity))) else []
        return {name for name in own if len(name.split()) > 1 and not any(map(str.isdigit, name))}

    def linked_ids(self) -> set[str]:
        """Return the ids that have or had an edge to an erased id."""
        live: Iterator[Sequence[str]] = (change.entities for change in self._changes)
        live = chain(live, ((edge.start, edge.end) for edge in self._edges_set_live()))
        linked = {entity for entities in live if not set(entities).isdisjoint(self._erased) for entity in entities}
        return linked.union(self._column(_LINKED, self._erased)).difference(self._erased)

    def _edges_set_live(self) -> Iterator[Edge]:
        """Yield the edges that live events made by setting a column, such as `customer_id`. No snapshot has them."""
        updates: dict[str, list[Record]] = defaultdict(list)
        for change in sorted(self._changes, key=stamp):
            if change.set and self._plan.own_relations.get(ids.type_of(change.entity)):
                updates[change.entity].append(change.set)
        if not updates:
            return
        # An event may set only part of a key with several columns. The rest is in the row, or in an earlier event.
        rows: list[tuple[str, Record]] = [(entity, {}) for entity in updates]
        stored = self._rows("select id, record from entity_versions where id in (select unnest(?))", list(updates))
        for entity, row in chain(rows, ((entity, decode_record(text)) for entity, text in stored)):
            plan = self._plan.types[ids.type_of(entity)]
            row.update(zip(plan.key, ids.key_parts(entity, len(plan.key)), strict=False))
            for fields in updates[entity]:
                row.update(fields)
                yield from filter(None, (edge_of(relation, row) for relation in self._plan.own_relations[plan.name]))

    def other_texts(self) -> tuple[set[str], set[str]]:
        """Return two sets of other entities and documents: those that hold one of the names, and
        one of the contacts.
        """
        wanted, naming, holding = self._names(), set(), set()
        if not (wanted or self.contacts):
            return set(), set()
        live = ((change.entity, encode(change).decode()) for change in self._changes)
        for texts in (self._rows(_TEXTS), live):
            for identifier, text in texts:
                if _holds_name(text, wanted):
                    naming.add(identifier)
                if self.contacts.found_in(text) or self.contacts.found_in(identifier):
                    holding.add(identifier)
        return naming.difference(self._erased), holding.difference(self._erased)

    def _names(self) -> set[str]:
        """Return the names to search for. One that could occur by chance, such as `7`, counts only after its type."""
        wanted = set()
        for entity, record in [*self._records, *((identifier, {}) for identifier in self._erased)]:
            if plan := self._plan.types.get(ids.type_of(entity)):
                own = plan.names_of(entity, record)
                wanted |= {
                    name if name_matching.is_distinctive(name) else name_matching.normalise_name(plan.name) + name
                    for name in own
                }
        # The title of a document that is made from a row, such as "Profile", says nothing about the entity.
        return wanted or {
            name
            for _, title in self._titles
            if name_matching.is_distinctive(name := name_matching.normalise_name(title))
        }


def _contacts(record: Record) -> set[Contact]:
    return {contact for column, value in record.items() for contact in contacts_in(column, value)}


def _holds_name(text: str, wanted: Collection[str]) -> bool:
    words = (
        name_matching.padded_tokens(text.replace("\\n", " ")) if wanted else ""
    )  # a line break in JSON would join two words
    return any(f" {name}" in words for name in wanted)
