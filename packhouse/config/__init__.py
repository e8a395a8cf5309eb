"""Reads and validates `packhouse.yml` as typed models. Each module holds a few of its keys."""

from dataclasses import dataclass
from pathlib import Path

from packhouse.config.loader import load
from packhouse.config.schema import Config
from packhouse.core.state_paths import StatePaths


@dataclass(frozen=True)
class Workspace:
    """A workspace's folder, with its validated `packhouse.yml`."""

    root: Path
    config: Config

    @classmethod
    def open(cls, root: Path | str) -> "Workspace":
        """Load and validate the `packhouse.yml` in the folder `root`."""
        folder = Path(root).resolve()
        return cls(folder, load(folder, Config))

    @property
    def state(self) -> StatePaths:
        """The paths inside the workspace's `.packhouse` folder."""
        return StatePaths.of(self.root)
