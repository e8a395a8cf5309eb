"""Whatever is built from a restricted column takes that column's rule, also through `sql` sources."""

import logging
from collections.abc import Iterable, Mapping

from packhouse.access.rules import Guard, Template
from packhouse.land import Landed
from packhouse.release.plan import End
from packhouse.templates import placeholders
from packhouse.workspace.config import Config

log = logging.getLogger(__name__)
_UNFILLABLE = "row:{\0}"  # no column has this name, and a label with an empty column matches nobody


def away_from_its_row(guard: Guard) -> Guard:
    """The rule where the row is not at hand: its `{column}` labels then match nobody."""

    def fixed(labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(_UNFILLABLE if placeholders(label) else label for label in labels)

    return tuple(Template(fixed(rule.any), fixed(rule.all)) for rule in guard)


class Restrictions:
    def __init__(self, config: Config, landed: Mapping[str, Landed]) -> None:
        self._config, self._landed = config, landed
        self._rows: dict[str, Guard] = {}
        self._stated: dict[tuple[str | None, str], list[Template]] = {}
        for entity in config.entities.values():
            for column, rule in entity.restricted.items():
                self._stated.setdefault((entity.source, column), []).append(rule.template)

    def on(self, source: str | None, columns: Iterable[str | None]) -> Guard:
        """The rules that a caller must pass to see something made from these columns."""
        if source is None:
            return ()
        return tuple(dict.fromkeys(rule for column in columns if column for rule in self._on(source, column)))

    def on_rows(self, source: str | None, *about: End) -> Guard:
        """The rules for knowing that a row is there, which `where salary > 90000` makes as telling as the salary.

        A type that states its `access` has said who may know of its rows, so those `about` one need no further rule.
        """
        if source is None:
            return ()
        if source not in self._rows:
            self._rows[source] = ()  # a decision may read a query over the log of decisions
            self._rows[source] = self._on_rows(source)
        entities = [(self._config.entities[end.type], end.key) for end in about]
        is_stated = any(one.access and (one.source, one.key) == (source, key) for one, key in entities)
        return () if is_stated else self._rows[source]

    def by_name(self) -> dict[str, Guard]:
        """For what history holds from columns that are no longer mapped, whose source and row may be gone."""
        names = sorted({column for _, column in self._stated})
        stated = self._stated.items()
        return {
            name: away_from_its_row(tuple(r for (_, column), rules in stated if column == name for r in rules))
            for name in names
        }

    def _on(self, source: str, column: str) -> Guard:
        if (source, column) in self._stated:
            return tuple(self._stated[source, column])
        inputs = self._landed[source].lineage.get(column, [])
        return away_from_its_row(tuple(rule for parent, name in inputs for rule in self._on(parent, name)))

    def _on_rows(self, source: str) -> Guard:
        if stated := self._config.sources[source].access:
            return () if stated.everyone else (stated.template,)
        landed = self._landed[source]
        choosing = {origin: self._on(*origin) for origin in landed.chosen_by}
        # The mapping may restrict the column only as the query passes it on.
        for column, origins in landed.lineage.items():
            if origins and choosing.keys() >= set(origins):
                choosing[origins[0]] += tuple(self._stated.get((source, column), ()))
        if named := [f"{parent}.{column}" for (parent, column), guard in choosing.items() if guard]:
            log.warning(
                f"Source {source!r}: {', '.join(named)} chooses its rows, so what is built from them takes that rule "
                f"unless it states its own `access`. To say who may know of them, set `sources.{source}.access`."
            )
        parents = [*landed.inputs, *(parent for origins in landed.lineage.values() for parent, _ in origins)]
        guards = [*choosing.values(), *map(self.on_rows, parents)]
        return tuple(dict.fromkeys(rule for guard in guards for rule in away_from_its_row(guard)))
