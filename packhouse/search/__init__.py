"""Hybrid search over a release's passages. The reader runs this, so it imports no batch library."""

from packhouse.search.fusion import Channel, Hit
from packhouse.search.index import Index

__all__ = ["Channel", "Hit", "Index"]
