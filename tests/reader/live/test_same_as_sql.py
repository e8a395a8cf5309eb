"""A build works out ids, edges, steps, `like` access and retractions in SQL, and the reader does so in Python.

These tests give both the same seeded random rows, and require the same result.
"""

import csv
import io
import random

import pytest

from packhouse.core import times
from packhouse.reader import Reader
from packhouse.release.graph import ITEM, VALID_TO
from tests.integrations.change_streams.test_ingest import change, ingest
from tests.support import Site, event

CONFIG = """
embedding: none
timezone: America/New_York
access: {default: {any: ["roles:staff"]}}
sources:
  orders: {path: orders.csv, max_loss: 1, types: {placed: timestamp, due: date}}
  notes: {path: notes.csv, max_loss: 1}
  about: {path: about.csv, max_loss: 1}
  scans: {path: scans.csv, max_loss: 1, types: {at: timestamp}}
quality: {max_edge_loss: 1, max_rise: 1}
entities:
  Order: {source: orders, key: [shop, id], access: {any: ["roles:staff", "sub:{owner}"]}}
  Note: {source: notes, key: id, access: {like: ABOUT}}
  Parcel: {access: {like: SHIPPED_AS}}
relations:
  - {type: SHIPPED_AS, source: orders, from: {Order: [shop, id]}, to: {Parcel: parcel}, max_dangling: 1}
  - {type: ABOUT, source: about, from: {Note: note}, to: {Order: [shop, order]}, max_dangling: 1}
events:
  steps: {source: orders, entity: {Order: [shop, id]}, columns: {placed: placed, due: due}}
  tracking: {source: scans, entity: {Order: [shop, order]}, activity: step, time: at}
"""
AWKWARD = ["a", "a|b", "a\\", "\\|", "x:y", "zoe\u0308", "订单", "o'k\"", "0", "a b", "z\u200bw"]
TIMES = ["2024-01-02T03:04:05Z", "2024-01-02T03:04:05.25+08:00", "2023-11-05T06:30:00Z", None]
BUILT, STREAMED = "built", "streamed"


def random_tables(seed, side):
    """Every key starts with `side`. Apart from that, one seed gives the same rows."""
    pick = random.Random(seed).choice
    keys = [(f"{side}-{shop}", key) for shop in AWKWARD[:4] for key in AWKWARD]
    notes = [f"{side}-{name}" for name in AWKWARD]
    parcels, owners, days = [*notes, None], ["ann", "bo", "zoe\u0308", None], ["2023-03-12", "2024-01-31", None]
    orders = [(*key, pick(owners), pick(parcels), pick(TIMES), pick(days)) for key in keys if pick(range(5))]
    tables = {
        "orders": ("shop,id,owner,parcel,placed,due", orders),
        "notes": ("id,text", [(name, "text") for name in notes]),
        "about": ("note,shop,order", [(pick(parcels), *pick(keys)) for _ in range(20)]),
        "scans": ("shop,order,step,at", [(*pick(orders)[:2], pick(AWKWARD), pick(TIMES[:3])) for _ in range(40)]),
    }
    return {
        name: [dict(zip(header.split(","), row, strict=True)) for row in rows]
        for name, (header, rows) in tables.items()
    }


def as_files(tables):
    files = {}
    for name, rows in tables.items():
        writer = csv.DictWriter(text := io.StringIO(), rows[0])
        writer.writeheader()
        writer.writerows(rows)
        files[f"{name}.csv"] = text.getvalue().encode()
    return files


def served(site, side, *, deleted=False):
    """By entity, with `side` left out of the ids: its audience, and today's row, neighbours and steps."""
    graph = Reader(site.root).release().graph
    graph.catch_up()
    found = {}
    for node in (node for node in graph.entities() if side in graph.id_of(node)):
        version = graph.version(node, times.LATEST)
        links = set()
        for number, rows in graph.groups(node):
            link_type = graph.plan.link_types[number]
            for item in rows[rows[:, VALID_TO] == times.FOREVER, ITEM].tolist():
                step = graph.step(item) if link_type.slot == "process" else None
                links.add((link_type.name, (step.activity, step.at) if step else graph.id_of(item).replace(side, "")))
        if version or (deleted and graph.audience_of(graph.id_of(node))):
            row = version and {name: str(value).replace(side, "") for name, value in version.record.items()}
            found[graph.id_of(node).replace(side, "")] = graph.audience_of(graph.id_of(node)), row, links
    return found


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("same"), CONFIG, as_files(random_tables(0, BUILT)), "2024-02-01")


def test_streamed_rows_give_the_ids_edges_steps_and_audiences_that_built_rows_give(site):
    rows = [(table, row) for table, rows in random_tables(0, STREAMED).items() for row in rows]
    random.Random(0).shuffle(rows)
    counts, _ = ingest(site, *(change("c", table, after=row, ms=ms) for ms, (table, row) in enumerate(rows)))
    assert counts.keys() <= {"applied", "duplicate", "skipped"}
    expected = served(site, BUILT)
    assert served(site, STREAMED) == expected
    assert len({audience for name, (audience, _, _) in expected.items() if name.startswith("Note:")}) > 3


def test_a_build_gives_the_inherited_audiences_that_the_reader_gave(site):
    pick, entities = random.Random(1).choice, sorted(served(site, BUILT))
    orders, notes = ([one.replace(":", f":{BUILT}", 1) for one in entities if one[0] == letter] for letter in "ON")
    events = []
    for number in range(60):
        about = {"type": "ABOUT", "to": pick(notes)}
        changes = [{"set": {"owner": pick(["ann", "dan"])}}, {"set": {"parcel": f"{BUILT}-{pick(AWKWARD)}"}}]
        parts = pick([*changes, {"delete": True}, {"link": about}, {"unlink": about}])
        events.append(event(str(number), pick(orders), f"2024-02-02T00:{pick(range(60)):02}:00Z", **parts))
    events += [event(f"gone {note}", note, "2024-02-02T00:30:30Z", delete=True) for note in notes[:3]]
    before = served(site, BUILT, deleted=True)
    assert set(site.send(*events)) <= {"applied", "stale"}
    live = served(site, BUILT, deleted=True)
    site.build("2024-02-03")
    assert served(site, BUILT, deleted=True) == live != before


def test_retracted_batches_are_undone_alike_in_sql_and_in_python(site):
    """SQL undoes an edge from a table of its own, unless a live event has named it. Python undoes those, and rows."""
    first = served(site, BUILT)
    site.write(as_files(random_tables(2, BUILT)))
    site.build("2024-02-02")
    second = served(site, BUILT)
    edges = {
        (note, order)
        for state in (first, second)
        for note, (_, _, links) in state.items()
        if note.startswith("Note:")
        for _, order in links
    }
    named = [[end.replace(":", f":{BUILT}", 1) for end in edge] for edge in sorted(edges)[::2]]
    site.send(*(event(str(n), one, link={"type": "ABOUT", "to": other}) for n, (one, other) in enumerate(named)))
    withdrawn = [*map(str, range(len(named))), "notes@2", "about@2", "scans@2"]
    site.journal().append("retraction", [(name, "") for name in withdrawn])  # each command would build a release
    site.json("retract", "orders@2")
    assert served(site, BUILT) == first != second
