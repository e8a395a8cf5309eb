"""Drafting `packhouse.yml` from a folder or a database."""

from packhouse.pipeline.init.draft_config import DraftResult, draft_config
from packhouse.pipeline.init.draft_types import FormatHints

__all__ = ["DraftResult", "FormatHints", "draft_config"]
