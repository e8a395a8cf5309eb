"""Decides which sources to read and in what order, and keeps the folder of landed files consistent."""

import dataclasses
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from packhouse.config import Workspace
from packhouse.config.sources import Provenance
from packhouse.core.files import digest, load_cached, remove_all_but, save_cached
from packhouse.core.headers import normalise_header
from packhouse.errors import DataError, PackhouseError
from packhouse.pipeline.land import file_fingerprints, line_breaks, nested_sources, overlaps, used_columns
from packhouse.pipeline.land.database_snapshot import DatabaseSnapshot, group_by_database
from packhouse.pipeline.land.decision_selection import select_decisions
from packhouse.pipeline.land.file_fingerprints import Fingerprint
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.landed_source import VERSION, LandedSource, LandingRecord
from packhouse.pipeline.land.new_columns import NewColumns
from packhouse.pipeline.land.source_order import LandPlan, SourceStep, order_sources
from packhouse.release.manifest import read_pointer

log = logging.getLogger(__name__)
_ATTEMPTS = 3
_FILES_AT_ONCE = 2
"""DuckDB reads a file of some tens of megabytes on one core."""
_COPIES = "copies"
_NOT_ABOUT_READING = {*Provenance.model_fields, "max_loss", "access", "reveals"}


def land(workspace: Workspace, *, hide_values: bool = False) -> dict[str, LandedSource]:
    """Land every source that has changed, each after its inputs. The caller must hold the build lock.

    With `hide_values`, no error or warning quotes a value.
    """
    workspace.state.create()
    folder = workspace.state.landed / "sources"
    folder.mkdir(parents=True, exist_ok=True)
    steps = _plan(workspace, folder / "plan.json").steps
    steps = {name: replace(step, hide_values=step.hide_values or hide_values) for name, step in steps.items()}
    endings = line_breaks.load_line_breaks(workspace.state)
    jobs = {name: _job(workspace, name, step, endings.get(name, {})) for name, step in steps.items()}
    with _explained(*jobs):
        jobs = overlaps.with_rule_columns(jobs)
    landed: dict[str, LandedSource] = {}
    places: dict[str, overlaps.Places] = {}
    unrecorded = line_breaks.built_without_record(workspace, endings)
    new_columns = NewColumns(workspace, {name: step.inputs for name, step in steps.items()})

    def task(name: str) -> _Task:
        job, step = jobs[name], steps[name]
        if job.source.journal and (pointer := read_pointer(workspace.state)) and pointer.restore_to is not None:
            step = replace(step, volatile=False)  # like live events, decisions must not end a rollback
        return _Task(job, step, new_columns.inputs_without_held(name, landed), folder, unrecorded.get(name))

    def refresh(names: list[str]) -> dict[str, LandedSource]:
        with _explained(*names):
            found = _refresh(tasks := [task(name) for name in names])
            places.update({one.job.name: overlaps.places_of(one.job, one.files) for one in tasks})
            return found

    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        for group in pool.map(
            refresh, group_by_database({name: _places(job) for name, job in jobs.items() if job.source.path})
        ):
            landed |= group
    for names in group_by_database({name: _places(job) for name, job in jobs.items() if job.source.url}):
        landed |= refresh(names)
    for name in steps:
        landed |= {} if name in landed else refresh([name])
    line_breaks.save_line_breaks(workspace.state, endings, landed)
    marked = new_columns.mark_held_columns({name: landed[name] for name in steps})
    marked = {
        name: replace(one, overlaps=overlaps.overlapping(name, jobs, places, landed)) for name, one in marked.items()
    }
    files = (Path(one.file).name for one in (*landed.values(), *marked.values()))
    remove_all_but(folder, {"plan.json", *map(_receipt_name, landed), *files})
    if (copies := workspace.state.landed / _COPIES).is_dir():
        remove_all_but(copies, {job.copies.name for job in jobs.values() if job.source.location})
    return marked


@contextmanager
def _explained(*names: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        named = ", ".join(map(repr, names))
        raise PackhouseError(f"Source {named} could not be landed: {error}. Mend that and build again.") from error


def _plan(workspace: Workspace, path: Path) -> LandPlan:
    """Return the landing plan.

    It is cached, since loading the SQL parser takes longer than a whole run with no change.
    """
    config, columns = workspace.config, used_columns.used_by_workspace(workspace)
    sources = [
        (name, one.sql, one.nested, one.keep, one.origin, config.uses(name)) for name, one in config.sources.items()
    ]
    recipe = digest(repr([VERSION, sources, columns]))
    if (stored := load_cached(path, LandPlan)) is None or stored.recipe != recipe:
        save_cached(path, stored := LandPlan(recipe, order_sources(config, columns)))
    return stored


def _job(workspace: Workspace, name: str, step: SourceStep, endings: line_breaks.LineBreaks) -> LandJob:
    config, source = workspace.config, workspace.config.sources[name]
    restricted = [
        normalise_header(column) for one in config.entities.values() if one.source == name for column in one.restricted
    ]
    # Sources that read the same remote files share one copy of them.
    same = (other for other, one in config.sources.items() if (one.path, one.options) == (source.path, source.options))
    copies = workspace.state.landed / _COPIES / digest(next(same) if source.path else name, source.location or "")
    return LandJob(
        name,
        source,
        copies if source.path and source.is_remote else workspace.root,
        config.timezone,
        uses=config.uses(name),
        passed_keys=step.passed_keys,
        restricted=restricted,
        hide_values=step.hide_values,
        decisions=select_decisions(config, name) if source.journal else None,
        columns=None if step.columns is None else frozenset(step.columns),
        line_breaks=endings,
        kept=step.kept,
        split_columns=nested_sources.split_columns(config, name),
        copies=copies,
    )


def _places(job: LandJob) -> set[object]:
    """Return the files or the database that a source reads."""
    if job.source.url:
        from packhouse.pipeline.land.readers import database_server

        return {database_server.database_of(job)}
    if job.source.is_remote:
        return {job.copies}
    return {(job.root / file).resolve() for file in file_fingerprints.source_files(job)}


def _receipt_name(name: str) -> str:
    return f"{digest(name)}.json"


class _Task:
    """The landing of one source, with the record of its previous landing."""

    def __init__(
        self, job: LandJob, step: SourceStep, inputs: list[LandedSource], folder: Path, unrecorded_at: int | None
    ) -> None:
        """`unrecorded_at` is when the source was last built, in nanoseconds, if that build recorded no line breaks."""
        self._unrecorded_at = unrecorded_at
        self.job, self._step, self._inputs, self._folder = job, step, inputs, folder
        self._receipt = folder / _receipt_name(job.name)
        self._old = load_cached(self._receipt, LandingRecord)
        self._recipe = digest(
            job.source.model_dump_json(exclude=_NOT_ABOUT_READING),
            repr([VERSION, job.timezone, sorted({(use.column, use.role) for use in job.uses}), job.passed_keys]),
            repr(
                [job.restricted, job.hide_values, job.columns and sorted(job.columns)]
            ),  # stored warnings may quote values
            *(f"{one.name}:{one.digest}:{one.arranged_by}:{list(one.columns)}" for one in inputs),
            repr([job.kept, job.split_columns]),
            *([repr(job.decisions)] if job.decisions else []),
        )
        self.files: list[str] = []
        self.stamps = self._old.stamps if self._old else {}

    def refresh_fingerprints(self, known: dict[str, Fingerprint]) -> bool:
        """Fingerprint the files and add them to `known`. Returns whether they are untouched since the last call."""
        before, self.files = self.stamps, file_fingerprints.source_files(self.job)
        self.stamps = file_fingerprints.take_fingerprints(self.job.root, self.files, before | known)
        known.update(self.stamps)
        return file_fingerprints.is_untouched(before, self.stamps)

    def unchanged(self) -> LandedSource | None:
        """Return the previous landing if it can be reused, or else None."""
        old = self._old
        if old and old.recipe == self._recipe and not self._step.volatile:
            file = self._folder / Path(old.landed.file).name  # the workspace may have moved
            if (
                file_fingerprints.same_content(old.stamps, self.stamps)
                and file.is_file()
                and file.stat().st_size == old.size
            ):
                return replace(old.landed, file=str(file))
        return None

    def read(self, snapshot: DatabaseSnapshot) -> LandedSource:
        """Land the source."""
        from packhouse.pipeline.land import land_source

        log.info("Landing %s", self.job.name)
        previous = self._old.landed if self._old else None
        job = dataclasses.replace(self.job, unverified_files=self._unverified_files())
        try:
            landed = land_source.land_source(job, self.files, self._inputs, previous, self._folder, snapshot)
        except FileNotFoundError:
            raise DataError(f"{self.job.at()}: a file went missing while it was read. Build again.") from None
        log.info("Landed %s: %s rows", self.job.name, f"{landed.rows:,}")
        return landed

    def _unverified_files(self) -> frozenset[str]:
        """Return the files that have changed since a build which did not record how they ended."""
        if self._unrecorded_at is None:
            return frozenset()
        if not self._old:  # the landed copies are deleted after an erasure
            return frozenset(file for file, one in self.stamps.items() if one.status[1] > self._unrecorded_at)
        known = {one.digest for one in self._old.stamps.values()}
        return frozenset(file for file, one in self.stamps.items() if one.digest not in known)

    def record(self, landed: LandedSource, taken: dict[str, Fingerprint]) -> None:
        """Save the record that lets the next build skip this source."""
        receipt = LandingRecord(landed, Path(landed.file).stat().st_size, self._recipe, taken)
        if receipt != self._old:
            save_cached(self._receipt, receipt)


def _dated(landed: LandedSource, taken: dict[str, Fingerprint]) -> LandedSource:
    return replace(landed, modified_at=max((one.status[1] // 1000 for one in taken.values()), default=None))


def _refresh(tasks: list[_Task]) -> dict[str, LandedSource]:
    """Land sources that share a file or a database. Either all come from one state of it, or none is kept."""
    known: dict[str, Fingerprint] = {}
    for task in tasks:
        task.refresh_fingerprints(known)
    reused = {task: landed for task in tasks if (landed := task.unchanged())}
    for _ in range(_ATTEMPTS):
        before = {task: task.stamps for task in tasks}
        outcome: dict[_Task, LandedSource] | PackhouseError
        with DatabaseSnapshot([task.job for task in tasks]) as snapshot:
            try:
                outcome = {task: reused.get(task) or task.read(snapshot) for task in tasks}
            except PackhouseError as error:
                outcome = error
        touched = [] if len(reused) == len(tasks) else [task for task in tasks if not task.refresh_fingerprints(known)]
        # One SQLite transaction sees one state, however busy the writers are, as does one version of a lake table.
        is_isolated = set(snapshot.formats.values()) == {"sqlite"} or tasks[0].job.source.origin in ("delta", "iceberg")
        if not touched or (is_isolated and not reused):
            if isinstance(outcome, PackhouseError):
                raise outcome
            for task, landed in outcome.items():
                task.record(landed, before[task])
            return {task.job.name: _dated(landed, before[task]) for task, landed in outcome.items()}
        reused = {}
    job = touched[0].job
    raise PackhouseError(
        f"{job.at()}: {job.source.path} changed each of the {_ATTEMPTS} times that it was read. Build again when the "
        "export has finished, or have it write under another name and then rename."
    )
