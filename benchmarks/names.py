"""Finding a misspelt name among people who all have one, beside the time of embedding the same question."""

import csv
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.table import HEAD, Row, median_ms
from packhouse.questions.entity_resolution import Resolution, resolve_entities
from packhouse.reader import Caller, Reader
from tests.support import Site

_CONFIG = """
access: {default: {any: ["roles:support", "region:{region}"]}}
sources: {people: {path: people.csv}}
entities:
  Customer: {source: people, key: id, label: "{first_name} {last_name}"}
documents: {rules: {path: rules, access: everyone}}
"""
_SYLLABLES = [first + vowel + last for first in "bdfghklmnprstvw" for vowel in "aeiou" for last in ("", "n", "r", "l")]
_QUESTIONS = 200


def rows(folder: Path, entities: int) -> Iterator[Row]:
    """Names are skewed as real ones are: of a million people, about 22,000 share the commonest first name."""
    dice = np.random.default_rng(1)

    def names(distinct: int, syllables: int) -> list[str]:
        known = ["".join(parts).title() for parts in dice.choice(_SYLLABLES, (distinct, syllables)).tolist()]
        return [known[place] for place in (distinct * dice.random(entities) ** 2).astype(int).tolist()]

    first, last = names(2000, 2), names(max(1, entities // 4), 3)
    site = Site(folder, _CONFIG, {"rules/returns.md": "# Returns\n\nGoods may be returned within 14 days."})
    with (folder / "people.csv").open("w", newline="") as file:
        people = zip(range(entities), first, last, dice.integers(0, 10, entities).tolist(), strict=True)
        csv.writer(file).writerows([("id", "first_name", "last_name", "region"), *people])
    site.build()
    release, caller = Reader(folder).release(), Caller({"roles": "support"})

    def resolve(question: str) -> Resolution:
        with release.view(caller, None) as view:
            return resolve_entities(release, caller, view, question)

    asked = {}
    for key in dice.integers(0, entities, _QUESTIONS).tolist():
        cut = int(dice.integers(1, len(last[key]) - 1))
        swapped = last[key][:cut] + last[key][cut + 1] + last[key][cut] + last[key][cut + 2 :]
        asked[f"what is the latest order of {first[key]} {swapped}?".lower()] = f"Customer:{key}"
    for question, entity in asked.items():
        found = resolve(question)
        assert entity in {*(one.id for one in found.anchors), *(own for one in found.ambiguous for own in one.ids)}
    ours, theirs = median_ms(resolve, asked), median_ms(release.index.embed, asked)
    yield Row("Find a name with a typo", "Embedding the same question", ours, theirs, "ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(HEAD + "".join(row.line() for row in rows(Path(scratch), int(sys.argv[1]))))
