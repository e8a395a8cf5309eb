"""The relearn stage. The nightly Spark job runs without the build lock, and the next build uses its weights."""

from pathlib import Path
from typing import TYPE_CHECKING

from packhouse.config import Workspace
from packhouse.config.schema import Config
from packhouse.core.files import atomic_replace, digest, remove
from packhouse.pipeline import publish
from packhouse.reader.journal.journal import Journal
from packhouse.release import manifest as stored
from packhouse.release.manifest import LoadedSource

if TYPE_CHECKING:
    from packhouse.pipeline.runner.candidate import Candidate


def rules_digest(config: Config) -> str:
    """Return a hash of the settings that weights depend on. Weights learned under other settings cannot be reused."""
    return digest(config.model_dump_json(include={"causes", "events", "timezone"}) if config.causes else "")


def update_weights(candidate: "Candidate", *, anew: bool) -> None:
    """Relearn the candidate's weights if `anew`. Otherwise use the nightly ones, if any, or keep the old ones."""
    import pyarrow.parquet as pq

    from packhouse.pipeline.model import weight_history
    from packhouse.pipeline.relearn import relearn

    workspace, progress, events = candidate.workspace, candidate.progress, candidate.folder / "events.parquet"
    if progress.causes:
        return
    with candidate.opened() as warehouse:
        if anew:
            weight_history.export_timelines(workspace, warehouse, events)
            learned = relearn(workspace, events, weight_history.latest_weights(warehouse), progress.clock)
            weight_history.save_weights(warehouse, learned, progress.clock)
            progress.relearned = True
        elif file := prepared_weights(workspace):
            weight_history.save_weights(warehouse, pq.read_table(file, partitioning=None), progress.clock)
            progress.relearned = file.name.endswith(_data(progress.arrivals, progress.journal_position))
    progress.causes = rules_digest(workspace.config)


def prepare_weights(workspace: Workspace) -> bool:
    """Learn the nightly weights from history and the journal, and return whether there was anything
    new to learn from.
    """
    import pyarrow.parquet as pq

    from packhouse.pipeline.model import weight_history
    from packhouse.pipeline.operations.undo import candidate_from_history
    from packhouse.pipeline.relearn import relearn

    state, folder = workspace.state, workspace.state.cache / "relearning"
    with publish.publishing_lock(state):
        pointer, journal = stored.read_pointer(state), Journal(state)
        if not pointer or pointer.causes != rules_digest(workspace.config):  # the next build learns under the new rules
            return False
        if pointer.relearned and journal.position() <= pointer.journal_position:
            return False
        remove(folder)
        folder.mkdir(parents=True)
        erasures = journal.erasures()
        with candidate_from_history(workspace, pointer, None) as candidate, candidate.opened() as warehouse:
            weight_history.export_timelines(workspace, warehouse, events := folder / "events.parquet")
            earlier = weight_history.latest_weights(warehouse)
    try:
        learned = relearn(workspace, events, earlier, pointer.at)
    finally:
        remove(folder)
    with publish.publishing_lock(state):
        if journal.erasures() != erasures:  # a split may hold a value of the erased
            return False
        delete_prepared_weights(workspace)
        data = _data(pointer.arrivals, candidate.progress.journal_position)
        with atomic_replace(state.cache / f"weights-{rules_digest(workspace.config)}-{data}") as draft:
            pq.write_table(learned, draft)
    return True


def prepared_weights(workspace: Workspace) -> Path | None:
    """Return the file of nightly weights for the current settings, if there is one."""
    return next(workspace.state.cache.glob(f"weights-{rules_digest(workspace.config)}-*"), None)


def delete_prepared_weights(workspace: Workspace) -> None:
    """Delete all nightly weights from the cache."""
    for file in workspace.state.cache.glob("weights-*"):
        file.unlink()


def _data(arrivals: dict[str, LoadedSource], journal_position: int) -> str:
    return digest(str(journal_position), *(one.digest for name, one in arrivals.items() if not name.startswith("doc:")))
