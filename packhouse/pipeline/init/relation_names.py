"""Naming a relation so that it reads as a sentence: an Order is PLACED_BY a Customer."""

from packhouse.pipeline.init import naming
from packhouse.pipeline.init.draft_types import Column, Reference, Table
from packhouse.pipeline.init.naming import CUSTOMERS, STAFF, Phrases, Words

_DONE_BY_A_CUSTOMER = {
    "placed_by": Phrases("order"),
    "bought_by": Phrases("purchase sale"),
    "rented_by": Phrases("rental"),
    "borrowed_by": Phrases("loan checkout"),
    "paid_by": Phrases("payment"),
    "billed_to": Phrases("invoice bill"),
    "booked_by": Phrases("booking reservation appointment"),
    "written_by": Phrases("review comment post message note article"),
    "raised_by": Phrases("ticket case complaint incident request"),
    "held_by": Phrases("account subscription membership card payment_method policy"),
}
_BY_TARGET = {
    "supplied_by": Phrases("supplier vendor"),
    "sold_by": Phrases("seller merchant"),
    "shipped_by": Phrases("shipper carrier courier"),
    "written_by": Phrases("author"),
    "published_by": Phrases("publisher"),
    "made_by": Phrases("manufacturer brand artist"),
    "paid_with": Phrases("payment_method"),
}
_CONTAINERS = Phrases("""
    city country region state province territory district zone category genre language department team group
    organization warehouse project album currency
""")
_PLACES = Phrases("address store shop branch site location office venue hotel clinic station")
_PARTS = Phrases("line item detail position entry variant inventory copy stock")
_PREPOSITIONS = ("by", "to", "via", "from", "with", "of", "in", "at", "for")


def reference_name(table: Table, reference: Reference) -> Words:
    """Name the relation from a table's row to the row that one of its columns refers to."""
    noun, target = table.noun, reference.target.noun
    is_parent = reference.columns[0].name in table.found.kept.values()
    role = _role(reference.columns[0]) if len(reference.columns) == 1 and not is_parent else ()
    if not "".join((*noun, *target, *role)).isascii():
        return *noun, *(role or target)
    if role[-1:] and role[-1] in _PREPOSITIONS:
        return role
    stem = tuple(map(naming.singular, role))
    is_key_name = stem == reference.target.key[0].stem or "".join(stem) == "".join(target) + "id"
    if stem and not is_key_name and stem not in (target[-len(stem) :], target[: len(stem)]):
        # `manager_staff_id` names a manager, and `home_team_id` a home team.
        is_person = stem[-len(target) :] == target and (STAFF.end(target) or CUSTOMERS.end(target))
        return "has", *((stem[: -len(target)] if is_person else stem) or stem)
    if verb := _verb(table, target):
        return tuple(verb.split("_"))
    if reference.columns[0].is_bookkeeping:  # a map's key, as in `parts_used`
        return "for", *target
    if len(noun) > len(target) and noun[: len(target)] == target:
        return *noun[len(target) :], "of"
    if _CONTAINERS.within(target):
        return "in", next(word for word in reversed(target) if (word,) in _CONTAINERS)
    if _PLACES.end(target):
        return "at", *target
    is_own_part = _PARTS.end(noun) and len(noun) == 1
    if is_own_part or CUSTOMERS.end(target) or is_parent:
        return *noun, "of"
    return "for", *target


def _verb(table: Table, target: Words) -> str | None:
    deed = next((verb for verb, nouns in _DONE_BY_A_CUSTOMER.items() if nouns.end(table.noun)), None)
    if deed and CUSTOMERS.end(target):
        return deed
    if deed and STAFF.end(target):
        return "written_by" if deed == "written_by" else "handled_by"
    return next((verb for verb, nouns in _BY_TARGET.items() if nouns.end(target)), None)


def link_name(table: Table, start: Table | None, end: Table | None) -> Words:
    """Name the relation of a link table. `film_actor` says that a film has an actor, and `follows` says it itself."""
    if start and end and "".join(table.noun).isascii() and table.noun[: len(start.noun)] == start.noun:
        return "has", *(table.noun[len(start.noun) :] or end.noun)
    return table.noun


def _role(column: Column) -> Words:
    """Spell the column's stem as it is written: `reports_to`, not `report_to`."""
    return tuple(word for word in naming.split(column.name) if naming.singular(word) in column.stem)
