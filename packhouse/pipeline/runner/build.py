"""Running the stages in order. `packhouse build` and the Airflow tasks both come through `build`."""

import logging
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from packhouse.config import Workspace
from packhouse.core import times
from packhouse.core.files import code_digest, digest
from packhouse.core.stages import STAGES, Stage
from packhouse.errors import ConfigError, PackhouseError, Refused, suggest
from packhouse.integrations import lineage_events, sync
from packhouse.pipeline import publish, report
from packhouse.pipeline.approval import policy_changes
from packhouse.pipeline.check import CheckResult, freshness, suites, warnings_of
from packhouse.pipeline.publish import first_build
from packhouse.pipeline.report import live_changes, pending_preview, release_profile
from packhouse.pipeline.report.run_log import BuildRun
from packhouse.pipeline.runner import document_backlog, relearn_step
from packhouse.pipeline.runner.inputs import BuildInputs, delete_landed_inputs, read_inputs
from packhouse.reader.journal.journal import Journal
from packhouse.release import manifest as stored
from packhouse.release import model_files
from packhouse.release.manifest import POLICY_PREFIX, Pointer

if TYPE_CHECKING:
    from packhouse.pipeline.approval.review import Proposal
    from packhouse.pipeline.runner.candidate import Candidate

__all__ = ["BuildResult", "build", "delete_landed_inputs", "require_later_clock"]

log = logging.getLogger(__name__)
_NOT_ABOUT_PACKS = {"auth", "releases", "spark", "schedules", "alerts", "sla"}


class BuildResult(msgspec.Struct):
    """What a build published, with its warnings and pending changes."""

    published: bool
    release: str | None
    """The live release, once the build has ended."""
    counts: dict[str, int] = {}
    changes: dict[str, int] = {}
    warnings: list[str] = []
    unfinished: bool = False
    """Whether the stages after `through` still have work to do."""
    waiting: list[str] = []
    """The sources, collections and policies with a change that waits for approval."""
    report: str | None = None

    def describe(self) -> list[str]:
        """Say in a few lines what was published and what changed, for a terminal or a task's log."""
        lines = [f"Warning: {warning}" for warning in self.warnings]
        if self.waiting:
            lines.append(f"A change to {', '.join(self.waiting)} waits for `packhouse approve`.")
        if not self.published:
            nothing = "Nothing else" if self.waiting else "Nothing"
            return [*lines, f"{nothing} has changed, so nothing was published. Release {self.release} is still live."]
        counts = self.counts
        held = ", ".join(f"{name} {counts[name]:,}" for name in ("entities", "edges", "events", "passages"))
        embedded = f" ({counts['embedded']:,} newly embedded)" if counts["embedded"] else ""
        lines.append(f"Published {self.release}: {held}{embedded}.")
        if self.changes:
            lines.append("Changes: " + ", ".join(f"{name} {count:,}" for name, count in self.changes.items()) + ".")
        return lines


def build(
    workspace: Workspace,
    *,
    at: int | None = None,
    allow_loss: Collection[str] = (),
    through: Stage = "publish",
    run: str | None = None,
    scheduled: bool = False,
    reuse: bool = False,
    new_history: bool = False,
) -> BuildResult:
    """Run every stage up to `through`. Calls with the same `run` continue from each other's candidate.

    With `reuse`, the sources that the last call landed are used again. A `scheduled` build leaves slow work to other
    DAGs: it holds back documents and models that are not embedded yet, and uses the nightly weights. With
    `new_history`, a workspace that has lost its history starts a new one, with the same journal and store.

    Raises `Refused` if a check fails. After any failure, the live release and history are unchanged.
    """
    with ExitStack() as held:
        with report.recording_failure(workspace.root):
            known = [*workspace.config.sources, *workspace.config.documents]
            for name in allow_loss:
                if name not in known:
                    raise ConfigError(
                        f"--allow-loss: there is no source or collection {name!r}. {suggest(name, known)}"
                    )
            lineage = lineage_events.LineageRun(workspace)
            held.enter_context(publish.publishing_lock(workspace.state, take_over=new_history))
            if new_history:
                first_build.allow_new_history(workspace.state)
            elif stored.read_pointer(workspace.state) is None:
                first_build.require_first_build(workspace.state)
            work = _Build(workspace, at, allow_loss, through, run, scheduled)
            if at is None or not (work.pointer and at == work.pointer.at):  # the same --at may find nothing new
                require_later_clock(times.now() if at is None else at, work.pointer)
        try:
            outcome = work.run(reuse)
        except Exception as error:
            refused = isinstance(error, Refused)
            attempt = work.attempt("refused" if refused else "failed", report.describe_error(error))
            report.try_to_write(workspace.root, attempt, workspace.config)
            for warning in lineage.send(None, "A check refused the build." if refused else "The build failed."):
                log.warning("%s", warning)
            raise
        finally:
            if work.journal.erasures():
                delete_landed_inputs(workspace)
        if not outcome.unfinished:
            status: report.run_log.Status = "published" if outcome.published else "unchanged"
            outcome.report = str(report.write(workspace.root, work.attempt(status, ""), workspace.config))
    if not outcome.unfinished:
        outcome.warnings += sync.sync_services(workspace.config, workspace.state).values()
        outcome.warnings += lineage.send(work.pointer)
        if outcome.waiting and pending_preview.is_due(workspace.state):
            from packhouse.pipeline.approval.preview import save_preview

            save_preview(workspace, work.proposals)
    return outcome


@dataclass
class _Build:
    """The state of one call of `build`."""

    stated: Workspace
    at: int | None
    allow_loss: Collection[str]
    through: Stage
    run_name: str | None
    scheduled: bool

    def __post_init__(self) -> None:
        self.state, self.started = self.stated.state, times.now()
        self.base = self.pointer = stored.read_pointer(self.state)
        self.journal = Journal(self.state)
        ready = document_backlog.with_ready_model(self.stated, self.base) if self.scheduled else self.stated
        self.policies = policy_changes.hold_policy_changes(ready.config, self.base, self.started)
        self.config = self.policies.config
        self.workspace = Workspace(self.stated.root, self.config)
        self.candidate: Candidate | None = None
        self.proposals: list[Proposal] | None = None
        self.notes: list[str] = []

    def attempt(self, status: "report.run_log.Status", error: str) -> BuildRun:
        """Return the record of this build for the report."""
        now = times.now()
        ended = freshness.sla_statuses(self.config, self.base, now) if self.base and status == "published" else []
        seconds, approvals = (now - self.started) / 1e6, [one for one in ended if one.sla == "cold"]
        return BuildRun(self.started, seconds, status, error, self.notes, self._results, approvals=approvals)

    @property
    def _results(self) -> list[CheckResult]:
        return self.candidate.progress.findings.results if self.candidate else []

    def run(self, reuse: bool) -> BuildResult:
        """Read the inputs and run the stages, stopping early if nothing has changed."""
        workspace, pointer = self.workspace, self.pointer
        inputs = read_inputs(self.stated, reuse_tables=reuse, reuse_documents=reuse)
        unfinished = BuildResult(False, pointer.release if pointer else None, warnings=inputs.warnings, unfinished=True)
        if self._stops_before("model"):
            return unfinished
        mapping = self.policies.whole.model_dump_json(exclude=_NOT_ABOUT_PACKS)
        settings = digest(code_digest(), mapping, suites.custom_suites_digest(workspace))
        relearn = not (self.scheduled and pointer and pointer.causes == relearn_step.rules_digest(self.config))
        learned = None if relearn else relearn_step.prepared_weights(workspace)
        defer = self.scheduled and document_backlog.needs_model(self.config)
        partly = digest(inputs.digest, document_backlog.prepared_digest(workspace)) if defer else inputs.digest
        due = bool(learned or (relearn and pointer and not pointer.relearned))
        if pointer and pointer.sources in (inputs.digest, partly) and self._is_current(pointer, settings, due):
            return self._finish(pointer, inputs)
        clock = times.now() if self.at is None else self.at
        require_later_clock(clock, pointer)

        from packhouse.pipeline.runner import model_step
        from packhouse.pipeline.runner.candidate import Candidate

        asked = repr((pointer, self.at, sorted(self.allow_loss), self.journal.erasures(), relearn, learned))
        resume = self.run_name and digest(self.run_name, partly, settings, asked)
        with Candidate(workspace, pointer, clock, resume) as candidate:
            self.candidate, progress = candidate, candidate.progress
            prepared = document_backlog.prepared_documents(workspace) if defer else None
            model_step.model_from_sources(candidate, inputs, self.policies, self.allow_loss, prepared)
            if self._stops_before("relearn"):
                return unfinished
            relearn_step.update_weights(candidate, anew=relearn)
            if self._stops_before("check"):
                return unfinished
            candidate.check(inputs.landed)
            if self._stops_before("compile"):
                return unfinished
            if progress.waiting and not self._stops_before("publish"):
                from packhouse.pipeline.approval.review import proposals_of

                self.proposals = proposals_of(self.stated, inputs, candidate)
            sources = partly if progress.deferred else inputs.digest
            as_before = pointer and settings == pointer.settings and model_step.is_unchanged(candidate)
            if pointer and as_before and self._is_whole(pointer):
                candidate.discard()
                same = replace(pointer, sources=sources, arrivals=progress.arrivals, waiting=progress.waiting)
                return self._finish(replace(same, relearned=pointer.relearned or progress.relearned), inputs)
            manifest = candidate.compile()
            if self._stops_before("verify"):
                return unfinished
            candidate.verify()
            if self._stops_before("publish"):
                return unfinished
            progress.snapshot_at = self._snapshot_at(inputs)
            self.pointer = candidate.publish(sources, settings)
            outcome = self._finish(self.pointer, inputs)
            # The manifest compares with the last build, which after a rollback is not what was live.
            moved = live_changes.read(self.state, manifest.id)
            changes = release_profile.total_changes(moved.changes) if moved else manifest.changes
            return replace(outcome, published=True, counts=manifest.counts, changes=changes)

    def _stops_before(self, stage: Stage) -> bool:
        return STAGES.index(self.through) < STAGES.index(stage)

    def _snapshot_at(self, inputs: BuildInputs) -> int | None:
        """Return the snapshot time for the warm SLA, or None if builds are run by hand and so cannot be late."""
        return inputs.read_at if self.scheduled or "schedules" in self.config.model_fields_set else None

    def _finish(self, pointer: Pointer, inputs: BuildInputs) -> BuildResult:
        """Finish a build whose `pointer` is up to date with the sources."""
        held = {
            name: one for name, one in pointer.waiting.items() if not name.startswith(POLICY_PREFIX)
        } | self.policies.waiting
        pointer = replace(pointer, snapshot_at=self._snapshot_at(inputs), waiting=held, policies=self.policies.stated)
        pointer = freshness.with_deadlines(self.config, pointer)
        if pointer != self.pointer:
            stored.write(self.state.pointer, pointer)
        relearn_step.delete_prepared_weights(self.workspace)
        # New vectors or weights are published with a snapshot that went live long before.
        is_new = self.candidate and not (self.base and self.base.snapshot_at == inputs.read_at)
        took = (times.now() - inputs.read_at) / 1e6 if is_new else None
        late = [one.problem for one in freshness.sla_statuses(self.config, pointer, times.now()) if one.breached]
        notes = freshness.schedule_warnings(self.config, pointer, took)
        if pointer.sources != inputs.digest or self.config.embedding != self.stated.config.embedding:
            notes.append("New text or a new embedding model is not live yet: it waits for the documents DAG.")
        self.notes = [*inputs.warnings, *notes]  # the report has the checks and the SLAs in their own sections
        warnings = [*inputs.warnings, *warnings_of(self._results), *late, *notes]
        waiting = [name.removeprefix("doc:") for name in pointer.waiting]
        return BuildResult(False, pointer.release, warnings=warnings, waiting=waiting)

    def _is_current(self, pointer: Pointer, settings: str, weights_due: bool) -> bool:
        wanted = {name: one.canary for name, one in pointer.waiting.items() if one.canary}
        served = dict.fromkeys(pointer.canary.changes, pointer.canary.percent) if pointer.canary else {}
        if pointer.settings != settings or wanted != served or any(one.approved_at for one in pointer.waiting.values()):
            return False
        # Neither live events nor the nightly relearning may end a rollback. The reader applies the events anyway.
        pending = self.journal.position() > pointer.journal_position or weights_due
        return not (pending and pointer.restore_to is None) and self._is_whole(pointer)

    def _is_whole(self, pointer: Pointer) -> bool:
        try:
            manifest = stored.read_manifest(self.state, pointer.release)
            stored.verify_files(self.state.releases / pointer.release, manifest, content=True)
            for name in filter(None, (manifest.tokenizer, manifest.encoder)):
                model_files.require_intact(self.state.encoders / name)
        except PackhouseError as error:
            log.warning("%s Building it again.", error)
            return False
        return True


def require_later_clock(clock: int, pointer: Pointer | None) -> None:
    """Raise an error unless the build's time is later than the last build's, and not in the future."""
    now = times.now()
    if clock > now:
        raise ConfigError(
            f"--at {times.rfc3339(clock)} is in the future: it is now {times.rfc3339(now)}. Every later build would "
            "have to wait until then, so nothing was changed. Pass an earlier time, or leave --at out."
        )
    if pointer and pointer.at > now:
        raise ConfigError(
            f"The last build's clock, {times.rfc3339(pointer.at)}, is in the future: it is now {times.rfc3339(now)}. "
            "If this machine's clock is wrong, set it. Otherwise run `packhouse recover --clock`."
        )
    if pointer and clock <= pointer.at:
        raise ConfigError(
            f"The clock must advance: the last build was at {times.rfc3339(pointer.at)}, and this one is at "
            f"{times.rfc3339(clock)}. Pass a later --at."
        )
