"""A workspace: a folder with `packhouse.yml`."""

from dataclasses import dataclass
from pathlib import Path

from packhouse.config.loader import load
from packhouse.config.schema import Config
from packhouse.core.state_paths import StatePaths


@dataclass(frozen=True)
class Workspace:
    root: Path
    config: Config

    @classmethod
    def open(cls, root: Path | str) -> "Workspace":
        folder = Path(root).resolve()
        return cls(folder, load(folder, Config))

    @property
    def state(self) -> StatePaths:
        return StatePaths.of(self.root)
