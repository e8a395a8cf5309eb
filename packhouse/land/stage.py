"""Deciding which sources to read, in what order, and keeping the folder of landed files whole."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from packhouse.decisions.selection import select
from packhouse.errors import DataError, PackhouseError
from packhouse.files import digest, recall, remove_all_but, store
from packhouse.land import stamps
from packhouse.land.job import Job, fold
from packhouse.land.plan import Plan, Step, plan
from packhouse.land.receipt import VERSION, Landed, Receipt
from packhouse.land.stamps import Stamp
from packhouse.release.manifest import current
from packhouse.workspace import Workspace
from packhouse.workspace.sources import Provenance

log = logging.getLogger(__name__)
_ATTEMPTS = 3
_FILES_AT_ONCE = 2
"""DuckDB reads a file of some tens of megabytes on one core."""
_NOT_ABOUT_READING = {*Provenance.model_fields, "max_loss", "access"}


def land(workspace: Workspace) -> dict[str, Landed]:
    """Land every source that has changed, each after those that it reads. The caller holds the build lock."""
    workspace.state.create()
    folder = workspace.state.landed / "sources"
    folder.mkdir(parents=True, exist_ok=True)
    steps = _plan(workspace, folder / "plan.json").steps
    landed: dict[str, Landed] = {}
    known: dict[str, Stamp] = {}

    def refresh(name: str) -> Landed:
        job, step = _job(workspace, name, steps[name]), steps[name]
        if job.source.journal and (pointer := current(workspace.state)) and pointer.restore_to is not None:
            step = replace(step, volatile=False)  # like live events, decisions must not end a rollback
        try:
            return _refresh(job, step, [landed[source] for source in step.inputs], folder, known)
        except OSError as error:
            raise PackhouseError(f"{job.at()} could not be landed: {error}. Mend that and build again.") from error

    files = [name for name in steps if workspace.config.sources[name].path]
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        of_files = dict(zip(files, pool.map(refresh, files), strict=True))
    for name in steps:
        landed[name] = of_files.get(name) or refresh(name)
    keep = {"plan.json", *(_receipt_name(name) for name in landed), *(Path(one.file).name for one in landed.values())}
    remove_all_but(folder, keep)
    return landed


def _plan(workspace: Workspace, path: Path) -> Plan:
    """Kept between runs, since loading the SQL parser takes longer than all the rest of a run with no change."""
    config = workspace.config
    recipe = digest(
        repr([VERSION, *((name, one.sql, bool(one.path), config.uses(name)) for name, one in config.sources.items())])
    )
    if (stored := recall(path, Plan)) is None or stored.recipe != recipe:
        store(path, stored := Plan(recipe, plan(config)))
    return stored


def _job(workspace: Workspace, name: str, step: Step) -> Job:
    config = workspace.config
    restricted = [fold(column) for one in config.entities.values() if one.source == name for column in one.restricted]
    source, uses = config.sources[name], config.uses(name)
    taken = select(config, name) if source.journal else None
    return Job(name, source, workspace.root, config.timezone, uses, step.passed_keys, restricted, step.discreet, taken)


def _receipt_name(name: str) -> str:
    return f"{digest(name)}.json"


def _refresh(job: Job, step: Step, inputs: list[Landed], folder: Path, known: dict[str, Stamp]) -> Landed:
    path = folder / _receipt_name(job.name)
    old = recall(path, Receipt)
    recipe = digest(
        job.source.model_dump_json(exclude=_NOT_ABOUT_READING),
        repr([VERSION, job.timezone, sorted({(use.column, use.role) for use in job.uses}), job.passed_keys]),
        repr([job.restricted, job.discreet]),  # stored warnings may quote values
        *(f"{one.name}:{one.digest}:{one.arranged_by}" for one in inputs),
        *([repr(job.decisions)] if job.decisions else []),
    )
    files, before = _look(job, {**(old.stamps if old else {}), **known})
    known.update(before)
    if old and old.recipe == recipe and not step.volatile and stamps.same_content(old.stamps, before):
        file = folder / Path(old.landed.file).name  # the workspace may have moved
        if file.is_file() and file.stat().st_size == old.size:
            if before != old.stamps:
                store(path, replace(old, stamps=before))
            return replace(old.landed, file=str(file))

    from packhouse.land import landing

    log.info("Landing %s", job.name)
    for _ in range(_ATTEMPTS):
        outcome: Landed | PackhouseError
        try:
            outcome = landing.read(job, files, inputs, old.landed if old else None, folder)
        except FileNotFoundError:
            outcome = DataError(f"{job.at()}: a file went missing while it was read. Build again.")
        except PackhouseError as error:
            outcome = error
        files_now, after = _look(job, before)
        if stamps.untouched(before, after) or landing.is_transactional(job, files):
            if isinstance(outcome, PackhouseError):
                raise outcome
            store(path, Receipt(outcome, Path(outcome.file).stat().st_size, recipe, before))
            log.info("Landed %s: %s rows", job.name, f"{outcome.rows:,}")
            return outcome
        files, before = files_now, after
    raise PackhouseError(
        f"{job.at()}: {job.source.path} changed each of the {_ATTEMPTS} times that it was read. Build again when the "
        "export has finished, or have it write under another name and then rename."
    )


def _look(job: Job, known: dict[str, Stamp]) -> tuple[list[str], dict[str, Stamp]]:
    files = stamps.find(job.root, job.name, job.source.path) if job.source.path else []
    return files, stamps.take(job.root, files, known)
