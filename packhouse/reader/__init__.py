"""Reading a published release: its graph with live changes applied, its search index and its query tables."""

from packhouse.reader.current_release import Reader
from packhouse.reader.open_release import Caller

__all__ = ["Caller", "Reader"]
