"""Find the sources that a database table feeds."""

from collections.abc import Mapping
from pathlib import Path

from packhouse.config import loader
from packhouse.core.headers import normalise_header
from packhouse.core.templates import expand_variables
from packhouse.errors import ConfigError, suggest
from packhouse.integrations.change_streams.debezium import Source
from packhouse.integrations.change_streams.json_lines import UnreadableLine

_DEFAULT_SCHEMAS = ("", "public", "dbo")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class TableSources:
    def __init__(self, root: Path, stated: Mapping[str, str]) -> None:
        """Read only the sources from `packhouse.yml`, so that no password is needed.

        `stated` maps sources to tables.
        """
        sources = loader.parse(root / loader.FILE).get("sources") or {}
        self._tables: dict[str, str] = {}
        self._first_seen: dict[str, str] = {}
        self.epochs: dict[str, dict[str, str]] = {}
        self.flattened: dict[str, list[str]] = {}
        for name, source in sources.items():
            name, settings = str(name), source if isinstance(source, dict) else {}
            is_sheet = expand_variables(settings.get("path")).lower().endswith(_WORKBOOKS)
            flatten = settings.get("flatten") or []
            self.flattened[name] = list(map(expand_variables, flatten if isinstance(flatten, list) else [flatten]))
            if not (settings.get("sql") or settings.get("nested")):
                self._tables[name] = expand_variables((not is_sheet and settings.get("table")) or name)
            kinds = {
                normalise_header(str(column)): expand_variables(kind).lower()
                for column, kind in (settings.get("types") or {}).items()
            }
            self.epochs[name] = {column: kind for column, kind in kinds.items() if kind.startswith("epoch")}
        for name in stated.keys() - self.epochs.keys():
            raise ConfigError(f"--table: there is no source {name!r}. {suggest(name, self.epochs)}")
        self._tables = {name: normalise_header(table) for name, table in (self._tables | dict(stated)).items()}

    def sources(self, origin: Source) -> list[str]:
        parts = [part for part in (origin.db, origin.schema, origin.table) if part]
        whole, names = ".".join(parts), [normalise_header(".".join(parts[start:])) for start in range(len(parts))]
        found = [source for source, table in self._tables.items() if table in names]
        exact = [source for source in found if self._tables[source] != normalise_header(origin.table)]
        is_default = (origin.schema or "").lower() in _DEFAULT_SCHEMAS
        if exact and not is_default:
            found = exact
        for source in found:
            # Rows of `archive.orders` must not overwrite those of `orders`.
            if not (is_default or source in exact) or self._first_seen.setdefault(source, whole) != whole:
                raise UnreadableLine(
                    f"The table {whole!r} may not be the one that the source {source!r} is read from. "
                    f"Name that one in full: --table {source}=DATABASE.SCHEMA.TABLE."
                )
        return found
