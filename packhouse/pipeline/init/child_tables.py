"""Making a table of each list or map of objects, such as the items of an order."""

from packhouse.core.headers import normalise_header
from packhouse.pipeline.init import naming, personal_data, primary_keys
from packhouse.pipeline.init.draft_types import Column, FoundTable, Reference, Table
from packhouse.pipeline.init.table_profiler import TableProfiler
from packhouse.pipeline.init.trial_landing import TrialLanding
from packhouse.pipeline.land.nested_sources import name_in_child

_MIRRORED = 0.9
"""The share of a list's links that the other table must have too, for the list to count as a copy."""


def add_child_tables(data: TableProfiler, trials: TrialLanding, parent: Table) -> list[Table]:
    """Add a `nested` source for each of the parent's lists and maps of objects, and return the new tables."""
    columns = [c for c in parent.columns if c.shape in ("list", "map") and not personal_data.is_secret(c)]
    columns = [c for c in columns if not parent.found.personal.get(normalise_header(c.name))]
    if not columns or not (key := parent.key or primary_keys.composite_key(data, parent)):
        return []
    if not parent.key:
        parent.found.primary_key = tuple(part.name for part in key)
    # A source copies all that its parent copied, whether the parent's key has it or not.
    inherited = [*(part.name for part in key), *parent.found.kept.values()]
    kept = {name: name_in_child(parent.source, name) for name in inherited}
    children = []
    for column in columns:
        found = FoundTable(_title(data, parent, column), {"nested": f"{parent.source}.{column.name}"}, kept=kept)
        if not (child := trials.add_child(found, parent)):
            continue
        parent.columns.remove(column)
        found.links = [([kept[part.name] for part in key], parent)]
        if column.inner and (named := parent.reference(column.inner)):
            found.links.append((["id"], named.target))
        if column.shape == "map":
            _link_map_keys(data, child, column)
        found.primary_key = _key(data, child, "key" if column.shape == "map" else "position")
        for own in child.columns:
            own.personal = personal_data.is_named_personal(column) and not own.is_bookkeeping
        children.append(child)
    return children


def _title(data: TableProfiler, parent: Table, column: Column) -> str:
    """`items` needs its parent's name to mean something, and `payment_methods` does not."""
    noun = naming.row_noun(column.name)
    stands_alone = (len(noun) > 1 or column.shape == "map") and all(table.noun != noun for table in data.tables)
    return column.name if stands_alone else naming.snake_case((*parent.noun, *naming.split(column.name)))


def _link_map_keys(data: TableProfiler, child: Table, column: Column) -> None:
    """Link a map to the table whose keys it is keyed by, as `parts_used: {"P1": ...}` is to `parts`."""
    place = next(own for own in child.columns if normalise_header(own.name) == "key")
    values = {value.strip() for value in place.sample}
    options = []
    for target in (table for table in data.tables if len(table.key) == 1 and values):
        is_named = target.noun[-1] in column.words
        if is_named or not all(map(str.isdigit, values)):  # any small number is some table's id
            share = len(data.keys_among(target, values)) / len(values)
            options.append((share >= (0.5 if is_named else 0.95), is_named, share, target))
    if not options:
        return
    fits, is_named, share, target = max(options, key=lambda option: option[:3])
    start = f"{child.source}: the keys of {column.name!r}"
    if fits:
        child.found.links.append(([place.name], target))
        if share < 1 or not is_named:
            child.found.map_key_doubt = f"{start} are taken to refer to {target.source}, which has {share:.0%} of them."
    elif is_named or share:
        child.found.map_key_doubt = f"{start} get no relation to {target.source}, which has only {share:.0%} of them."


def _key(data: TableProfiler, child: Table, counter: str) -> tuple[str, ...]:
    """Take the elements' own id where it is unique, or else the parent's key and the element's place."""
    (parent_key, _), *others = child.found.links
    place = next(column for column in child.columns if normalise_header(column.name) == counter)
    place.is_bookkeeping = True
    own = [c for c in child.columns if c is not place and c.name not in child.found.kept.values() and c.can_identify]
    if counter == "key":
        own = [] if others else [*(column for column in own if column.sample == place.sample), place]
    else:
        own = [column for column in own if column.words == ("id",) and not others]
    if own and data.is_key(child, own[:1]):
        return (own[0].name,)
    return (*parent_key, place.name)


def add_parent_references(table: Table) -> None:
    for names, target in table.found.links:
        if columns := primary_keys.columns_named(table, tuple(names)):
            doubt = table.found.map_key_doubt if columns[0].is_bookkeeping else None
            table.references.append(Reference(columns, target, doubt))
    if table.found.map_key_doubt and not any(reference.doubt for reference in table.references):
        table.doubts.append(table.found.map_key_doubt)


def drop_mirrored_lists(data: TableProfiler, table: Table) -> None:
    """Leave out a list of ids that repeats a relation: a user's `orders`, where each order has its `user_id`."""
    for column in [column for column in table.columns if column.inner and len(table.key) == 1]:
        if not (column.inner and (listed := table.reference(column.inner))):
            continue
        back = [one for one in listed.target.references if one.target is table and not one.columns[0].sql]
        if any(data.share_mirrored(table, listed, one) >= _MIRRORED for one in back):
            table.references.remove(listed)
            table.columns.remove(column)
            table.is_trimmed = True
