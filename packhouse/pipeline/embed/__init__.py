"""The batch side of search: embedding passages and writing a release's index."""

from packhouse.pipeline.embed.search_index import IndexBuilt, write_index
from packhouse.pipeline.embed.vectors import Embedded, embed, prune_vectors, searchable_text

__all__ = ["Embedded", "IndexBuilt", "embed", "prune_vectors", "searchable_text", "write_index"]
