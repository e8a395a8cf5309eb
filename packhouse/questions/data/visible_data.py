"""Opening one caller's view of the schema's words, the rows and their values."""

from collections.abc import Collection
from typing import NamedTuple
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from packhouse.questions.data.field_values import ValueIndex, VisibleValues
from packhouse.questions.data.schema_words import SchemaWords
from packhouse.reader.graph_view import GraphView
from packhouse.reader.query.catalog import catalog_of
from packhouse.reader.query.snapshot import QuerySnapshot
from packhouse.reader.query.table_store import store_of
from packhouse.release.graph import StoredGraph

_shared: WeakKeyDictionary[StoredGraph, tuple[ValueIndex, LRUCache[frozenset[str], SchemaWords]]] = WeakKeyDictionary()


class VisibleData(NamedTuple):
    schema: SchemaWords
    snapshot: QuerySnapshot
    values: VisibleValues


def words_and_rows(view: GraphView, synonyms: Collection[Collection[str]]) -> VisibleData:
    """Take a snapshot of all that the caller may query."""
    catalog, tables = catalog_of(view), store_of(view.graph).tables
    if view.graph not in _shared:
        _shared[view.graph] = ValueIndex(tables), LRUCache(256)
    index, schemas = _shared[view.graph]
    if view.labels not in schemas:
        schemas[view.labels] = SchemaWords(view.graph.plan, catalog, tables, synonyms)
    hops = [hop for relations in catalog.relations.values() for hop in relations.values()]
    schema, snapshot = schemas[view.labels], QuerySnapshot(view, set(catalog.fields), hops)
    return VisibleData(schema, snapshot, VisibleValues(snapshot, schema, index))
