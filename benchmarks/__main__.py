"""`python -m benchmarks [PART ...]` measures those parts, or all, and writes them into docs/performance.md."""

import argparse
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from benchmarks import table
from benchmarks.table import Row

PARTS = ["graph", "query", "shapes", "search", "relearn", "interfaces"]
ENTITIES = 1_000_000


def measure(part: str, folder: Path, entities: int, seconds: int) -> Iterator[Row]:
    module = import_module(f"benchmarks.{part}")
    if part in ("graph", "query"):
        yield from module.rows(folder, entities, seconds)
    elif part == "shapes":
        yield from module.extremes(folder, entities // 10)
        yield from module.olist(folder / "olist", seconds)
    else:
        yield from module.rows(folder) if part == "search" else module.rows()


def lines(part: str, entities: int, seconds: int) -> Iterator[str]:
    if part == "interfaces":
        yield import_module("benchmarks.interfaces").table()
        return
    yield table.HEAD
    with tempfile.TemporaryDirectory() as folder:
        yield from (row.line() for row in measure(part, Path(folder), entities, seconds))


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
