"""Finding the other entities and the documents that are made from an entity's source row.

An erasure cannot be undone, so a match must be certain: the same values in the same columns of the same file or table.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage

from packhouse.config.schema import Config
from packhouse.core import ids
from packhouse.core.headers import normalise_header
from packhouse.pipeline.land.nested_sources import name_in_child
from packhouse.release.plan import Plan, TypePlan

Column = tuple[str, str]
"""A source's name and the name of one of its columns."""
KeyedSources = Mapping[str, tuple[str, Sequence[str]]]
"""By the prefix of a type's or a collection's ids: its source and its key columns."""
ReadRows = Callable[[str, Sequence[str]], Iterable[Mapping[str, object]]]
"""A function that reads columns of a source's rows: from history if it has them, and else from the source."""


class SameRow(NamedTuple):
    """The entities and documents that were made from one source row."""

    ids: list[str]
    """Those that are made only from this row."""
    shared: list[str]
    """Those that are made from this row, but also belong to others."""
    unmatched: list[str]
    """Collections that are made from the row's source, in which its document cannot be identified."""


def same_row(config: Config, plan: Plan, identifier: str, read_rows: ReadRows) -> SameRow:
    """Find what else was made from an id's row.

    For a document all of it is `shared`, since only the document is erased.
    """
    keyed = {f"{name}:": (one.source, one.key) for name, one in plan.types.items() if one.source}
    for name, collection in config.documents.items():
        if collection.source in plan.kinds and collection.source and collection.key:
            keyed[f"doc:{name}/"] = collection.source, collection.key
    keys = {
        prefix: [_copied_from(config, plan, (source, column)) for column in key]
        for prefix, (source, key) in keyed.items()
    }
    found = SameRow([], [], [])
    if not (own := next((prefix for prefix in keys if identifier.startswith(prefix)), None)):
        return found
    own_key, own_type = keys.pop(own), plan.types.get(ids.type_of(identifier))
    values = dict(zip(own_key, ids.key_parts(f":{identifier.removeprefix(own)}", len(own_key)), strict=False))
    upstream = [source for source in plan.kinds if keyed[own][0] in plan.made_from(source)]
    upstream += [other for source in upstream for other in plan.origins[source].overlaps]
    related = {made for source in upstream for made in plan.made_from(source)}
    for prefix, columns in keys.items():
        key = [_as_read_by(plan, own_key, column) for column in columns]
        if len(values) == len(own_key) and sorted(key) == sorted(own_key):
            row = {str(place): values[column] for place, column in enumerate(key)}
            (found.ids if own_type else found.shared).append(prefix + _key_of(list(row), row))
        elif own_type and prefix.startswith("doc:") and keyed[prefix][0] in related:
            alone, shared = _documents_by_other_key(config, plan, own_type, identifier, key, read_rows)
            found.ids.extend(prefix + document for document in alone)
            found.shared.extend(prefix + document for document in shared)
            if not (alone or shared):
                found.unmatched.append(prefix.removeprefix("doc:").removesuffix("/"))
    for entity in [identifier, *found.ids] if own_type else []:
        if (shape := plan.types.get(ids.type_of(entity))) and shape.source:
            _add_nested_rows(config, keyed, shape, entity, read_rows, found)
    return found


def _as_read_by(plan: Plan, own_key: list[Column], column: Column) -> Column:
    """Name a column as the source of `own_key` does, if that source reads the same file or table."""
    source, name = column
    sources = (own for own, _ in own_key if source in plan.origins[own].overlaps)
    same = ((own, other) for own in sources for other in plan.kinds[own])
    return next((one for one in same if normalise_header(one[1]) == normalise_header(name)), column)


def _add_nested_rows(
    config: Config, keyed: KeyedSources, parent: TypePlan, entity: str, read_rows: ReadRows, found: SameRow
) -> None:
    """Add what was made from the lists and maps inside the entity's row, such as a person's payment cards."""
    for child, parent_key in _nested_sources(config, parent.source, list(parent.key)):
        for prefix, key in ((prefix, key) for prefix, (source, key) in keyed.items() if source == child):
            parents: dict[str, set[str | None]] = {}
            for row in read_rows(child, list(dict.fromkeys([*parent_key, *key]))):
                if own := _key_of(key, row):
                    parents.setdefault(prefix + own, set()).add(ids.entity_id(parent.name, parent_key, row))
                    if prefix.startswith("doc:") and (name := prefix[4:-1]) in found.unmatched:
                        found.unmatched.remove(name)
            found.ids.extend(own for own, holders in parents.items() if holders == {entity})
            found.shared.extend(own for own, holders in parents.items() if holders > {entity})


def _nested_sources(config: Config, parent: str | None, key: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield the sources that are nested in `parent` at any depth, each with its names for the columns in `key`."""
    for name, source in config.sources.items():
        if parent and source.parent == parent:
            yield name, (copied := [name_in_child(parent, column) for column in key])
            yield from _nested_sources(config, name, copied)


def _documents_by_other_key(
    config: Config, plan: Plan, own: TypePlan, entity: str, key: list[Column], read_rows: ReadRows
) -> tuple[list[str], list[str]]:
    """For collections with another key, such as a slug, return the documents of only this row, and the shared ones."""
    assert own.source
    offered = {_copied_from(config, plan, (own.source, column)): column for column in plan.kinds[own.source]}
    if not offered.keys() >= set(key):
        return [], []
    columns = [offered[column] for column in key]
    owners: dict[str, set[str | None]] = {}
    for row in read_rows(own.source, list(dict.fromkeys([*own.key, *columns]))):
        if document := _key_of(columns, row):
            owners.setdefault(document, set()).add(ids.entity_id(own.name, own.key, row))
    documents = [document for document, entities in owners.items() if entity in entities]
    # In history, several keys are versions of one row. In the source they are several rows, such as a buyer's orders.
    is_one_row = len(documents) == 1 or own.columns.keys() >= set(columns)
    alone = [document for document in documents if is_one_row and owners[document] == {entity}]
    return alone, [document for document in documents if document not in alone]


def _key_of(columns: Sequence[str], row: Mapping[str, object]) -> str:
    return (ids.entity_id("", columns, row) or "").removeprefix(":")


def _copied_from(config: Config, plan: Plan, column: Column) -> Column:
    """Follow a column back through sql sources for as long as they pass it on unchanged."""
    source, name = column
    if not (source in config.sources and (sql := config.sources[source].sql)):
        return column
    inputs = {other.lower(): other for other in plan.origins[source].inputs}
    schema = {other: dict.fromkeys(plan.kinds[other], "text") for other in inputs.values()}
    try:
        steps = list(lineage(exp.column(name.lower(), quoted=True), sql, schema, dialect="duckdb").walk())
    except SqlglotError:  # the column then matches no other, and the collection is reported as unmatched
        return column
    *path, last = steps
    is_copy = all(len(step.downstream) == 1 and isinstance(step.expression.unalias(), exp.Column) for step in path)
    if not (is_copy and isinstance(last.expression, exp.Table) and (table := inputs.get(last.expression.name.lower()))):
        return column
    read = exp.to_column(last.name, dialect="duckdb").name.lower()
    original = next((other for other in plan.kinds[table] if other.lower() == read), None)
    return _copied_from(config, plan, (table, original)) if original else column
