"""What a build is made from. One task reads it, and the later ones work from that same snapshot."""

import shutil
from pathlib import Path

import msgspec

from packhouse import times
from packhouse.documents import Collected, collect
from packhouse.files import code_digest, digest, recall, store
from packhouse.land import Landed, land
from packhouse.workspace import Workspace


class Inputs(msgspec.Struct, frozen=True):
    landed: dict[str, Landed]
    documents: Collected
    read_at: int
    """When the sources were read, by the wall clock."""
    recipe: str

    @property
    def digest(self) -> str:
        return digest(self.documents.digest, *(f"{name}={source.digest}" for name, source in self.landed.items()))

    @property
    def warnings(self) -> list[str]:
        return [text for source in self.landed.values() for text in source.warnings] + self.documents.warnings


def gather(workspace: Workspace, *, reuse_tables: bool = False, reuse_documents: bool = False) -> Inputs:
    """What is not there to reuse is read. The caller has the turn."""
    file = workspace.state.landed / "inputs.json"
    recipe = digest(code_digest(), str(workspace.root), workspace.config.model_dump_json())
    last = recall(file, Inputs) if reuse_tables else None
    if last and not (last.recipe == recipe and all(Path(one.file).is_file() for one in last.landed.values())):
        last = None
    if last and reuse_documents and Path(last.documents.file).is_file():
        return last
    file.unlink(missing_ok=True)  # after a failure, the last snapshot must not pass for the current one
    read_at = last.read_at if last else times.now()
    landed = last.landed if last else land(workspace)
    inputs = Inputs(landed, collect(workspace, {name: one.file for name, one in landed.items()}), read_at, recipe)
    store(file, inputs)
    return inputs


def forget_inputs(workspace: Workspace) -> None:
    """A source may still hold what was erased, so from then on its landed copy does not outlast the build."""
    shutil.rmtree(workspace.state.landed, ignore_errors=True)
    shutil.rmtree(workspace.state.cache / "documents", ignore_errors=True)
