"""What checks find. A release keeps it, and the report reads it with no batch library."""

from collections.abc import Iterable

import msgspec

FILE = "findings.json"


class CheckResult(msgspec.Struct):
    suite: str
    description: str
    stops: bool
    """Whether a failure refuses the release."""
    problems: list[str]
    keys: list[str] = []
    """Of the rows that fail, up to 1,000 for each problem."""
    rows: int = 0
    """How many rows were looked at. With none, the check had nothing to say."""


def release_files(problem: str = "", files: int = 1) -> CheckResult:
    """The result of reading a release's files, with the `problem` that stopped it, if any."""
    problems = [f"{problem} Run `packhouse build` or `packhouse rollback`."] if problem else []
    return CheckResult("release", "Every file is as it was published.", True, problems, rows=files)


class PackSample(msgspec.Struct):
    type: str
    packs: int
    tokens: dict[str, float]
    """The mean, by slot."""


class ReleaseChecks(msgspec.Struct):
    results: list[CheckResult] = []
    packs: list[PackSample] = []
    scores: dict[str, float] = {}
    """Of the workspace's question set."""
    canary_scores: dict[str, float] = {}


def refusal_reasons(results: Iterable[CheckResult]) -> list[str]:
    return [problem for result in results if result.stops for problem in result.problems]


def warnings_of(results: Iterable[CheckResult]) -> list[str]:
    return [problem for result in results if not result.stops for problem in result.problems]
