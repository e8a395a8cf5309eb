"""Holds back a column that a source has gained, until `packhouse approve` accepts it.

Until then it is used only where the mapping names it. `select *`, and a type with no `fields`, leave it out.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from packhouse.config import Workspace
from packhouse.config.schema import Config
from packhouse.core.files import digest
from packhouse.core.headers import normalise_header
from packhouse.pipeline.land.landed_source import LandedSource
from packhouse.pipeline.land.nested_sources import split_columns
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer

if TYPE_CHECKING:
    from packhouse.pipeline.land.column_mentions import ColumnMentions

COLUMN = "column:"
"""The prefix of `source.column` in the name of a pending change."""


def pending_change_name(source: str, column: str) -> str:
    """Return the name of a new column's pending change: `column:SOURCE.NAME`."""
    return f"{COLUMN}{source}.{column}"


def fingerprint(source: LandedSource, column: str) -> str:
    """Return a fingerprint of the column. An approval is valid only while this stays the same."""
    return digest(source.name, *sorted(_names(column, source.columns[column])))


def shown_columns(config: Config, type_name: str, source: LandedSource) -> list[str]:
    """Return the columns that a type with no `fields` shows."""
    named = {use.column for use in config.uses(source.name) if use.where.startswith(f"entities.{type_name}.")}
    split = split_columns(config, source.name)  # their values are shown as rows of their own, under their own rules
    shown = (column for column in source.columns if normalise_header(column) not in split)
    return [column for column in shown if column not in source.held or column in named]


def columns_to_approve(
    config: Config, landed: Mapping[str, LandedSource]
) -> Iterator[tuple[LandedSource, str, list[str]]]:
    """Yield each source and held column that approval would make visible, with the places where it would appear."""

    def places(source: str, column: str) -> Iterator[str]:
        for name, entity in config.entities.items():
            takes_all = entity.source == source and entity.fields is None
            takes_all &= normalise_header(column) not in split_columns(config, source)
            if takes_all and normalise_header(column) not in map(
                normalise_header, shown_columns(config, name, landed[source])
            ):
                yield name
        for query in (one.name for one in landed.values() if source in one.inputs and config.sources[one.name].sql):
            mentions = _mentions(config.sources[query].sql)
            if normalise_header(column) in mentions.excluded:
                continue
            if mentions.takes_whole_rows:
                yield f"the source {query}"
            elif mentions.has_star:
                yield from places(query, column)

    def naming(source: LandedSource, column: str) -> Iterator[str]:
        """Where a column that is named goes without its new members."""
        if normalise_header(column) in source.accepted:
            uses = (use for use in config.uses(source.name) if normalise_header(use.column) == normalise_header(column))
            yield from (use.where.split(".")[1] for use in uses if use.where.startswith("entities."))
            for query in (one for one in landed.values() if source.name in one.inputs):
                if any((source.name, column) in origins for origins in query.lineage.values()):
                    yield f"the source {query.name}"

    for source in (one for one in landed.values() if not config.sources[one.name].sql):
        for column in source.held:
            if found := list(dict.fromkeys([*places(source.name, column), *naming(source, column)])):
                yield source, column, found


class NewColumns:
    """Decides which columns of each source are new and must be held back. `inputs` lists what each source reads."""

    def __init__(self, workspace: Workspace, inputs: Mapping[str, list[str]]) -> None:
        self._config, self._state, self._inputs = workspace.config, workspace.state, inputs
        self._pointer = stored.read_pointer(workspace.state)
        self._marked: dict[str, LandedSource] = {}

    def inputs_without_held(self, query: str, landed: Mapping[str, LandedSource]) -> list[LandedSource]:
        """Return a source's inputs without their held columns, except those that it or something built on it names."""
        inputs = [self._mark(name, landed) for name in self._inputs[query]]
        if self._config.sources[query].nested or not any(one.held for one in inputs):
            return inputs
        # A name that an accepted column has already goes on meaning that one.
        known = {normalise_header(column) for one in inputs for column in one.columns if column not in one.held}
        wanted, qualified = self._wanted(query) - known, _mentions(self._config.sources[query].sql).qualified

        def is_shown(source: LandedSource, column: str) -> bool:
            return (
                column not in source.held
                or normalise_header(column) in wanted
                or (source.name.lower(), normalise_header(column)) in qualified
            )

        return [
            replace(one, columns={c: kind for c, kind in one.columns.items() if is_shown(one, c)}) for one in inputs
        ]

    def mark_held_columns(self, landed: Mapping[str, LandedSource]) -> dict[str, LandedSource]:
        """Return every source with `held` and `accepted` filled in, and with warnings about changes to its columns."""
        found = {name: self._mark(name, landed) for name in landed}
        for source, column, places in list(columns_to_approve(self._config, found)):
            is_known = normalise_header(column) in source.accepted
            warning = (
                f"Source {source.name!r}: the column {column!r} {'has a new member' if is_known else 'is new'}, and is "
                f"held back from {', '.join(places)}. Accept it with `packhouse approve`, name it under `restricted`, "
                "or list the `fields` that agents may get."
            )
            found[source.name] = replace(source, warnings=[*found[source.name].warnings, warning])
        return found

    def _wanted(self, source: str) -> set[str]:
        """Return the column names that a query may be requesting from its inputs."""
        settings = self._config.sources[source]
        if settings.nested:
            return set(map(normalise_header, [settings.nested_column, *settings.keep]))
        mentions = _mentions(settings.sql)
        if not (mentions.has_star or mentions.takes_whole_rows):
            return mentions.unqualified
        later = {normalise_header(use.column) for use in self._config.uses(source)}
        for query in (name for name, inputs in self._inputs.items() if source in inputs):
            sql = self._config.sources[query].sql
            qualified = _mentions(sql).qualified if sql else set()
            later |= self._wanted(query) | {column for table, column in qualified if table == source.lower()}
        return mentions.unqualified | (later - mentions.aliases)

    def _mark(self, name: str, landed: Mapping[str, LandedSource]) -> LandedSource:
        if name not in self._marked:
            source, settings = landed[name], self._config.sources[name]
            if settings.sql:
                passed = {
                    normalise_header(c)
                    for one in self.inputs_without_held(name, landed)
                    for c in one.held
                    if c in one.columns
                }
                passed -= _mentions(settings.sql).selected if passed else set()
                source = replace(
                    source, held=[column for column in source.columns if normalise_header(column) in passed]
                )
            elif not (settings.journal or settings.neo4j):  # their columns are Packhouse's own, or the mapping's
                held_above = self._mark(settings.parent, landed).held if settings.parent else []
                copies = [copy for column, copy in source.kept.items() if column not in held_above]
                source = self._compare(source, copies)
            self._marked[name] = source
        return self._marked[name]

    def _compare(self, source: LandedSource, copies: list[str]) -> LandedSource:
        """Hold back the source's new columns. `copies` are those that it takes from its parent's accepted ones."""
        pointer, settings = self._pointer, self._config.sources[source.name]
        last = pointer.arrivals.get(source.name) if pointer else None
        types = last.columns if last else {}
        accepted = {*self._accepted_before(source), *map(normalise_header, copies)}
        accepted |= set(map(normalise_header, settings.prometheus.queries if settings.prometheus else ()))
        # A rule has to follow its rows through every query, so a column that fills one needs no approval.
        accepted |= {
            normalise_header(use.column) for use in self._config.uses(source.name) if use.where.endswith(".access")
        }
        held, seen = [], set(map(normalise_header, types))
        for column, kind in source.columns.items():
            asked = pointer.waiting.get(pending_change_name(source.name, column)) if pointer else None
            is_approved = asked and asked.approved_at and asked.digest == fingerprint(source, column)
            if is_approved or (normalise_header(column) in accepted and normalise_header(column) not in seen):
                accepted |= _names(column, kind)
            elif not accepted >= _names(column, kind):
                held.append(column)
        warnings = [*source.warnings, *_changes(source, types, held)]
        source = replace(source, held=held, accepted=sorted(accepted), warnings=warnings)
        split = split_columns(self._config, source.name)  # their members are held back as columns of the child
        if grown := [column for column in held if normalise_header(column) in accepted.difference(split)]:
            from packhouse.pipeline.land.new_members import without_new_members  # it loads DuckDB

            return without_new_members(source, grown)
        return source

    def _accepted_before(self, source: LandedSource) -> Iterable[str]:
        pointer, present = self._pointer, [*source.columns, *source.unused]
        if pointer is None:
            return map(normalise_header, present)
        if (last := pointer.arrivals.get(source.name)) is None:
            # A new source's columns are accepted with it, but giving a source another name accepts nothing.
            held = _held_in_removed_sources(self._config, pointer)
            return (normalise_header(column) for column in present if normalise_header(column) not in held)
        if last.accepted is None:  # 0.2.0 served every column that its last build saw
            return map(
                normalise_header, stored.read_manifest(self._state, pointer.newest).plan.kinds.get(source.name, present)
            )
        return last.accepted or map(normalise_header, present)


def accepted_from_now(config: Config, source: LandedSource) -> list[str]:
    """Return the columns to record as accepted.

    An empty file has only the mapping's columns, so its own may come later.
    """
    named = {normalise_header(use.column) for use in config.uses(source.name)}
    return source.accepted if source.rows or not named.issuperset(source.accepted) else []


def _held_in_removed_sources(config: Config, pointer: Pointer) -> set[str]:
    removed = (last for name, last in pointer.arrivals.items() if name not in config.sources and last.accepted)
    return {
        normalise_header(column)
        for last in removed
        for column in last.columns
        if normalise_header(column) not in (last.accepted or ())
    }


def _changes(source: LandedSource, before: Mapping[str, str], held: list[str]) -> Iterator[str]:
    """Yield a warning for each column that has gone, been renamed or changed type since the last build."""
    if not source.rows:
        return
    now, known = (
        {normalise_header(column): kind for column, kind in source.columns.items()},
        set(map(normalise_header, before)),
    )
    new = [column for column in held if normalise_header(column) not in known]
    for column, kind in before.items():
        at = f"Source {source.name!r}: the column {column!r}"
        if normalise_header(column) in now:
            if _family(kind) != _family(now[normalise_header(column)]):
                new_kind = now[normalise_header(column)]
                yield f"{at} was {_family(kind)} and is now {_family(new_kind)}. `types` can fix its type."
            elif gained := _names(column, now[normalise_header(column)]) - _names(column, kind):
                yield f"{at} has gained {', '.join(sorted(gained))}."
        elif normalise_header(column) not in map(normalise_header, source.unused):
            alike = [repr(other) for other in new if _family(source.columns[other]) == _family(kind)]
            yield f"{at} is gone" + (f", and may have been renamed to {' or '.join(alike)}." if alike else ".")


def _family(sql_type: str) -> str:
    """Return a type's family, so that a decimal that gains a digit does not count as a change of type."""
    return "LIST" if sql_type.endswith("]") else sql_type.partition("(")[0]


def _names(column: str, sql_type: str) -> set[str]:
    """Return the column's name and, if it is nested, its members' names, such as `address.street`."""
    if "STRUCT(" not in sql_type:
        return {normalise_header(column)}
    import duckdb

    def below(path: str, kind: Any) -> Iterator[str]:
        yield path
        for name, child in kind.children if kind.id in ("struct", "list", "array", "map") else ():
            if not isinstance(child, int):  # an array's size
                yield from below(f"{path}.{normalise_header(name)}" if kind.id == "struct" else path, child)

    return set(below(normalise_header(column), duckdb.sqltype(sql_type)))


@cache
def _mentions(sql: str) -> "ColumnMentions":
    from packhouse.pipeline.land.column_mentions import ColumnMentions  # the SQL parser is slow to load

    return ColumnMentions(sql)
