"""The results of checks. A release stores them, and the report reads them without any batch library."""

from collections.abc import Iterable

import msgspec

FILE = "findings.json"


class CheckResult(msgspec.Struct):
    """The result of one expectation. It passed if `problems` is empty."""

    suite: str
    description: str
    stops: bool
    """Whether a failure stops the release. If not, it is a warning."""
    problems: list[str]
    keys: list[str] = []
    """The keys of the failing rows, up to 1,000 for each problem."""
    rows: int = 0
    """How many rows were checked. A check with none is not counted."""


def release_files(problem: str = "", files: int = 1) -> CheckResult:
    """Return the result of verifying a release's files. `problem` is the error, if there was one."""
    problems = [f"{problem} Run `packhouse build` or `packhouse rollback`."] if problem else []
    return CheckResult("release", "Every file is as it was published.", True, problems, rows=files)


class PackSample(msgspec.Struct):
    """The size of the sampled packs of one entity type."""

    type: str
    packs: int
    tokens: dict[str, float]
    """The mean number of tokens in each slot."""


class ReleaseChecks(msgspec.Struct):
    """Everything that the checks found for one release."""

    results: list[CheckResult] = []
    packs: list[PackSample] = []
    scores: dict[str, float] = {}
    """The scores on the workspace's test questions."""
    canary_scores: dict[str, float] = {}


def refusal_reasons(results: Iterable[CheckResult]) -> list[str]:
    """Return the problems that stop a release."""
    return [problem for result in results if result.stops for problem in result.problems]


def warnings_of(results: Iterable[CheckResult]) -> list[str]:
    """Return the problems that are only warnings."""
    return [problem for result in results if not result.stops for problem in result.problems]
