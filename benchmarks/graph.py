"""Building, serving and updating a generated graph."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks import generate, request_time, serving
from benchmarks.table import Row
from packhouse.core.decimal_json import encode
from packhouse.core.state_paths import StatePaths
from packhouse.packs.assemble import entity_pack
from packhouse.reader import Caller, Reader
from packhouse.serving.bearer_tokens import sign_development_token
from packhouse_online import create_app


def build(root: Path) -> tuple[float, float]:
    """Seconds and peak gigabytes of `packhouse build` in a new process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "packhouse", "build", "-w", root], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("The build failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def rows(folder: Path, entities: int, seconds: int) -> Iterator[Row]:
    data = {size: generate.tables(size) for size in (entities // 100, entities // 10, entities)}
    roots, built = {size: folder / str(size) for size in data}, {}
    for size, tables in data.items():
        generate.write(roots[size], tables)
        built[size] = build(roots[size])
        serving.write_requests(roots[size], serving.requests(tables, 50_000))
    root, (full, gigabytes), orders = roots[entities], built[entities], len(data[entities]["orders"])
    request_time.load(root)
    sample = serving.requests(data[entities], 1000)
    require_same_packs(root, sample)
    work = f"Full build, {entities:,} entities and three edges for each ({gigabytes:.1f} GB)"
    yield Row(work, "a tenth of the size", full, built[entities // 10][0], "s")
    yield tokens("Tokens in a pack", root, sample)
    yield Row("Rebuild after no change", "the full build", build(root)[0], full, "s")
    generate.write(root, generate.with_changes(data[entities], 0.01))
    yield Row("Rebuild after 1% of rows change", "the full build", build(root)[0], full, "s")
    [release] = (root / ".packhouse/releases").glob("r*2")
    yield Row("Size of a release", "its CSV files", size_mb(release.rglob("*")), size_mb(root.glob("*.csv")), "MB")

    with serving.served(partial(request_time.create_app, root)) as (address, _):
        queried = serving.load(address, root, seconds)
    tiny = roots[entities // 100]
    with serving.served(partial(create_app, tiny)) as (address, _), serving.live_updates(address, tiny, orders // 100):
        small = serving.load(address, tiny, seconds)
    with serving.served(partial(create_app, root)) as (address, server):
        with serving.live_updates(address, root, orders):
            ours = serving.load(address, root, seconds)
        memory = serving.worker_memory(server)
        strained = list(under_strain(address, server, root, ours, seconds))
        burst = events_until_visible(address, root, orders)
    with serving.served(partial(serving.bare_app, int(ours.size))) as (address, _):
        bare = serving.load(address, root, seconds)
    work = f"Pack by id over HTTP, {entities:,} entities ({ours.size / 1000:.1f} KB each)"
    yield Row(work, "the same pack from ladybug", ours.rate, queried.rate, "a second")
    yield Row("The same", "a bare Flask view of as many bytes", ours.rate, bare.rate, "a second")
    yield Row("The same, p99", "that view's", ours.p99_ms, bare.p99_ms, "ms")
    yield Row("The same, median", f"itself at {entities // 100:,}", ours.median_ms, small.median_ms, "ms")
    yield Row("A worker's own memory, with the tokenizer", "all that it has mapped in", *memory, "MB")
    yield from strained
    yield burst


def require_same_packs(root: Path, chosen: list[tuple[str, dict]]) -> None:
    baseline, reader = request_time.Assembler(root), Reader(root)
    for entity, claims in chosen:
        if entity_pack(reader.release(), Caller(claims), entity).text() != baseline.pack(Caller(claims), entity).text():
            raise SystemExit(f"The baseline gives another pack for {entity}.")


def tokens(work: str, root: Path, chosen: list[tuple[str, dict]]) -> Row:
    reader, as_text, as_json = Reader(root), 0, 0
    for entity, claims in chosen:
        ours = entity_pack(reader.release(), Caller(claims), entity)
        facts = [
            {name: fragment[name] for name in ("id", "source", "updated_at", "via")}
            | {"data": fragment.get("data", fragment["text"])}
            for fragment in json.loads(encode(ours.pack()))["fragments"]
        ]
        as_text += ours.fitted.tokens
        as_json += reader.release().graph.count([encode(facts).decode()])[0]
    means = as_text / len(chosen), as_json / len(chosen)
    return Row(work, "the same facts as compact JSON", *means, "tokens")


def under_strain(address: str, server: int, root: Path, steady: serving.Load, seconds: int) -> Iterator[Row]:
    """The release that is published adds a document and the embedding model, which the questions then use."""
    crowded = serving.load(address, root, seconds, 2000)
    yield Row("Packs on 2,000 connections, with no error", "itself on 8", crowded.rate, steady.rate, "a second")
    (root / "help").mkdir()
    (root / "help/returns.md").write_text("# Returns\n\nA broken parcel is refunded within 14 days.\n")
    config = generate.CONFIG.replace("embedding: none", "documents: {help: {path: help}}")
    (root / "packhouse.yml").write_text(config)
    packs, questions = root / "requests.txt", root / "questions.txt"
    publishing = serving.load_during(lambda: (build(root), time.sleep(2)), address, packs)
    work = "Packs beside a build and its publishing, with no error, p99"
    yield Row(work, "itself alone", publishing.p99_ms, steady.p99_ms, "ms")
    token = sign_development_token(StatePaths.of(root), {"roles": "support"}, 3600)
    questions.write_text("".join(f"/v1/search?q=when+is+parcel+{n}+refunded {token}\n" for n in range(1000)))
    serving.load_during(partial(time.sleep, 3), address, questions, 1)
    beside = []
    serving.load_during(lambda: beside.append(serving.load(address, root, seconds)), address, questions, 200)
    yield Row("Packs beside 200 connections of questions", "itself alone", beside[0].rate, steady.rate, "a second")
    yield Row("The same, p99", "itself alone", beside[0].p99_ms, steady.p99_ms, "ms")
    # It is answered after the questions that still wait, which would otherwise slow whatever is measured next.
    serving.HTTP.get(f"{address}/v1/search?q=parcel", headers={"Authorization": f"Bearer {token}"}).raise_for_status()
    memory = serving.worker_memory(server)
    yield Row("A worker's own memory, with the query encoder too", "all that it has mapped in", *memory, "MB")


def events_until_visible(address: str, root: Path, orders: int) -> Row:
    sent = serving.events(orders, 100_000, "burst")
    last = max(sent, key=lambda event: event["id"])
    token = sign_development_token(StatePaths.of(root), {"roles": "support"}, 3600)
    start = time.perf_counter()
    serving.post(address, root, sent)
    url, headers = f"{address}/v1/packs/{last['entity'].replace(':', '/')}", {"Authorization": f"Bearer {token}"}
    if last["set"]["status"] not in serving.HTTP.get(url, headers=headers).text:
        raise SystemExit("An acknowledged event is not visible.")
    ours = time.perf_counter() - start
    with closing(sqlite3.connect(root / "bare.sqlite")) as bare:
        bare.executescript(
            "pragma journal_mode = wal; pragma synchronous = full; create table events (id unique, body)"
        )
        start = time.perf_counter()
        with bare:
            bare.executemany("insert into events values (?, ?)", [(event["id"], json.dumps(event)) for event in sent])
        inserted = time.perf_counter() - start
    return Row("100,000 live events over HTTP until visible", "a bare SQLite bulk insert", ours, inserted, "s")


def size_mb(paths: Iterator[Path]) -> float:
    return sum(path.stat().st_size for path in paths if path.is_file()) / 2**20
