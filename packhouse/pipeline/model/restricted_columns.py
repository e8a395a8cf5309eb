"""Apply a restricted column's rule to whatever is built from that column, also through `sql` sources."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from msgspec.structs import replace

from packhouse.config.schema import Config
from packhouse.core.access_rules import RuleTemplate, RuleTemplates
from packhouse.core.headers import normalise_header
from packhouse.core.templates import placeholders
from packhouse.errors import ConfigError, suggest
from packhouse.pipeline.land import LandedSource

log = logging.getLogger(__name__)
_UNFILLABLE = "row:{\0}"  # no column has this name, and a label with an empty column matches nobody
_ByColumn = dict[str, RuleTemplates]
"""Rules, by the `source.column` that each was stated for."""


def without_row(guard: RuleTemplates) -> RuleTemplates:
    """Adapt rules for use without their row: each `{column}` label then matches nobody."""

    def fixed(labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(_UNFILLABLE if placeholders(label) else label for label in labels)

    return tuple(RuleTemplate(fixed(rule.any), fixed(rule.all)) for rule in guard)


def passed_on(
    config: Config,
    landed: Mapping[str, LandedSource],
    source: str,
    query: str,
    *,
    unmixed: bool = False,
    joined: bool = False,
) -> dict[str, str]:
    """Map each column of `source` that the sql or nested source `query` passes on unchanged to its name there."""
    if config.sources[query].nested:
        return dict(landed[query].kept)

    from packhouse.pipeline.land import copied_columns  # the SQL parser is slow to load

    result = landed[query]
    read = {*chain(*result.lineage.values()), *result.chosen_by, *result.arranged_by}
    # The query ran without the held columns that it did not ask for.
    inputs = [
        replace(one, columns={c: kind for c, kind in one.columns.items() if c not in one.held or (one.name, c) in read})
        for one in (landed[name] for name in result.inputs)
    ]
    sql = config.sources[query].sql or ""
    return copied_columns.copied_columns(sql, result, inputs, landed[source], unmixed=unmixed, joined=joined)


def same_table(landed: Mapping[str, LandedSource], source: str) -> dict[str, dict[str, str]]:
    """Find the other sources that read the same file or table, each with its names for the columns of `source`."""
    found = {}
    for other in landed[source].overlaps:
        theirs = {normalise_header(column): column for column in landed[other].columns}
        found[other] = {
            column: theirs[normalise_header(column)]
            for column in landed[source].columns
            if normalise_header(column) in theirs
        }
    return found


def _require_same_header(config: Config, source: str, column: str, other: str) -> None:
    """Refuse a second source that gives a restricted column another name, under which no rule would find it."""
    ours, theirs = config.sources[source], config.sources[other]
    is_other_table = ours.header_line and theirs.header_line and ours.header_line != theirs.header_line
    if ours.header != theirs.header and not is_other_table:
        raise ConfigError(
            f"sources.{other}: it reads the same file as {source!r} with another `header`, so the rule of the "
            f"restricted {source}.{column} cannot be carried over. Give both the same `header`, and rename columns in "
            "a `sql` source."
        )


def _joined(guards: Iterable[RuleTemplates]) -> RuleTemplates:
    return tuple(dict.fromkeys(rule for guard in guards for rule in guard))


class RestrictedColumns:
    def __init__(self, config: Config, landed: Mapping[str, LandedSource]) -> None:
        self._config, self._landed = config, landed
        self._rows: dict[str, _ByColumn] = {}
        self._taken_apart = {
            normalise_header(name) for one in config.sources.values() for name in (*one.flatten, one.nested_column)
        }
        self._stated: dict[tuple[str, str], RuleTemplates] = {}
        for entity in config.entities.values():
            for column, rule in entity.restricted.items():
                self._add(entity.source or "", column, (rule.template,))
        originals = [(origin, guard) for copy, guard in self._stated.items() for origin in self._originals(*copy)]
        for (source, column), guard in originals:
            self._add(source, column, without_row(tuple(rule for rule in guard if rule != RuleTemplate())))
        stated = dict(self._stated)
        for (source, column), guard in stated.items():
            for other, names in same_table(landed, source).items():
                _require_same_header(config, source, column, other)
                if column in names and (other, names[column]) not in stated:
                    self._add(other, names[column], without_row(guard))

    def on(self, source: str | None, columns: Iterable[str | None]) -> RuleTemplates:
        """Return the rules that a caller must pass to see something made from these columns."""
        if source is None:
            return ()
        return _joined(guard for column in columns if column for guard in self._on(source, column).values())

    def on_rows(self, source: str | None) -> RuleTemplates:
        """Return the rules for knowing that a row exists.

        After `where salary > 90000`, that reveals something of the salary.
        """
        return _joined(self._on_rows(source).values()) if source else ()

    def by_name(self) -> dict[str, RuleTemplates]:
        """Return the rules by column name alone, for history from columns whose source or row is no longer mapped."""
        names = sorted({column for _, column in self._stated})
        stated = self._stated.items()
        return {
            name: without_row(tuple(r for (_, column), rules in stated if column == name for r in rules))
            for name in names
        }

    def _add(self, source: str, column: str, guard: RuleTemplates) -> None:
        if guard:
            self._stated[source, column] = _joined([self._stated.get((source, column), ()), guard])

    def _originals(self, source: str, column: str) -> Iterator[tuple[str, str]]:
        """Yield the unrestricted columns that a query's restricted column is a copy of. They hold the same values."""
        for parent in self._landed[source].inputs:
            for original, copy in passed_on(self._config, self._landed, parent, source).items():
                if copy == column and not self._on(parent, original, whole=False):
                    yield from list(self._originals(parent, original)) or [(parent, original)]

    def _on(self, source: str, column: str, *, whole: bool = True) -> _ByColumn:
        """Find a column's rules. A `whole` nested value also takes those of its members."""
        if (source, column) in self._stated:
            found = {f"{source}.{column}": self._stated[source, column]}
        else:
            found = _merged(self._origins(source, self._landed[source].lineage.get(column, [])))
            found |= _merged(self._on_flattened(source, column))
        inside = _merged(self._inside(source, column)) if whole else {}
        return inside | found

    def _origins(self, source: str, origins: Iterable[tuple[str, str]]) -> list[_ByColumn]:
        """Find the rules on what a source reads. One member of a nested value does not take the rule of another."""
        return [self._on(*origin, whole=not self._config.sources[source].nested) for origin in origins]

    def _inside(self, source: str, column: str) -> Iterator[_ByColumn]:
        """Yield the rules that are stated for members of the value, where a source takes it apart."""
        config, landed, folded = self._config, self._landed, normalise_header(column)
        for other in (source, *same_table(landed, source)) if folded in self._taken_apart else ():
            if folded in map(normalise_header, config.sources[other].flatten):
                members = [name for name in landed[other].columns if normalise_header(name).startswith(f"{folded}_")]
                yield from self._stated_on(other, members)
            for child, settings in config.sources.items():
                if settings.parent == other and normalise_header(settings.nested_column) == folded:
                    members = [name for name in landed[child].columns if name not in landed[child].kept.values()]
                    yield from self._stated_on(child, members)

    def _stated_on(self, source: str, columns: list[str]) -> Iterator[_ByColumn]:
        for column in columns:
            if (source, column) in self._stated:
                yield {f"{source}.{column}": self._stated[source, column]}
            yield from self._inside(source, column)

    def _on_flattened(self, source: str, column: str) -> Iterator[_ByColumn]:
        """Yield the rules on the object that a column is a member of, where another source reads that object whole."""
        for name in map(normalise_header, self._config.sources[source].flatten):
            if normalise_header(column).startswith(f"{name}_"):
                others = same_table(self._landed, source)
                for (other, whole), guard in self._stated.items():
                    if other in others and normalise_header(whole) == name:
                        yield {f"{other}.{whole}": guard}

    def _on_rows(self, source: str) -> _ByColumn:
        if source not in self._rows:
            self._rows[source] = {}  # a decision may read a query over the log of decisions
            self._rows[source] = self._row_filters(source)
        return self._rows[source]

    def _row_filters(self, source: str) -> _ByColumn:
        """Find the restricted columns that decide which rows a source has, here or in a source that it reads."""
        landed, reveals = self._landed[source], self._config.sources[source].reveals
        own = self._origins(source, landed.chosen_by)
        if parent := self._config.sources[source].parent:
            return _merged([*own, self._on_rows(parent)])
        # The mapping may restrict only what the query computes from the column.
        for column, origins in landed.lineage.items():
            if origins and set(origins) <= set(landed.chosen_by) and (source, column) in self._stated:
                names = [name for origin in origins for name in self._on(*origin)] or [".".join(origins[0])]
                own.append(dict.fromkeys(names, self._stated[source, column]))
        parents = [*landed.inputs, *(parent for origins in landed.lineage.values() for parent, _ in origins)]
        found = _merged([*own, *map(self._on_rows, parents)])
        for name, rule in reveals.items():
            if name not in found:
                raise ConfigError(
                    f"sources.{source}.reveals: {name!r} is no restricted column that the query joins, filters or "
                    f"counts by. {suggest(name, found) if found else 'Remove it.'}"
                )
            found[name] = () if rule.everyone else (rule.template,)
        if named := [name for name in _merged(own) if name not in reveals]:
            log.warning(
                f"Source {source!r}: the restricted {', '.join(named)} chooses its rows, so whatever is built from "
                f"them takes that rule too. To show them to others, state who under `sources.{source}.reveals`, as "
                f"in {{{named[0]}: everyone}}."
            )
        return found


def _merged(parts: Iterable[_ByColumn]) -> _ByColumn:
    """Merge rules for use in another source, which does not have their rows."""
    found: _ByColumn = {}
    for part in parts:
        for name, guard in part.items():
            found[name] = _joined([found.get(name, ()), without_row(guard)])
    return found
