"""The tables of a database or workbook, and the keys that it declares. Rows are left to Land."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from packhouse.errors import DataError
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
        listing = """select table_oid, schema_name, table_name, false from duckdb_tables()
            union all select view_oid, schema_name, view_name, true from duckdb_views() where not internal
            order by 2, 3"""
        for number, schema, name, is_view in database.execute(listing).fetchall():
            prefix = "" if schema == "main" else f"{schema}."
            found = FoundTable(name, {"table": prefix + name}, is_view=is_view)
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


def tables_on_server(address: str) -> Iterator[FoundTable]:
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
        for schema in (None, *(name for name in others if name not in own)):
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
                yield found
            for name in sorted(inspector.get_view_names(schema)):
                yield FoundTable(name, {"url": address, "table": _qualified(schema, name)}, is_view=True)


def _qualified(schema: str | None, name: str) -> str:
    return f"{schema}.{name}" if schema else name
