"""Measure the first load of Neo4j and the sync of 1,000 changed rows, at one size and at a tenth of it.

Run tests/integrations/jvm/fetch.sh first, or set PACKHOUSE_TEST_NEO4J to an empty database.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchmarks import generate, table
from benchmarks.stopwatch import Seconds, timed
from benchmarks.table import Row
from packhouse.config.services import Neo4j
from packhouse.core.state_paths import StatePaths
from packhouse.integrations.neo4j.fingerprints import save_fingerprints
from packhouse.integrations.neo4j.graph_export import GraphExport
from packhouse.integrations.neo4j.sync import sync_graph
from packhouse.reader.open_release import OpenRelease
from packhouse.release import manifest as stored
from tests.integrations.servers import NEO4J_VERSIONS, neo4j, querying

CHANGES, BATCH_ROWS = 1000, 10_000
RELEASES = ("r000001", "r000002")


def hand_written_load(keys: dict[str, str], label: str, release: OpenRelease) -> Seconds:
    """Time batched UNWIND and CREATE of the same graph, from rows that are already in memory."""
    export, batches = GraphExport(release, restricted=False), defaultdict(list)
    for node in export.nodes(None, None):
        batches[f"CREATE (n:Packhouse:{node.label}) SET n = row"].append({**node.properties, "id": node.id})
    ends = "MATCH (a:Packhouse {id: row[0]}) MATCH (b:Packhouse {id: row[1]})"
    for link in export.links(None, None):
        batches[f"{ends} CREATE (a)-[r:{link.type}]->(b) SET r = row[2]"].append([*link[1:]])

    def load() -> None:
        with querying(keys, label) as run:
            run("CREATE CONSTRAINT FOR (n:Packhouse) REQUIRE n.id IS UNIQUE")
            for statement, rows in batches.items():
                for start in range(0, len(rows), BATCH_ROWS):
                    run(f"UNWIND $rows AS row {statement}", rows=rows[start : start + BATCH_ROWS])

    return timed(load)


def two_releases(root: Path, entities: int) -> tuple[StatePaths, Seconds]:
    """Build without `neo4j`, so that no build syncs. Returns the time that the fingerprints add to a build."""
    data, state = generate.tables(entities), StatePaths.of(root)
    changing = sum(len(data[name]) for name in ("orders", "lines", "products", "customers", "tickets"))
    for name, tables in zip(RELEASES, (data, generate.with_changes(data, CHANGES / changing)), strict=True):
        generate.write(root, tables)
        subprocess.run([sys.executable, "-m", "packhouse", "build", "-w", root], check=True, capture_output=True)
        manifest = stored.read_manifest(state, name)
        added = timed(partial(save_fingerprints, state.releases / name, manifest.plan, manifest.at))
    return state, added


def sync_to(release: str, settings: Neo4j, state: StatePaths) -> Seconds:
    stored.write(state.pointer, replace(stored.require_pointer(state), release=release))
    changes = []
    seconds = timed(lambda: changes.append(sync_graph(settings, state).total()))
    if changes[0] < CHANGES / 2:
        raise SystemExit(f"The sync wrote only {changes[0]} changes.")
    return seconds


def rows(folder: Path, keys: dict[str, str], entities: int) -> Iterator[Row]:
    syncs = []
    for size in (entities // 10, entities):
        state, added = two_releases(folder / str(size), size)
        release, settings = OpenRelease(state, RELEASES[0], thorough=False), Neo4j(**keys, label=f"Synced{size}")
        if not syncs:
            hand_written_load(keys, "WarmUp", release)
        theirs, ours = hand_written_load(keys, f"Loaded{size}", release), sync_to(RELEASES[0], settings, state)
        for kind in ("wall", "processor"):
            rates = (size / getattr(one, kind) for one in (ours, theirs))
            work = f"First load of {size:,} entities, by {kind} time"
            yield Row(work, "hand-written UNWIND", *rates, "a second")
        syncs.append((settings, state))
        yield Row(f"Fingerprints in a build of {size:,} entities", "the first load", added.own, ours.processor, "s")
    # Back and forth between the two releases, and the sizes in turn, so that the server is equally warm for both.
    rounds = [[sync_to(RELEASES[(turn + 1) % 2], *copy) for copy in syncs] for turn in range(11)][4:]
    for kind in ("wall", "processor"):
        small, large = (statistics.median(getattr(one, kind) for one in some) for some in zip(*rounds, strict=True))
        work = f"Sync of {CHANGES:,} changed rows at {entities:,} entities, {kind} time"
        yield Row(work, "a tenth of the entities", large, small, "s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        size = parser.parse_args().entities
        with neo4j(Path(scratch), NEO4J_VERSIONS[-1], "-Xmx3g -XX:+UseSerialGC", f"{256 + size // 250}m") as server:
            print(table.HEAD, end="")
            for row in rows(Path(scratch), server, size):
                print(row.line(), end="", flush=True)
