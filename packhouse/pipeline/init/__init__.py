"""Drafting `packhouse.yml` from a folder or a database."""

from packhouse.pipeline.init.draft_config import DraftResult, draft_config
from packhouse.pipeline.init.draft_types import FormatHints, Selection

__all__ = ["DraftResult", "FormatHints", "Selection", "draft_config"]
