"""The Land stage: each source becomes one typed Parquet file."""

from packhouse.pipeline.land.landed_source import LandedSource
from packhouse.pipeline.land.stage import land

__all__ = ["LandedSource", "land"]
