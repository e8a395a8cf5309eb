"""The stored form of the typed columns that queries read: a catalog, and one mapped file that holds every array.

A type's entities have consecutive node numbers. Its table starts with one row for each of those nodes, holding the
entity's last version, and goes on with all earlier versions in order of node. A column is a code for each row, into
a sorted list of the column's distinct values. Codes therefore compare, sort and group as their values do.
"""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

FOLDER, CATALOG, ARRAYS = "tables", "catalog.json", "arrays.bin"
MISSING = -1
"""The code of an empty value."""
FieldKind = Literal["text", "number", "boolean", "date", "timestamp", "nested"]


class Extent(NamedTuple):
    """The position of an array in the file."""

    dtype: str
    offset: int
    length: int


class StoredField(msgspec.Struct, frozen=True):
    column: str
    kind: FieldKind
    secret: int | None
    """For a restricted field, the place of its rule in the type's `secrets`."""
    description: str
    codes: Extent
    values: Extent
    """Integers: days or microseconds since 1970, or numbers times 10 ** `scale`. With `offsets`, UTF-8 text."""
    offsets: Extent | None = None
    """Text has them, and so do numbers that need more than 18 digits at one scale."""
    scale: int = 0


class StoredTable(msgspec.Struct, frozen=True):
    first_node: int
    nodes: int
    description: str
    time: str | None
    """The field that says when an entity happened."""
    fields: dict[str, StoredField]
    versions: dict[str, Extent]
    """For each row: `node`, `valid_from`, `valid_to`, `updated_at` and `live`. A type with restricted columns also has
    `open_at` and `open_live`, which leave out changes to those columns."""
    neighbours: dict[int, tuple[Extent, Extent]]
    """By link type, where no entity has two such edges today: each node's neighbour or -1, and the edge's audience."""


class StoredTables:
    def __init__(self, release: Path) -> None:
        folder = release / FOLDER
        self.catalog = msgspec.json.decode((folder / CATALOG).read_bytes(), type=dict[str, StoredTable])
        self._bytes = np.asarray(np.memmap(folder / ARRAYS, np.uint8, "r"))

    def array(self, extent: Extent) -> NDArray[Any]:
        return np.frombuffer(self._bytes, extent.dtype, extent.length, extent.offset)
