"""Reads a build's sources and documents once, so that all its tasks work from the same snapshot."""

from pathlib import Path

import msgspec

from packhouse.config import Workspace
from packhouse.core import times
from packhouse.core.files import code_digest, digest, load_cached, remove, save_cached
from packhouse.pipeline.documents import CollectedDocuments, collect
from packhouse.pipeline.erasure import key_spellings, watchdog
from packhouse.pipeline.land import LandedSource, land
from packhouse.reader.journal.journal import Journal


class BuildInputs(msgspec.Struct, frozen=True):
    """The landed sources and collected documents of one build."""

    landed: dict[str, LandedSource]
    documents: CollectedDocuments
    read_at: int
    """When the sources were read, by the wall clock."""
    recipe: str

    @property
    def digest(self) -> str:
        """A hash of all the inputs' content."""
        return digest(self.documents.digest, *(f"{name}={source.digest}" for name, source in self.landed.items()))

    @property
    def warnings(self) -> list[str]:
        """The warnings from reading the sources and documents."""
        return [text for source in self.landed.values() for text in source.warnings] + self.documents.warnings


def read_inputs(workspace: Workspace, *, reuse_tables: bool = False, reuse_documents: bool = False) -> BuildInputs:
    """Land the sources and collect the documents, or reuse the last copies. The caller must hold the build lock.

    If the workspace has had an erasure, the caller must finish with `delete_landed_inputs`.
    """
    journal = Journal(workspace.state)
    if erased := set(journal.erasures()):
        watchdog.start(workspace.state.lock, [*_copies(workspace), workspace.state.candidate])
    file = workspace.state.landed / "inputs.json"
    recipe = digest(code_digest(), str(workspace.root), workspace.config.model_dump_json(), *sorted(erased))
    last = load_cached(file, BuildInputs) if reuse_tables else None
    if last and not (last.recipe == recipe and all(Path(one.file).is_file() for one in last.landed.values())):
        last = None
    if last and reuse_documents and Path(last.documents.file).is_file():
        return last
    file.unlink(missing_ok=True)  # after a failure, the last snapshot must not pass for the current one
    read_at = last.read_at if last else times.now()
    landed = last.landed if last else land(workspace, hide_values=bool(erased))
    tables = {name: one.file for name, one in landed.items()}
    if erased and not last:
        key_spellings.erase_composed(workspace.config, journal, tables)
    documents = collect(workspace, tables, lambda name: bool(erased) and journal.keyed_hash(name) in erased)
    inputs = BuildInputs(landed, documents, read_at, recipe)
    save_cached(file, inputs)
    return inputs


def delete_landed_inputs(workspace: Workspace) -> None:
    """Delete the landed copies if the workspace has had an erasure, since a source may still hold the erased rows."""
    for folder in _copies(workspace):
        remove(folder)
    watchdog.stop(workspace.state.lock)


def _copies(workspace: Workspace) -> list[Path]:
    return [workspace.state.landed, workspace.state.cache / "documents"]
