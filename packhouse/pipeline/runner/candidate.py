"""A build in progress: a copy of history, dbt's warehouse and a release, none of which is served
until it is published.
"""

import logging
import shutil
from contextlib import AbstractContextManager
from types import TracebackType
from typing import Self

from packhouse.config import Workspace
from packhouse.errors import Refused
from packhouse.pipeline import publish
from packhouse.pipeline.check import gates, refusal_reasons, results
from packhouse.pipeline.check.freshness import with_deadlines
from packhouse.pipeline.erasure.purge_copies import purge_copies
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.model import warehouse as house
from packhouse.pipeline.publish.first_build import LAST_RELEASE, record_release_number
from packhouse.pipeline.report import live_changes
from packhouse.pipeline.runner.compile_step import compile_candidate
from packhouse.pipeline.runner.progress import BuildProgress
from packhouse.reader.journal.journal import Journal
from packhouse.release import manifest as stored
from packhouse.release.manifest import BuildState, Manifest, Pointer
from packhouse.release.plan import Plan

log = logging.getLogger(__name__)


class Candidate:
    """One build's working folder. `model_step` fills its warehouse, and the later stages are its methods."""

    def __init__(self, workspace: Workspace, base: Pointer | None, clock: int, resume: str | None = None) -> None:
        self.workspace, self.journal, self.base = workspace, Journal(workspace.state), base
        self.state, self.folder = workspace.state, workspace.state.candidate
        self.release, self._file = self.folder / "release", self.folder / "progress.json"
        self.number = (base.number if base else self.journal.noted(LAST_RELEASE)) + 1
        earlier = stored.read(self._file, BuildProgress) if resume and self._file.exists() else None
        if earlier and earlier.resume == resume:
            self.progress = earlier
        else:
            self.discard()
            self.folder.mkdir()
            self.progress = BuildProgress(resume=resume, clock=clock)

    def __enter__(self) -> Self:
        self._file.unlink(missing_ok=True)  # a stage that is killed half-way must not be resumed
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error or not self.progress.resume:
            self.discard()
        elif self.folder.exists():
            stored.write(self._file, self.progress)

    def discard(self) -> None:
        """Delete the candidate's folder."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def opened(self) -> AbstractContextManager[house.Connection]:
        """Open the candidate's DuckDB warehouse."""
        return house.open_warehouse(self.folder)

    @property
    def plan(self) -> Plan:
        """The mapping, resolved against the sources by the model stage."""
        assert self.progress.plan, "the model stage comes first"
        return self.progress.plan

    def check(self, landed: dict[str, LandedSource]) -> None:
        """Check the modelled data, before time is spent on compiling it. Raises `Refused`."""
        progress = self.progress
        if not progress.checked:
            log.info("Checking")
            sources = landed.keys() - progress.held
            with self.opened() as warehouse:
                progress.findings.results = gates.check_data(self.workspace, self.plan, warehouse, landed, sources)
            progress.checked = True
        self._refuse_on_failure()

    def compile(self) -> Manifest:
        """Compile the release, unless an earlier task has, and return its manifest."""
        if not self.progress.manifest:
            log.info("Compiling packs")
            self.progress.manifest = compile_candidate(self)
        return self.progress.manifest

    def verify(self) -> None:
        """Check the compiled release, as a reader would serve it. Raises `Refused`."""
        progress = self.progress
        if not progress.verified:
            self.compile()
            log.info("Checking the packs")
            found = gates.check_release(self.workspace, self.release, self.base, progress.waiting)
            found.results[:0] = progress.findings.results
            progress.findings, progress.verified = found, True
            stored.write(self.release / results.FILE, found)
        self._refuse_on_failure()

    def _refuse_on_failure(self) -> None:
        if reasons := refusal_reasons(self.progress.findings.results):
            live = f"Release {self.base.release} is still live" if self.base else "Nothing is published"
            raise Refused(
                "\n".join([f"The build was refused. {live}, and history is as it was.", *(f"- {r}" for r in reasons)])
            )

    def publish(self, sources: str, settings: str) -> Pointer:
        """Commit the candidate's history and release, and return the new pointer."""
        release, progress, config = self.compile().id, self.progress, self.workspace.config
        progress.relearned |= not config.causes
        pointer = Pointer(
            release=release,
            newest=release,
            history=f"{release}.duckdb",
            number=self.number,
            at=progress.clock,
            sources=sources,
            settings=settings,
            **{name: getattr(progress, name) for name in BuildState.__struct_fields__},
        )
        pointer = with_deadlines(config, pointer)
        publish.commit(self.state, pointer, self.release, house.history_file(self.folder))
        self.discard()
        # dbt compared the sources with the last build, which is not always what was live.
        before = self.base
        measured = not before or not (
            progress.rules_of or progress.erased or before.restore_to or before.release != before.newest
        )
        live_changes.record(
            self.state, before.release if before else None, release, progress.changes if measured else None
        )
        publish.prune_releases(self.state, pointer, config.releases.keep)
        record_release_number(self.journal, pointer.number)
        if progress.erased:
            purge_copies(self.workspace, self.journal, pointer, progress.embedded_texts)
        return pointer
