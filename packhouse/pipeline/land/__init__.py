"""The land stage: copies each source to one typed Parquet file.

A column's "folded" name is the form in which headers are compared: see `core.headers.normalise_header`.
"""

from packhouse.pipeline.land.landed_source import LandedSource
from packhouse.pipeline.land.stage import land

__all__ = ["LandedSource", "land"]
