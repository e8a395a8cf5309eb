"""The two gates of a build: one on the modelled data, and one on the compiled release."""

from collections.abc import Collection, Mapping
from pathlib import Path

from packhouse.config import Workspace
from packhouse.errors import PackhouseError
from packhouse.pipeline.check import acceptance_frames, compiled_frames, suites, warehouse_frames
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.check.results import CheckResult, ReleaseChecks
from packhouse.pipeline.check.validation import Frame, validate
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.model.warehouse import Connection
from packhouse.pipeline.report import data_docs_pages, release_profile
from packhouse.questions.question_sets import read_cases
from packhouse.reader.journal.journal import JournalLost
from packhouse.reader.open_release import OpenRelease
from packhouse.release.manifest import PendingChange, Pointer
from packhouse.release.plan import Plan


def check_data(
    workspace: Workspace,
    plan: Plan,
    warehouse: Connection,
    landed: Mapping[str, LandedSource],
    sources: Collection[str],
) -> list[CheckResult]:
    """Run the suites on the modelled data. A suite that checks a source runs only if that source is in `sources`."""

    def frame_of(suite: suites.Suite) -> Frame | None:
        if suite.table:
            return warehouse_frames.model_frame(warehouse, plan, suite.table)
        return warehouse_frames.source_frame(workspace, landed, suite) if suite.source in sources else None

    if questions := workspace.config.gates.questions:  # a slip in it should not wait for the compile to end
        read_cases(workspace.root / questions)
    return validate(suites.load(workspace), frame_of, Redactor(plan), data_docs_pages.run_path(workspace.state, "data"))


def check_release(
    workspace: Workspace, folder: Path, base: Pointer | None, waiting: Mapping[str, PendingChange]
) -> ReleaseChecks:
    """Open the compiled release in `folder`, and run the suites on its packs, passages, questions and decisions."""
    release = OpenRelease(workspace.state, str(folder), thorough=False)  # an absolute path stands for itself
    frames, findings = release_frames(release)
    frames["passage_health"] = compiled_frames.passages_frame(release)
    live, gates, not_compared = None, workspace.config.gates, []
    if base and (gates.questions or (gates.decisions and waiting)):
        try:
            live = OpenRelease(workspace.state, base.release, thorough=True)
        except JournalLost:
            raise
        except PackhouseError as error:  # it only warns, since this build is what replaces a damaged release
            problem = f"The questions and expected decisions were not compared with the live release. {error}"
            not_compared.append(
                CheckResult(
                    "questions",
                    "The live release can be compared with.",
                    False,
                    [problem],
                    rows=1,
                    failure="The live release could not be compared with.",
                )
            )
    frames |= acceptance_frames.acceptance_frames(workspace, release, live, waiting, findings)
    findings.results = check_frames(workspace, release.manifest.plan, frames, "packs") + not_compared
    return findings


def release_frames(release: OpenRelease) -> tuple[dict[str, Frame], ReleaseChecks]:
    """Build the tables whose content can change after the build, through live events or the passing of time."""
    packs, samples = compiled_frames.packs_frame(release, release_profile.read(release.folder).sample)
    return {"pack_health": packs, "policy_health": acceptance_frames.policies_frame(release)}, ReleaseChecks(
        packs=samples
    )


def check_frames(workspace: Workspace, plan: Plan, frames: Mapping[str, Frame | None], page: str) -> list[CheckResult]:
    """Run the suites that apply to these tables, and write their Data Docs page."""
    docs = data_docs_pages.run_path(workspace.state, page)
    return validate(suites.load(workspace), lambda suite: frames.get(suite.table), Redactor(plan), docs)
