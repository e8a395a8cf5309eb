"""`python -m benchmarks [PART ...]` measures those parts, or all, and writes them into docs/performance.md."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import table
from benchmarks.table import Row

PARTS = ["graph", "shapes", "search", "relearn", "interfaces"]
ENTITIES = 1_000_000


def measure(part: str, entities: int, seconds: int) -> Iterator[Row]:
    if part == "graph":
        from benchmarks import graph

        with tempfile.TemporaryDirectory() as folder:
            yield from graph.rows(Path(folder), entities, seconds)
    elif part == "shapes":
        from benchmarks import shapes

        with tempfile.TemporaryDirectory() as folder:
            yield from shapes.extremes(Path(folder), entities // 10)
            yield from shapes.olist(Path(folder, "olist"), seconds)
    elif part == "search":
        from benchmarks import search

        with tempfile.TemporaryDirectory() as folder:
            yield from search.rows(Path(folder))
    else:
        from benchmarks import relearn

        yield from relearn.rows()


def lines(part: str, entities: int, seconds: int) -> Iterator[str]:
    if part == "interfaces":
        from benchmarks import interfaces

        yield interfaces.table()
    else:
        yield table.HEAD
        yield from (row.line() for row in measure(part, entities, seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--entities", type=int, default=ENTITIES, help="At another size, the page is left as it is.")
    parser.add_argument("--seconds", type=int, default=10, help="How long each server is loaded.")
    options = parser.parse_args()
    for name in options.parts:
        if name not in PARTS:
            parser.error(f"choose from {PARTS}")
        written = ""
        for line in lines(name, options.entities, options.seconds):
            written += line
            print(line, end="", flush=True)
        if options.entities == ENTITIES:
            table.write(name, written)
