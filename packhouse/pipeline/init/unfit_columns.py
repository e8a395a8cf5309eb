"""Telling which columns are of no use in a pack: secrets, blobs, search vectors and the stamps of a bulk load."""

import re
from collections import Counter

from packhouse.pipeline.init import personal_data
from packhouse.pipeline.init.draft_types import Column
from packhouse.pipeline.init.naming import UPDATED, Phrases

_VECTOR_NAME = Phrases("fulltext tsv tsvector fts search_vector search_index embedding vector 向量")
_VECTOR = re.compile(r"'[^']+':\d+[A-D]?[ ,']|\[(-?\d\.\d+(e-?\d+)?, ?){16}")  # PostgreSQL's tsvector, or many floats
_ENCODED = re.compile(r"(data:\S+,)?[A-Za-z0-9+/=]+")
_LOADER = re.compile(r"(?i)_+(fivetran|airbyte|sdc|dlt|ab|hevo)_(?!deleted)|(etl|dwh?|dbt)_")
_LOADED = Phrases("loaded load_date load_time load_timestamp synced ingested extracted imported 同步时间 导入时间")
_CREATED = Phrases("create created creation inserted 创建")
_FEWEST_CREATED = 20
"""Fewer rows may well have been created in one hour."""


def why_unfit(column: Column) -> str | None:
    """Say what the column is, if packs should leave it out."""
    if personal_data.is_secret(column):
        return "a secret"
    if column.kind == "binary" or (column.length > 120 and all(map(_ENCODED.fullmatch, column.sample))):
        return "binary"
    is_named_vector = _VECTOR_NAME.end(column.words) and (column.length > 30 or not column.filled)
    if is_named_vector or 2 * sum(bool(_VECTOR.match(value)) for value in column.sample) > len(column.sample):
        return "a search vector"
    return "a stamp of the load" if is_load_stamp(column) else None


def is_load_stamp(column: Column) -> bool:
    """Tell a loader's own column, or a time of change that is the same hour in nearly every row."""
    if _LOADER.match(column.name):
        return True
    if column.kind != "time":
        return False
    if _LOADED.within(column.words) and (column.name.startswith("_") or _is_one_hour(column)):
        return True
    is_audit = UPDATED.within(column.words) or (_CREATED.within(column.words) and column.filled >= _FEWEST_CREATED)
    return is_audit and _is_one_hour(column)


def _is_one_hour(column: Column) -> bool:
    hours = Counter(value[:13] for value in column.sample)
    return max(hours.values(), default=0) >= 0.9 * len(column.sample)
