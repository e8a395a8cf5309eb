"""The log of builds and health checks. Only the latest of each keeps words and keys. The rest are figures."""

from typing import Literal

import msgspec

from packhouse.pipeline.check.freshness import SlaStatus
from packhouse.pipeline.check.results import CheckResult, PackSample

Status = Literal["published", "unchanged", "refused", "failed"]
MAX_BUILDS = 200
MAX_SAMPLES = 600


class BuildRun(msgspec.Struct):
    """A build that has ended."""

    at: int
    seconds: float
    status: Status
    error: str = ""
    warnings: list[str] = []
    results: list[CheckResult] = []
    release: str | None = None
    """The one that was live afterwards."""
    approvals: list[SlaStatus] = []
    """How long each approved change that it published had waited."""


class HealthRun(msgspec.Struct):
    at: int
    release: str
    results: list[CheckResult]
    readings: list[SlaStatus]
    packs: list[PackSample] = []


class SlaSample(msgspec.Struct, array_like=True):
    at: int
    shares: dict[str, float]
    """By SLA and source: the age as a share of its limit."""


class RunLog(msgspec.Struct):
    builds: list[BuildRun] = []
    points: list[SlaSample] = []
    checkup: HealthRun | None = None
    pointer: str = ""
    """A hash of the pointer that the page was last written for."""
    name: str = ""
    """The workspace's name when packhouse.yml could last be read."""

    def add(self, run: BuildRun | HealthRun, readings: list[SlaStatus]) -> None:
        if isinstance(run, BuildRun):
            self.builds = [*map(without_details, self.builds[1 - MAX_BUILDS :]), run]
            readings = [*readings, *run.approvals]
        else:
            self.checkup = run
        shares = {
            series_name(one): round(one.seconds / one.limit_seconds, 3) for one in readings if one.seconds is not None
        }
        self.points = [*self.points[1 - MAX_SAMPLES :], SlaSample(run.at, shares)]


def without_details(build: BuildRun) -> BuildRun:
    return BuildRun(build.at, build.seconds, build.status, release=build.release)


def series_name(reading: SlaStatus) -> str:
    """All sources are read in one snapshot, so they share the warm SLA's."""
    return "warm" if reading.sla == "warm" else f"{reading.sla} {reading.source}"
