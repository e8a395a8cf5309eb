"""The paths of the files inside a workspace's `.packhouse` folder."""

from pathlib import Path
from typing import Self


class StatePaths:
    """The paths of one workspace's pointer, history, journal, releases and caches."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pointer = folder / "current.json"
        """Names the live release and the history that belongs to it."""
        self.releases = folder / "releases"
        self.history = folder / "history"
        self.candidate = folder / "candidate"
        """The build in progress. Nothing in it counts until the pointer moves."""
        self.landed = folder / "landed"
        """The latest copy of each source and of the documents, as Parquet."""
        self.cache = folder / "cache"
        """Work that can be done again: vectors, parsed files, token counts."""
        self.encoders = folder / "encoders"
        """Query encoders, shared between releases."""
        self.reports = folder / "reports"
        """The analysts' page, the Data Docs and the log of runs."""
        self.airflow = folder / "airflow"
        """The home of `packhouse airflow`."""
        self.journal = folder / "journal.sqlite"
        self.journal_identity = folder / "journal.id"
        """Tells the journal that the releases were built on from any other."""
        self.sent = folder / "sent"
        """Says what the store was last given."""
        self.mirrored = folder / "mirrored"
        """Only a mirror of the store has it. Its time stamp is when the copy was last known to be current."""
        self.key = folder / "key"
        """What `packhouse token` signs with."""
        self.lock = folder / "lock"

    @classmethod
    def of(cls, workspace: Path) -> Self:
        """Return the paths for a workspace's folder."""
        return cls(workspace.resolve() / ".packhouse")

    def create(self) -> None:
        """Create the folder, hidden from other users and from git, since it holds every caller's data."""
        if not self.folder.is_dir():
            self.folder.mkdir(mode=0o750, exist_ok=True)
            (self.folder / ".gitignore").write_text("*\n")
