"""Keeps a pack from going through a shared thing, such as a clerk, a store or a product, to other people's rows.

The choice depends on the mapping alone, never on the rows, so hidden rows cannot change it.
"""

from collections.abc import Mapping

from packhouse.release.plan import Plan
from packhouse.release.type_layouts import TypeLayout


def barred_ways(
    plan: Plan, layouts: Mapping[str, TypeLayout], anchor: str, previous: str, link_type: int, reached: str
) -> frozenset[int]:
    """Finds the link types that a path may not leave `reached` by, having come from `previous` by `link_type`.

    `reached` is shared if many entities can lead to one of it. The path may go on to what belongs to it alone, such
    as a customer's addresses. It may not go on to a list of rows that belong to a caller, or to the same kind of thing
    as the path's start does: a store's payments have customers, as the order that led to the store has.
    """
    barred = {plan.link_types[link_type].back}
    if not {anchor, previous, reached} <= layouts.keys():
        return frozenset(barred)
    here = layouts[reached]
    if (back := here.targets.get(link_type ^ 1)) and not back.to_one and not here.is_caller:
        callers = {name for name, layout in layouts.items() if layout.is_caller}
        others = {*layouts[anchor].owners, *layouts[previous].owners, *callers}.difference(here.owners)
        barred.update(
            onward
            for onward, target in here.targets.items()
            if onward != link_type ^ 1 and not target.to_one and not others.isdisjoint(target.owners)
        )
    return frozenset(barred)
