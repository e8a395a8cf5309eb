"""Reads a source from the user's own Python function."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from packhouse.errors import ConfigError, DataError, PackhouseError, suggest
from packhouse.pipeline.land.job import LandJob
from packhouse.pipeline.land.raw_table import RawTable


def read(raw: RawTable) -> None:
    """Call the source's function, and append the Arrow batches that it yields to `raw`."""
    raw.begin(raw.job.source.python or "")
    with _importing_from(raw.job.root):
        for batch in _batches(raw.job):
            if not _is_arrow(batch):
                raise DataError(
                    f"{raw.location}: the function gave a {type(batch).__name__}. "
                    "Yield Arrow, such as pyarrow.Table.from_pylist(rows)."
                )
            table = pa.table(batch)
            # A page in which a column has no value says nothing of its type.
            untyped = [one.name for one in table.schema if pa.types.is_null(one.type)]
            if table.num_columns > len(untyped):
                raw.db.register("batch", table.drop_columns(untyped))
                raw.add_query("from batch")
                raw.db.unregister("batch")
            raw.declare(untyped)


def _is_arrow(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__")


def _batches(job: LandJob) -> Iterator[Any]:
    module_name, _, name = (job.source.python or "").partition(":")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise ConfigError(
            f"{job.setting('python')}: {module_name} cannot be imported: {error}. "
            "Put the module in the workspace or install it, with what it needs."
        ) from error
    if not callable(function := getattr(module, name, None)):
        public = (one for one, value in vars(module).items() if callable(value) and not one.startswith("_"))
        raise ConfigError(f"{job.setting('python')}: {module_name} has no function {name!r}. {suggest(name, public)}")
    try:
        result = function()
        yield from [result] if _is_arrow(result) and not isinstance(result, pa.RecordBatchReader) else result
    except Exception as error:
        said = "" if job.may_hold_restricted else f": {error}"
        raise PackhouseError(
            f"{job.at(job.source.python or '')}: the function raised {type(error).__name__}{said}. "
            "Nothing that it gave was kept. Mend that and build again."
        ) from error


@contextmanager
def _importing_from(root: Path) -> Iterator[None]:
    """Allow imports from the workspace, and unload them afterwards, so that a long-lived process sees edits."""
    loaded, bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(root))
    sys.dont_write_bytecode = True  # cached bytecode misses an edit of the same size in the same second
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = bytecode
        sys.path.remove(str(root))
        for name in set(sys.modules) - loaded:
            top = root / name.partition(".")[0]
            file = Path(getattr(sys.modules[name], "__file__", None) or "/")
            if file == top.with_suffix(".py") or file.is_relative_to(top):
                del sys.modules[name]
