"""The relearn stage. At night the Spark job runs with no turn, and the next build takes up what it learned."""

from pathlib import Path
from typing import TYPE_CHECKING

from packhouse import publish
from packhouse.files import digest, remove, replacing
from packhouse.live.journal import Journal
from packhouse.release import manifest as stored
from packhouse.release.manifest import Arrival
from packhouse.workspace import Workspace
from packhouse.workspace.config import Config

if TYPE_CHECKING:
    from packhouse.build.candidate import Candidate


def rules_of(config: Config) -> str:
    """Weights that were learned under other rules cannot be carried over."""
    return digest(config.model_dump_json(include={"causes", "events", "timezone"}) if config.causes else "")


def weigh(candidate: "Candidate", *, anew: bool) -> None:
    """Unless they are learned `anew`, the weights are the nightly ones, or stay as they are."""
    import pyarrow.parquet as pq

    from packhouse.model import weights
    from packhouse.relearn import relearn

    workspace, progress, events = candidate.workspace, candidate.progress, candidate.folder / "events.parquet"
    if progress.causes:
        return
    with candidate.opened() as warehouse:
        if anew:
            weights.export(workspace, warehouse, events)
            learned = relearn(workspace, events, weights.latest(warehouse), progress.clock)
            weights.keep(warehouse, learned, progress.clock)
            progress.relearned = True
        elif file := prepared(workspace):
            weights.keep(warehouse, pq.read_table(file, partitioning=None), progress.clock)
            progress.relearned = file.name.endswith(_data(progress.arrivals, progress.journal_position))
    progress.causes = rules_of(workspace.config)


def prepare(workspace: Workspace) -> bool:
    """Learn from history and the journal. Gives whether they hold anything that was not learned from."""
    import pyarrow.parquet as pq

    from packhouse.build.undo import remodelled
    from packhouse.model import weights
    from packhouse.relearn import relearn

    state, folder = workspace.state, workspace.state.cache / "relearning"
    with publish.turn(state):
        pointer, journal = stored.current(state), Journal(state)
        if not pointer or pointer.causes != rules_of(workspace.config):  # the next build learns under the new rules
            return False
        if pointer.relearned and journal.position() <= pointer.journal_position:
            return False
        remove(folder)
        folder.mkdir(parents=True)
        erasures = journal.erasures()
        with remodelled(workspace, pointer, None) as candidate, candidate.opened() as warehouse:
            weights.export(workspace, warehouse, events := folder / "events.parquet")
            earlier = weights.latest(warehouse)
    try:
        learned = relearn(workspace, events, earlier, pointer.at)
    finally:
        remove(folder)
    with publish.turn(state):
        if journal.erasures() != erasures:  # a split may hold a value of the erased
            return False
        forget(workspace)
        data = _data(pointer.arrivals, candidate.progress.journal_position)
        with replacing(state.cache / f"weights-{rules_of(workspace.config)}-{data}") as draft:
            pq.write_table(learned, draft)
    return True


def prepared(workspace: Workspace) -> Path | None:
    return next(workspace.state.cache.glob(f"weights-{rules_of(workspace.config)}-*"), None)


def forget(workspace: Workspace) -> None:
    for file in workspace.state.cache.glob("weights-*"):
        file.unlink()


def _data(arrivals: dict[str, Arrival], journal_position: int) -> str:
    return digest(str(journal_position), *(one.digest for name, one in arrivals.items() if not name.startswith("doc:")))
