"""Scores packs on the tasks of τ-bench retail: `python -m benchmarks.tau_retail DATA_FOLDER --split dev`.

It builds examples/tau-retail, and sends each task's request as that task's user, with the default settings. A task
passes if the text of that one pack holds every id in `needs`.
"""

import argparse
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from packhouse.config import Workspace
from packhouse.pipeline.runner.build import build
from packhouse.questions.answering import ask
from packhouse.questions.retrieval import Question
from packhouse.reader import Caller, Reader
from packhouse.reader.open_release import OpenRelease

EXAMPLE = Path(__file__).parent.parent / "examples" / "tau-retail" / "packhouse.yml"


class Outcome(NamedTuple):
    request: str
    missing: list[str]
    tokens: int


def score(release: OpenRelease, tasks: Path, split: str) -> Iterator[Outcome]:
    for task in map(json.loads, tasks.read_text(encoding="utf-8").splitlines()):
        if task["split"] == split:
            pack = ask(release, Caller({"user_id": task["user_id"]}), Question(task["request"])).assembly
            words = set(re.findall(r"#?\w+", pack.text()))
            yield Outcome(task["request"], [need for need in task["needs"] if need not in words], pack.pack().tokens)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds tau-retail/")
    parser.add_argument("--split", nargs="+", choices=["train", "dev", "test"], default=["dev"])
    parser.add_argument("--workspace", type=Path, default=Path("build/tau-retail"))
    parser.add_argument("--misses", action="store_true", help="print each task that fails")
    given = parser.parse_args()
    os.environ["PACKHOUSE_DATA"] = str(given.data.resolve())
    given.workspace.mkdir(parents=True, exist_ok=True)
    shutil.copy(EXAMPLE, given.workspace)
    build(Workspace.open(given.workspace))
    live = Reader(given.workspace).release()
    print("| Split | Tasks | Packs with every id | Mean tokens | Most tokens |\n|---|--:|--:|--:|--:|")
    for name in given.split:
        outcomes = list(score(live, given.data / "tau-retail" / "tasks.jsonl", name))
        passed, tokens = sum(not one.missing for one in outcomes), [one.tokens for one in outcomes]
        share = f"{passed} ({passed / len(outcomes):.1%})"
        print(f"| {name} | {len(outcomes)} | {share} | {fmean(tokens):,.0f} | {max(tokens):,} |", flush=True)
        for one in outcomes if given.misses else ():
            if one.missing:
                print(f"  {', '.join(one.missing)}: {one.request}")
