"""Lists the types, fields and relations that one caller may query, and resolves paths against them.

It uses only the access rules and the caller's labels, so it reveals nothing about the rows. A customer with no orders
may still query orders. A type whose rule they can never pass does not exist for them.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from packhouse.core.access_rules import RuleTemplates
from packhouse.core.templates import fill, placeholders
from packhouse.errors import RequestError
from packhouse.reader.graph_view import GraphView
from packhouse.reader.query.table_store import ID, Table, store_of
from packhouse.reader.query.values import Kind
from packhouse.release.plan import Plan

MAX_HOPS = 4
PERIODS: dict[str, Kind] = {"day": "date", "month": "month", "year": "year"}


class Hop(NamedTuple):
    """One step of a path: a relation, followed from one type to another."""

    start: str
    link_type: int
    end: str
    many: bool
    """Whether it can lead to several entities. False if the edge comes from the entity's own row."""

    def reversed(self) -> "Hop":
        """Return the same relation, followed in the other direction."""
        return Hop(
            self.end, self.link_type ^ 1, self.start, True
        )  # a relation's two directions are numbered 2n and 2n + 1


class Path(NamedTuple):
    """A resolved path: the relations to follow, and the field at its end."""

    hops: tuple[Hop, ...]
    type: str
    """The entity type at which it ends."""
    field: str
    kind: Kind
    is_period: bool = False
    """Whether it ends in `.day`, `.month` or `.year`."""


@lru_cache(maxsize=4096)
def _label_pattern(label: str) -> re.Pattern[str]:
    parts = fill(label, dict.fromkeys(placeholders(label), "\0")).split("\0")
    return re.compile(".+".join(map(re.escape, parts)), re.DOTALL)


def could_pass(guard: RuleTemplates, labels: frozenset[str]) -> bool:
    """Return whether there could be a row for which a caller with these labels passes the rules."""

    def held(label: str) -> bool:
        return any(map(_label_pattern(label).fullmatch, labels))

    return all(all(map(held, rule.all)) and (not rule.any or any(map(held, rule.any))) for rule in guard)


class Catalog:
    """The types, fields and relations that callers with one set of labels may query."""

    def __init__(self, plan: Plan, tables: dict[str, Table], labels: frozenset[str]) -> None:
        self.fields: dict[str, dict[str, Kind]] = {}
        """By type."""
        for name, own in plan.types.items():  # each comes after the types whose rule it inherits
            ends = [(one.start.type, one.end.type) for one in plan.relations if one.type == own.like]
            lenders = {other for pair in ends if name in pair for other in pair}
            if could_pass(own.guard, labels) and (not own.like or not lenders.isdisjoint(self.fields)):
                self.fields[name] = {
                    key: field.kind
                    for key, field in tables[name].stored.fields.items()
                    if field.secret is None or could_pass(own.secrets[field.secret], labels)
                }
        self.relations = {name: self._relations(plan, name, labels) for name in self.fields}
        """By type, and by how the relation is written in a path."""

    def _relations(self, plan: Plan, name: str, labels: frozenset[str]) -> dict[str, Hop]:
        sides: dict[tuple[str, bool], dict[str, Hop]] = {}
        for one in plan.relations:
            for outward, own, other in ((True, one.start, one.end), (False, one.end, one.start)):
                if own.type == name and other.type in self.fields and could_pass(one.guard, labels):
                    hops = sides.setdefault((one.type, outward), {})
                    held = one in plan.own_relations[name] and own.key == plan.types[name].key
                    link_type = plan.link_type_id("facts", one.type, outward)
                    hops[other.type] = Hop(name, link_type, other.type, not held or other.type in hops)
        found: dict[str, Hop] = {}
        for (relation, outward), hops in sides.items():
            written = relation if outward or (relation, True) not in sides else f"~{relation}"
            found |= {f"{written}:{end}" if len(hops) > 1 else written: hop for end, hop in hops.items()}
        return found

    def require_type(self, name: str) -> None:
        """Raise a 400 error that lists the valid types, unless the caller may query this one."""
        if name not in self.fields:
            known = f"The types are: {', '.join(self.fields)}." if self.fields else "This caller can query no type."
            raise RequestError(400, f"There is no type {name[:100]!r}. {known}")

    def path(self, start: str, text: str, clause: str) -> Path:
        """Resolve a dotted path from the type `start`. `clause` names its place in the query, for error messages."""
        hops: list[Hop] = []
        rest, name = text, start
        while (path := self._ending(tuple(hops), name, rest)) is None:
            step, _, after = rest.partition(".")
            choices = self._hops(name, step)
            if len(choices) > 1:  # a relation to several types is plain where only one of them can go on
                choices = [hop for hop in choices if self._goes_on(hop.end, after)] or choices
            if len(choices) != 1 or not after:
                raise RequestError(400, f"{clause}: {self._unknown(name, rest, choices)}")
            if len(hops) == MAX_HOPS:
                raise RequestError(400, f"{clause}: a path may follow at most {MAX_HOPS} relations.")
            hops.append(choices[0])
            rest, name = after, choices[0].end
        return path

    def _hops(self, name: str, step: str) -> list[Hop]:
        """Return the hops that one step can mean.

        `~RELATION` and `RELATION:Type` are accepted even where not needed.
        """
        relation, _, end = step.partition(":")
        return [
            hop
            for written, hop in self.relations[name].items()
            if relation in (bare := written.partition(":")[0], f"~{bare}" if hop.link_type % 2 else bare)
            and end in ("", hop.end)
        ]

    def _goes_on(self, name: str, rest: str) -> bool:
        return bool(self._ending((), name, rest) or self._hops(name, rest.partition(".")[0]))

    def _ending(self, hops: tuple[Hop, ...], name: str, rest: str) -> Path | None:
        fields = self.fields[name]
        if rest == ID or rest in fields:
            return Path(hops, name, rest, fields.get(rest, "text"))
        field, _, period = rest.rpartition(".")
        if period in PERIODS and fields.get(field) in ("date", "timestamp"):
            return Path(hops, name, field, PERIODS[period], is_period=True)
        return None

    def _unknown(self, name: str, rest: str, choices: list[Hop]) -> str:
        relations = self.relations[name]
        if choices:
            examples = " or ".join(f"{written}.id" for written, hop in relations.items() if hop in choices)
            return f"name one type and then a field, as in {examples}."
        fields = self.fields[name]
        told = f"{name} has no field or relation {rest[:100]!r}. Its fields are: {', '.join([ID, *fields])}."
        if relations:
            told += (
                f" Its relations are: {', '.join(f'{written} (to {hop.end})' for written, hop in relations.items())}."
            )
        if any(kind in ("date", "timestamp") and field in rest for field, kind in fields.items()):
            told += " A time can be followed by .day, .month or .year."
        return told


def catalog_of(view: GraphView) -> Catalog:
    """Return the catalog for a view's caller, cached by labels."""
    store = store_of(view.graph)
    if (catalog := store.catalogs.get(view.labels)) is None:
        catalog = store.catalogs[view.labels] = Catalog(view.graph.plan, store.tables, view.labels)
    return catalog
