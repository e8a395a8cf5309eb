"""The results of checks. A release stores them, and the report reads them without any batch library."""

from collections.abc import Iterable

import msgspec

FILE = "findings.json"


class FailingRows(msgspec.Struct):
    """The rows that one problem is about."""

    problem: str
    source: str
    column: str
    keys: list[str]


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
    failure: str = ""
    """What went wrong, if it failed."""
    failing_rows: list[FailingRows] = []
    """`keys` by problem, with their source and column where those are known."""
    data_docs: str = ""
    """The name of the Data Docs page that shows this result."""
    table: str = ""
    """The quality table that was checked, if any."""

    @property
    def on_failure(self) -> str:
        """What a failure does. No build runs the checks of the SLAs or of the live release's files."""
        if not self.stops:
            return "warns"
        return "alerts" if self.suite in ("freshness", "release") or self.table == "freshness" else "stops a build"

    @property
    def heading(self) -> str:
        """What went wrong, for a check that failed."""
        return self.failure or f"This does not hold: {self.description}"


def release_files(problem: str = "", files: int = 1) -> CheckResult:
    """Return the result of verifying a release's files. `problem` is the error, if there was one."""
    problems = [f"{problem} Run `packhouse build` or `packhouse rollback`."] if problem else []
    return CheckResult(
        "release",
        "Every file is as it was published.",
        True,
        problems,
        rows=files,
        failure="The live release is damaged.",
    )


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


def with_warnings(checked: list[CheckResult], warnings: list[CheckResult]) -> list[CheckResult]:
    """Add `warnings` to the results, so that each check appears once. One that already fails stays as it is."""
    added = {(one.suite, one.description): one for one in warnings}
    pairs = [(one, added.pop((one.suite, one.description), one)) for one in checked]
    return [one if one.problems else warning for one, warning in pairs] + list(added.values())


def count_passed(results: Iterable[CheckResult]) -> str:
    """Say how many of the checks that ran have passed. The SLAs count only when one is breached."""
    ran = [one for one in results if one.problems or (one.rows and one.suite != "freshness")]
    return f"{sum(not one.problems for one in ran)} of {len(ran)} checks pass"


def refusal_reasons(results: Iterable[CheckResult]) -> list[str]:
    """Return the problems that stop a release."""
    return [problem for result in results if result.stops for problem in result.problems]


def warnings_of(results: Iterable[CheckResult]) -> list[str]:
    """Return the problems that are only warnings."""
    return [problem for result in results if not result.stops for problem in result.problems]
