"""Judges from the access rules alone whether a caller sees every neighbour that a rule would read.

A rule reads the one entity at the other end of a relation, and has no result where there are several. So a caller who
might not see them all must get no result, whether or not a hidden one exists.
"""

import logging
from collections.abc import Iterator
from typing import NamedTuple

from packhouse.core import access_rules, ids
from packhouse.release.plan import LIVE, Plan, RelationEnd
from packhouse.release.rulebook import RelationHop, RuleVariables

log = logging.getLogger(__name__)


class Requirement(NamedTuple):
    """An access rule that the caller must pass for every neighbour, without a look at the neighbours' rows."""

    guard: access_rules.RuleTemplates
    key_columns: tuple[str, ...] = ()
    """The columns of each neighbour's row that hold the key of the entity that the hop starts from."""

    def audience(self, start: str) -> access_rules.Audience:
        """Return who passes the rule for the neighbours of `start`.

        A `{column}` that its key does not fill matches nobody.
        """
        parts = ids.key_parts(start, len(self.key_columns)) if self.key_columns else []
        return access_rules.audience_for_row(self.guard, dict(zip(self.key_columns, parts, strict=True)))


def requirements(plan: Plan, start_type: str, hop: RelationHop, *, in_the_past: bool) -> list[Requirement] | None:
    """Return the rules that guarantee that a caller sees all neighbours, or None if nothing can guarantee it."""
    relation, end_type = plan.link_types[hop.link_types[0]].name, plan.types[hop.type]
    mapped = list(_mapped_ends(plan, start_type, hop))
    if len(mapped) == 1 and _is_to_one(plan, *mapped[0]):
        return []  # whoever sees one neighbour has seen them all
    if end_type.like not in (None, relation):
        return None  # a neighbour with nothing to borrow its rule from is hidden from everyone
    edges = Requirement(plan.edge_guard(relation, LIVE))
    if in_the_past:  # access follows a neighbour's latest row, which may now belong to another entity
        return [edges, *map(Requirement, _guards_of_whole_type(plan, hop.type))]
    key_columns = {near.key if _is_held_by(plan, number, far) else () for number, near, far in mapped}
    return [edges, Requirement(end_type.guard, key_columns.pop() if len(key_columns) == 1 else ())]


def warn_of_unreadable_neighbours(plan: Plan, name: str, subjects: RuleVariables) -> None:
    """Warn during a build if a rule reads a neighbour that no caller is guaranteed to see."""
    for variable, hops in subjects.neighbours.items():
        start = subjects.entity or ""
        for hop in hops:
            needed = requirements(plan, start, hop, in_the_past=False)
            if needed is None or not all(_admits_someone(one) for one in needed):
                relation = plan.link_types[hop.link_types[0]].name
                log.warning(
                    f"{name}: no caller is sure to see every {hop.type} of a {start}, so a rule that needs "
                    f"`{variable}` has no result. Give {hop.type} `access: {{like: {relation}}}` "
                    f"or a role that sees all its rows, and put a tenant's column in the key of {start}."
                )
            start = hop.type


def _admits_someone(requirement: Requirement) -> bool:
    return bool(access_rules.audience_for_row(requirement.guard, dict.fromkeys(requirement.key_columns, "any")))


def _mapped_ends(plan: Plan, start_type: str, hop: RelationHop) -> Iterator[tuple[int, RelationEnd, RelationEnd]]:
    """Yield the index of each entry under `relations` that the hop follows, with its ends in the hop's direction."""
    for link_type in (plan.link_types[number] for number in hop.link_types):
        for number, relation in enumerate(plan.relations):
            near, far = (relation.start, relation.end) if link_type.outward else (relation.end, relation.start)
            if (relation.type, near.type, far.type) == (link_type.name, start_type, hop.type):
                yield number, near, far


def _is_held_by(plan: Plan, number: int, end: RelationEnd) -> bool:
    """Whether the relation's edges are columns of this end's own row."""
    held_by = plan.types[end.type]
    return number in held_by.own_relations and end.key == held_by.key


def _is_to_one(plan: Plan, number: int, near: RelationEnd, far: RelationEnd) -> bool:
    return _is_held_by(plan, number, near) or set(far.key) <= set(near.key)


def _guards_of_whole_type(plan: Plan, type_name: str) -> Iterator[access_rules.RuleTemplates]:
    """Yield the type's access rule, and the rules of the types that it inherits from through `like`."""
    own = plan.types[type_name]
    yield own.guard
    for relation in plan.relations:
        if relation.type == own.like and type_name in (relation.start.type, relation.end.type):
            lender = relation.end if relation.start.type == type_name else relation.start
            yield from _guards_of_whole_type(plan, lender.type)
