"""Checks each type's `pack` settings against the graph's real relations and fields, and compiles them."""

from collections.abc import Mapping

from packhouse.config.graph import PackList
from packhouse.core.cel.expressions import MAX_CHARACTERS, Expression, Reference
from packhouse.errors import ConfigError, suggest
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.compile.rule_types import check_condition
from packhouse.release.query_tables import StoredField, StoredTables
from packhouse.release.type_layouts import LinkTarget, ListRule

Targets = dict[str, dict[int, LinkTarget]]
"""By type, and by link type that leaves it."""
_LONGEST_PATH = 3


class ListRuleCompiler:
    """It reads the release's query tables, which the rules will run on."""

    def __init__(self, job: CompileJob, targets: Targets) -> None:
        self._job, self._targets, self._catalog = job, targets, StoredTables(job.release).catalog

    def rules(self, name: str, settings: Mapping[str, PackList]) -> dict[int, ListRule]:
        rules = {}
        for relation, stated in settings.items():
            where = f"entities.{name}.pack.{relation}"
            link_type, types = self._follow((name,), relation, where)
            if len(types) > 1 and (stated.order_by or stated.always or stated.totals):
                raise ConfigError(
                    f"{where}: this leads to {' and '.join(types)}, so only `limit` and `then` apply. "
                    "Give each of those types a relation of its own."
                )
            paths = [self._path(types, path, f"{where}.then") for path in stated.then or ()]
            rules[link_type] = ListRule(
                order_by=self._order(types[0], stated.order_by, f"{where}.order_by"),
                limit=self._job.plan.fan_out if stated.limit is None else stated.limit,
                always=None if stated.always is None else self._condition(types[0], stated.always, f"{where}.always"),
                totals=tuple(self._summed(types[0], field, f"{where}.totals") for field in stated.totals),
                then=None if stated.then is None else tuple(paths),
            )
        return rules

    def _follow(self, starts: tuple[str, ...], relation: str, where: str) -> tuple[int, tuple[str, ...]]:
        """Finds the link type that a relation's name means from these types, and the types that it leads to."""
        link_types = {link_type for start in starts for link_type in self._targets[start]}
        links = self._job.plan.link_types
        names = {
            ("~" if not links[link_type].outward and link_type ^ 1 in link_types else "")
            + links[link_type].name: link_type
            for link_type in link_types
        }
        if relation not in names:
            hint = suggest(relation, sorted(names)) if names else ""
            raise ConfigError(f"{where}: {' or '.join(starts)} has no relation {relation!r}. {hint}".strip())
        link_type = names[relation]
        reached = [self._targets[start][link_type].types for start in starts if link_type in self._targets[start]]
        return link_type, tuple(sorted({name for types in reached for name in types}))

    def _path(self, types: tuple[str, ...], path: str, where: str) -> tuple[int, ...]:
        link_types = []
        for relation in path.split("."):
            link_type, types = self._follow(types, relation, where)
            link_types.append(link_type)
        if len(link_types) > _LONGEST_PATH:
            raise ConfigError(f"{where}: {path} has {len(link_types)} relations, and the limit is {_LONGEST_PATH}.")
        return tuple(link_types)

    def _fields(self, name: str) -> dict[str, tuple[str, StoredField]]:
        """By column: the field's name in a query, and the field."""
        return {field.column: (key, field) for key, field in self._catalog[name].fields.items()}

    def _field(self, name: str, column: str, where: str) -> tuple[str, StoredField]:
        if column not in (fields := self._fields(name)):
            raise ConfigError(f"{where}: {name} has no field {column!r}. {suggest(column, fields)}")
        return fields[column]

    def _order(self, name: str, stated: tuple[str, ...], where: str) -> tuple[tuple[str, bool], ...]:
        order = []
        for term in stated:
            key, field = self._field(name, term.removeprefix("-"), where)
            if field.kind == "nested":
                raise ConfigError(f"{where}: {name}.{field.column} holds nested values, which have no order.")
            order.append((key, term.startswith("-")))
        return tuple(order)

    def _summed(self, name: str, column: str, where: str) -> str:
        key, field = self._field(name, column, where)
        if field.kind != "number":
            raise ConfigError(f"{where}: {name}.{column} holds {field.kind} values, and only numbers can be summed.")
        return key

    def _condition(self, name: str, text: str, where: str) -> Expression:
        """A bare name in it is a field of the neighbour, and so is `entity['a name']`."""
        if len(text) > MAX_CHARACTERS:
            raise ConfigError(f"{where}: this has {len(text)} characters, and the limit is {MAX_CHARACTERS}.")
        names = {column: Reference("entity", (column,), "value") for column in self._fields(name) if column != "now"}
        expression = Expression(text, names)
        try:
            for reference in expression.resolved[1]:
                self._field(name, reference.path[0], where)
            check_condition(expression, self._job.plan.types[name].columns)
        except ValueError as error:
            fields = f" The fields of {name} are: {', '.join(names)}." if "no variable" in str(error) else ""
            raise ConfigError(f"{where}: {error}{fields}") from None
        return expression
