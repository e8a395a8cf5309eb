"""The two gates of a build: one on the modelled data, and one on the compiled release."""

from collections.abc import Collection, Mapping
from pathlib import Path

from packhouse.check import acceptance, compiled, suites, tables
from packhouse.check.discretion import Discretion
from packhouse.check.results import Findings, Result
from packhouse.check.validation import Frame, validate
from packhouse.errors import PackhouseError
from packhouse.land import Landed
from packhouse.live.journal import JournalLost
from packhouse.model.warehouse import Connection
from packhouse.questions.cases import read_cases
from packhouse.reader import Release
from packhouse.release.manifest import Pointer, Waiting
from packhouse.release.plan import Plan
from packhouse.report import profile, runs
from packhouse.workspace import Workspace


def check_data(
    workspace: Workspace, plan: Plan, warehouse: Connection, landed: Mapping[str, Landed], sources: Collection[str]
) -> list[Result]:
    """A suite on a source is run if that is among `sources`."""

    def frame_of(suite: suites.Suite) -> Frame | None:
        if suite.table:
            return tables.model_frame(warehouse, plan, suite.table)
        return tables.source_frame(workspace, landed, suite) if suite.source in sources else None

    if questions := workspace.config.gates.questions:  # a slip in it should not wait for the compile to end
        read_cases(workspace.root / questions)
    return validate(suites.load(workspace), frame_of, Discretion(plan), runs.data_docs(workspace.state, "data"))


def check_release(workspace: Workspace, folder: Path, base: Pointer | None, waiting: Mapping[str, Waiting]) -> Findings:
    release = Release(workspace.state, str(folder), thorough=False)  # an absolute path stands for itself
    frames, findings = release_frames(release)
    frames["passage_health"] = compiled.passages(release)
    live, gates, not_compared = None, workspace.config.gates, []
    if base and (gates.questions or (gates.decisions and waiting)):
        try:
            live = Release(workspace.state, base.release, thorough=True)
        except JournalLost:
            raise
        except PackhouseError as error:  # it only warns, since this build is what replaces a damaged release
            problem = f"The questions and expected decisions were not compared with the live release. {error}"
            not_compared.append(Result("questions", "The live release can be compared with.", False, [problem], rows=1))
    frames |= acceptance.frames(workspace, release, live, waiting, findings)
    findings.results = check_frames(workspace, release.manifest.plan, frames, "packs") + not_compared
    return findings


def release_frames(release: Release) -> tuple[dict[str, Frame], Findings]:
    """Those that live events or the clock can change after the build."""
    packs, samples = compiled.packs(release, profile.read(release.folder).sample)
    return {"pack_health": packs, "policy_health": acceptance.policies(release)}, Findings(packs=samples)


def check_frames(workspace: Workspace, plan: Plan, frames: Mapping[str, Frame | None], page: str) -> list[Result]:
    docs = runs.data_docs(workspace.state, page)
    return validate(suites.load(workspace), lambda suite: frames.get(suite.table), Discretion(plan), docs)
