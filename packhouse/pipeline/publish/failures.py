"""Turns a library's error about a full disk or damaged history into a clear message."""

import errno
import os
from pathlib import Path

from packhouse.errors import PackhouseError

RESTORE_HISTORY = (
    "Readers still serve the live release. Restore .packhouse/history and current.json from one backup. "
    "With no backup, move both out of the workspace and run `packhouse build --new-history`."
)
_DISK_FULL = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
_DUCKDB_DAMAGE = ("Corrupt database file", "Could not read enough bytes")


def explain(error: Exception, folder: Path | None = None) -> PackhouseError | None:
    """Return a clear error for a full disk or damaged history, or else None.

    It matches on the message, since dbt passes on only the text of an error.
    """
    text = str(error)
    if any(words in text for words in _DISK_FULL):
        disk = f"The disk of {folder}" if folder else "The disk"
        return PackhouseError(
            f"{disk} is full. The live release and history are whole. Free some space, and run this again."
        )
    from_history = type(error).__module__.endswith("duckdb") or text.startswith("dbt failed")
    if from_history and any(words in text for words in _DUCKDB_DAMAGE):
        return PackhouseError(f"History is damaged: DuckDB cannot read a block of its file. {RESTORE_HISTORY}")
    return None
