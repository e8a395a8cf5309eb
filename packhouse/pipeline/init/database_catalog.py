"""The tables of a database or workbook, and the keys that it declares. Rows are left to Land."""

import sqlite3
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from packhouse.core.headers import normalise_header
from packhouse.errors import ConfigError, DataError, suggest
from packhouse.pipeline.init.draft_types import ForeignKey, FoundTable


def tables_in_file(folder: Path, file: str, kind: str) -> list[FoundTable]:
    try:
        tables = list({"sqlite": _sqlite, "duckdb": _duckdb, "workbook": _sheets}[kind](folder / file))
    except (sqlite3.Error, duckdb.Error, CalamineError) as error:
        raise DataError(f"{file} cannot be opened: {str(error).splitlines()[0]}.") from None
    for table in tables:
        table.settings = {"path": file, **table.settings}
    if kind == "workbook" and len(tables) == 1:
        tables[0].title = Path(file).stem
    return tables


@contextmanager
def removing_sqlite_side_files(paths: list[Path]) -> Iterator[None]:
    """A reader of a WAL database leaves two files beside it, which only SQLite itself can safely remove."""
    quiet = [path for path in paths if not Path(f"{path}-wal").exists()]
    try:
        yield
    finally:
        for path in quiet:
            if Path(f"{path}-wal").exists():
                with closing(sqlite3.connect(path)) as database:
                    database.execute("pragma schema_version").fetchall()


def _sqlite(path: Path) -> Iterator[FoundTable]:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30)) as database:
        listing = "select name, type from pragma_table_list where schema = 'main' order by name"
        for name, kind in database.execute(listing).fetchall():
            if kind == "view":
                yield FoundTable(name, {"table": name}, is_view=True)
            if kind != "table" or name.startswith("sqlite_"):
                continue
            key = database.execute("select name from pragma_table_info(?) where pk order by pk", [name])
            found = FoundTable(name, {"table": name}, tuple(column for (column,) in key))
            parts = database.execute("select * from pragma_foreign_key_list(?) order by id, seq", [name]).fetchall()
            for number in dict.fromkeys(part[0] for part in parts):
                tables, columns, keys = zip(*(part[2:5] for part in parts if part[0] == number), strict=True)
                found.foreign_keys.append(ForeignKey(columns, tables[0], tuple(filter(None, keys))))
            yield found


def _duckdb(path: Path) -> Iterator[FoundTable]:
    with duckdb.connect(path, read_only=True, config={"autoinstall_known_extensions": False}) as database:
        constraints = database.execute(
            "select table_oid, constraint_type, constraint_column_names, referenced_table, referenced_column_names "
            "from duckdb_constraints()"
        ).fetchall()
        comments = database.execute("select table_oid, column_name, comment from duckdb_columns()").fetchall()
        listing = """select table_oid, schema_name, table_name, false, comment from duckdb_tables()
            union all select view_oid, schema_name, view_name, true, comment from duckdb_views() where not internal
            order by 2, 3"""
        for number, schema, name, is_view, comment in database.execute(listing).fetchall():
            prefix = "" if schema == "main" else f"{schema}."
            found = FoundTable(name, {"table": prefix + name}, is_view=is_view, description=comment or "")
            found.descriptions = {normalise_header(one[1]): one[2] for one in comments if one[0] == number and one[2]}
            for _, kind, columns, target, key in (one for one in constraints if one[0] == number):
                if kind == "PRIMARY KEY":
                    found.primary_key = tuple(columns)
                elif kind == "FOREIGN KEY":
                    found.foreign_keys.append(ForeignKey(tuple(columns), prefix + target, tuple(key)))
            yield found


def _sheets(path: Path) -> Iterator[FoundTable]:
    with CalamineWorkbook.from_path(path) as workbook:
        for sheet in workbook.sheets_metadata:
            is_shown = sheet.visible == SheetVisibleEnum.Visible
            if is_shown and workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).height:
                yield FoundTable(sheet.name, {"table": sheet.name})


def tables_on_server(address: str, schemas: Sequence[str] = ()) -> Iterator[FoundTable]:
    """Yield the tables and views of these schemas or, by default, of all the database's own."""
    from packhouse.pipeline.land.readers.database_server import connect

    with connect(address, "The URL", may_hold_restricted=False) as connection:
        from sqlalchemy import inspect

        from packhouse.pipeline.land.readers.postgres import child_tables

        inspector = inspect(connection)
        own = (inspector.default_schema_name, "information_schema")
        # In MySQL, the other schemas are other databases.
        is_postgres = connection.dialect.name == "postgresql"
        others = inspector.get_schema_names() if is_postgres else []
        children = child_tables(connection) if is_postgres else set()
        if schemas:
            require_schemas(schemas, inspector.get_schema_names())
        names: Sequence[str | None] = schemas or [own[0], *(name for name in others if name not in own)]
        for schema in (None if name == own[0] else name for name in dict.fromkeys(names)):
            for name in sorted(inspector.get_table_names(schema)):
                if (schema or own[0], name) in children:
                    continue
                key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
                found = FoundTable(name, {"url": address, "table": _qualified(schema, name)}, tuple(key))
                for one in inspector.get_foreign_keys(name, schema):
                    if (one["referred_schema"] or own[0], one["referred_table"]) in children:
                        continue
                    target = _qualified(one["referred_schema"], one["referred_table"])
                    columns, keys = tuple(one["constrained_columns"]), tuple(one["referred_columns"])
                    found.foreign_keys.append(ForeignKey(columns, target, keys))
                yield _with_comments(found, inspector, schema)
            views = inspector.get_view_names(schema)
            with suppress(NotImplementedError):
                views += inspector.get_materialized_view_names(schema)
            for name in sorted(views):
                found = FoundTable(name, {"url": address, "table": _qualified(schema, name)}, is_view=True)
                yield _with_comments(found, inspector, schema)


def _with_comments(found: FoundTable, inspector: Any, schema: str | None) -> FoundTable:
    from sqlalchemy.exc import UnreflectableTableError

    # MySQL cannot describe a view whose tables are gone, and gives every view the comment VIEW.
    with suppress(NotImplementedError, UnreflectableTableError), warnings.catch_warnings(action="ignore"):
        columns = inspector.get_columns(found.title, schema)  # it warns of each type that it does not know
        found.descriptions = {normalise_header(one["name"]): one["comment"] for one in columns if one.get("comment")}
        comment = inspector.get_table_comment(found.title, schema)["text"]
        found.description = comment if comment and comment != "VIEW" else ""
    return found


def require_connection(address: str) -> None:
    """Fail once if the server cannot be reached, and not for each table."""
    from packhouse.pipeline.land.readers.database_server import connect

    with connect(address, "The URL", may_hold_restricted=False):
        return


def require_schemas(wanted: Sequence[str], known: Sequence[str]) -> None:
    """Refuse a `--schema` that the database does not have."""
    for schema in (name for name in wanted if name not in known):
        raise ConfigError(f"--schema: there is no schema {schema!r}. {suggest(schema, known)}")


def _qualified(schema: str | None, name: str) -> str:
    return f"{schema}.{name}" if schema else name
