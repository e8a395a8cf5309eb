"""Hybrid search over a release's passages. The reader runs this, so it imports no batch library."""

from packhouse.reader.search.fusion import Channel, Hit
from packhouse.reader.search.index import SearchIndex

__all__ = ["Channel", "Hit", "SearchIndex"]
