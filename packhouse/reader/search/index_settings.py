"""The settings that an index was built with, and must be searched with."""

from pathlib import Path

import msgspec

from packhouse.errors import PackhouseError
from packhouse.reader.search import analyser
from packhouse.reader.search.fusion import Method
from packhouse.reader.search.similarity_scale import SimilarityScale

_FILE = "index.json"


class PinnedModel(msgspec.Struct, frozen=True):
    """The exact embedding model that made an index's vectors."""

    name: str
    revision: str | None
    dimensions: int
    encoder: str
    """The query encoder's folder."""
    scale: SimilarityScale


class IndexSettings(msgspec.Struct, frozen=True):
    """The analyser version, model and `search` settings that are stored with an index."""

    analyser: int
    passages: int
    model: PinnedModel | None
    fusion: Method
    min_evidence: float
    synonyms: tuple[tuple[str, ...], ...]
    reranker: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "IndexSettings":
        """Load an index's settings. Fails if another version of the analyser wrote it."""
        content = (folder / _FILE).read_bytes()
        if (version := msgspec.json.decode(content)["analyser"]) != analyser.VERSION:
            raise PackhouseError(
                f"The search index in {folder} was written by another version of Packhouse (analyser {version}, "
                f"not {analyser.VERSION}). Run `packhouse build` with this version."
            )
        return msgspec.json.decode(content, type=cls)

    def write(self, folder: Path) -> None:
        """Save the settings in the index's folder."""
        (folder / _FILE).write_bytes(msgspec.json.encode(self))
