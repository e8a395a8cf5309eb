"""The state that the steps of one compile share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from packhouse.config import Workspace
from packhouse.pipeline.model.warehouse import Connection
from packhouse.release.audiences import AudienceNumbering
from packhouse.release.plan import Plan
from packhouse.release.rendering import Count


@dataclass
class CompileJob:
    workspace: Workspace
    plan: Plan
    warehouse: Connection
    release: Path
    count: Count
    settings: str
    """A digest of what rendering depends on, apart from the rows and the plan: the code and the tokenizer."""
    audiences: AudienceNumbering = field(default_factory=AudienceNumbering)
    counts: dict[str, int] = field(default_factory=dict)
    embedded_texts: list[str] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.release / "graph"

    def table(self, sql: str, *parameters: object) -> pa.Table:
        return self.warehouse.sql(sql, params=parameters).to_arrow_table()


def for_each_distinct(texts: pa.ChunkedArray, compute: Callable[[str], Any], dtype: Any = np.int32) -> NDArray[Any]:
    """Apply `compute` to each text, calling it once for each distinct one. Millions of rows have few distinct rules."""
    distinct = pc.unique(texts)
    results = np.array([compute(text) for text in distinct.to_pylist()], dtype)
    return np.asarray(results[pc.index_in(texts, distinct).to_numpy()])
