"""Data of other shapes than the generator's: the extremes, and a real set."""

import os
import random
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb

from benchmarks import graph, serving
from benchmarks.table import Row, median_ms
from packhouse import bundled
from packhouse.core import times
from packhouse.packs.assemble import entity_pack
from packhouse.reader import Caller, Reader
from packhouse_online import create_app

CONFIG = """
embedding: none
access: {default: {any: ["roles:support"]}}
sources: {parts: {path: parts.csv}}
entities:
  Part: {source: parts, key: id, access: {any: ["roles:support", "team:{team}"]}}
  Hub: {}
relations: [{type: IN, source: parts, from: {Part: id}, to: {Hub: hub}}]
events: {log: {source: parts, entity: {Hub: hub}, activity: activity, time: happened_at}}
causes: [{events: log, within: 1h, lookback: all}]
"""
STAFF = {"roles": "support"}


def extremes(folder: Path, rows: int) -> Iterator[Row]:
    """Each row is an edge and an event. One hub has them all, or each of many has ten."""
    seconds = {}
    for name, hubs in (("hub", 1), ("even", rows // 10)):
        (root := folder / name).mkdir()
        (root / "packhouse.yml").write_text(CONFIG)
        duckdb.sql(f"""
            select n as id, n * {hubs} // {rows} as hub, n % 5000 as team, 'step ' || hash(n) % 12 as activity,
                timestamp '2024-01-01' + to_minutes(n) as happened_at
            from range({rows}) as numbers (n)
        """).write_csv(str(root / "parts.csv"))
        seconds[name] = graph.build(root)[0]
    work = f"Build and relearning where one entity has {rows:,} edges and as many events"
    yield Row(work, "as many rows, ten to an entity", seconds["hub"], seconds["even"], "s")

    hub, even = Reader(folder / "hub"), Reader(folder / "even")
    packs = (median_ms(partial(_pack, reader, Caller(STAFF)), ["Hub:0"] * 99) for reader in (hub, even))
    yield Row("That entity's pack", "one with ten of each", *packs, "ms")
    changed = (median_ms(partial(_step_and_pack, reader), range(9)) for reader in (hub, even))
    yield Row("A live step of it, and its pack", "one with ten of each", *changed, "ms")
    first = (median_ms(partial(_pack_for_new_caller, even, labels), range(99)) for labels in (1000, 1))
    yield Row("The first pack of a caller with 1,000 labels", "one with 1", *first, "ms")


def _pack(reader: Reader, caller: Caller, entity: str) -> None:
    entity_pack(reader.release(), caller, entity)


def _step_and_pack(reader: Reader, number: int) -> None:
    step = {"id": str(number), "entity": "Hub:0", "at": times.rfc3339(times.now()), "activity": "step 1"}
    reader.submit(None, [step])
    entity_pack(reader.release(), Caller(STAFF), "Hub:0")


def _pack_for_new_caller(reader: Reader, labels: int, number: int) -> None:
    entity_pack(reader.release(), Caller({"team": [str(number + n) for n in range(labels)]}), f"Part:{number}")


def olist(root: Path, seconds: int) -> Iterator[Row]:
    """Where `PACKHOUSE_DATA` holds the data. Its packs have passages, rates and a budget that they exceed."""
    if not Path(os.environ.get("PACKHOUSE_DATA", ""), "olist-sample").is_dir():
        return
    shutil.copytree(bundled("examples") / "olist", root)
    with (root / "packhouse.yml").open("a") as config:
        config.write("\nembedding: none\n")
    graph.build(root)
    ids = Reader(root).release().graph.ids
    dice = random.Random(5)
    chosen = [(ids[dice.randrange(len(ids))], {"sub": f"staff{n % 300}", **STAFF}) for n in range(20_000)]
    serving.write_requests(root, chosen)
    with serving.served(partial(create_app, root)) as (address, _):
        ours = serving.load(address, root, seconds)
    with serving.served(partial(serving.bare_app, int(ours.size))) as (address, _):
        bare = serving.load(address, root, seconds)
    work = f"Olist: pack by id over HTTP ({ours.size / 1000:.1f} KB each)"
    yield Row(work, "a bare Flask view of as many bytes", ours.rate, bare.rate, "a second")
    yield graph.tokens("Olist: tokens in a pack", root, chosen[:1000])
