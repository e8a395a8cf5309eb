"""The tables of docs/questions.md: `python -m benchmarks.retrieval DATA_FOLDER`.

Each public set is built as an ordinary workspace with the default settings, and scored as `packhouse eval` scores it.
"""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from packhouse.config import Workspace
from packhouse.pipeline.runner.build import build
from packhouse.questions.answering import ask
from packhouse.questions.evaluation import Evaluation, evaluate
from packhouse.questions.question_sets import read_cases
from packhouse.questions.retrieval import Question
from packhouse.reader import Caller, Reader
from packhouse.reader.open_release import OpenRelease

QUESTIONS = json.loads(
    (Path(__file__).parent.parent / "tests/reader/search/questions.json").read_text(encoding="utf-8")
)
BEIR = ("hotpotqa-100", "capretrieval-zh", "capretrieval-en", "cmrc2018-dev", "scifact")
FOLDERS = {
    "china-laws": ("china-laws", {"dated": True, "exclude": ["SOURCE.md"]}),
    "github-site-policy": ("github-site-policy/2026-03-23", {}),
}
CHANNELS = ("keywords", "vectors", "fused_without_graph", "fused")
ANYONE = Caller({})


def built(name: str, data: Path, scratch: Path) -> OpenRelease:
    if name in FOLDERS:
        folder, settings = FOLDERS[name]
        config = {"documents": {"corpus": {"path": str(data / folder), **settings}}}
    else:
        config = {
            "sources": {"corpus": {"path": str(data / name / "corpus.jsonl")}},
            "documents": {"corpus": {"source": "corpus", "key": "_id", "title": "title", "text": "text"}},
        }
    root = scratch / name
    root.mkdir(parents=True, exist_ok=True)
    (root / "packhouse.yml").write_text(json.dumps({"access": {"default": "everyone"}, **config}, ensure_ascii=False))
    build(Workspace.open(root), allow_loss=["corpus"])
    return Reader(root).release()


def ranking(name: str, release: OpenRelease, data: Path) -> None:
    """The defaults were tuned on the even-numbered queries."""
    cases = read_cases(data / name)
    halves = [evaluate(release, ANYONE, cases[start::2]) for start in (0, 1)]

    def mean(parts: Sequence[Evaluation], channel: str, measure: str) -> float:
        scores = [score for part in parts for score in part.scores if score.channel == channel]
        return fmean([getattr(score, measure) for score in scores], [score.questions for score in scores])

    for measure in ("ndcg_at_10", "recall_at_5"):
        cells = [*(mean(halves, channel, measure) for channel in CHANNELS), mean(halves[1:], "fused", measure)]
        print(f"| {name} | {measure} | " + " | ".join(f"{cell:.4f}" for cell in cells) + " |", flush=True)
    print(
        f"{name}: packs hold {mean(halves, 'pack', 'recall'):.1%} of what is relevant in "
        f"{mean(halves, 'pack', 'tokens'):.0f} tokens, and "
        f"{sum(half.answerable_refused for half in halves) / len(cases):.1%} are insufficient"
    )


def refusals(name: str, release: OpenRelease, data: Path) -> None:
    other = "hotpotqa-100" if name in ("scifact", *FOLDERS) else "scifact"
    asked = {kind: QUESTIONS[kind] for kind in (name, "off-topic") if kind in QUESTIONS}
    for kind, queries in (asked | {other: [case.query for case in read_cases(data / other)[:100]]}).items():
        started = time.process_time()
        refused = fmean(ask(release, ANYONE, Question(q)).assembly.status == "insufficient" for q in queries)
        each = 1000 * (time.process_time() - started) / len(queries)
        print(f"{name}: {refused:.1%} of the {kind} questions are insufficient; {each:.0f} ms of CPU each", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--workspaces", type=Path, default=Path("build/retrieval"), help="they keep their vectors")
    parser.add_argument("--sets", nargs="+", choices=[*BEIR, *FOLDERS], default=[*BEIR, *FOLDERS])
    given = parser.parse_args()
    print("| Set | Measure | " + " | ".join(CHANNELS) + " | fused, held out |")
    for chosen in given.sets:
        live = built(chosen, given.data.resolve(), given.workspaces)
        ask(live, ANYONE, Question("load the encoder"))
        if chosen in BEIR:
            ranking(chosen, live, given.data)
        refusals(chosen, live, given.data)
