"""Landing what was found in a scratch folder, with the settings that it turns out to need."""

import logging
from pathlib import Path
from tempfile import mkdtemp

from packhouse.config.sources import Source
from packhouse.core.files import digest
from packhouse.core.headers import normalise_header
from packhouse.core.sql_quoting import parquet
from packhouse.errors import PackhouseError
from packhouse.pipeline.init import find_tables
from packhouse.pipeline.init.draft_types import DraftEntry, FormatHints, FoundTable, Table, remarks
from packhouse.pipeline.init.naming import UniqueNames, is_usable_in_config, unusable_name_message
from packhouse.pipeline.init.table_profiler import TableProfiler
from packhouse.pipeline.land import LandedSource, file_fingerprints, land_source
from packhouse.pipeline.land.database_snapshot import DatabaseSnapshot
from packhouse.pipeline.land.header import NoHeader
from packhouse.pipeline.land.job import AmbiguousFormat, LandJob
from packhouse.pipeline.land.table_end import SecondTable

log = logging.getLogger(__name__)
_FLATTENED_LEVELS = 2
SAMPLE_ROWS = 100_000


class TrialLanding:
    def __init__(
        self, data: TableProfiler, folder: Path, scratch: Path, hints: FormatHints, names: UniqueNames
    ) -> None:
        self._data, self._folder, self._scratch, self._hints, self._names = data, folder, scratch, hints, names
        self.sources: list[DraftEntry] = []
        self._landed: dict[str, LandedSource] = {}
        self._next_headers: dict[str, int] = {}
        """For a source that ends above another table: the line of that one's header."""

    def add(self, found: FoundTable) -> None:
        if not is_usable_in_config(found.settings.get("table", "")):
            self.sources += remarks(unusable_name_message(repr(found.title)))
            return
        entry = DraftEntry(self._names.take(found.title, "table"), found.settings)
        log.info("Reading %s", entry.name)
        landed = self._land(entry)
        if found.parts and not self._is_series(found, landed):
            self._names.give_back(entry.name)
            for file in sorted(found.parts):
                self.add(find_tables.as_part_of_series(found, file))
            return
        if found.may_be_prose and (not landed or entry.doubts or landed.warnings or not _is_header(landed)):
            return
        landed = landed and self._refine(entry, found, landed)
        self.sources.append(entry)
        entry.active = bool(landed and landed.rows)
        entry.doubts += landed.warnings if landed else []
        if "bad_rows" in found.settings:
            entry.doubts.append(f"{entry.name}: `bad_rows` LEAVES SUCH ROWS OUT. Mend the file, and then unset it.")
        if landed and landed.rows:
            self._profile(found, landed)
        elif landed:
            entry.doubts.append(f"{entry.name} has no rows, so nothing can be told about it.")
        if line := self._next_headers.pop(entry.name, None):
            place = {key: value for key, value in found.settings.items() if key in ("path", "table")}
            self.add(FoundTable(found.title, place | {"header_line": line}))

    def add_child(self, found: FoundTable, parent: Table) -> Table | None:
        """Add a nested source. If it cannot be landed, its parent keeps the column as one value."""
        if parent.source not in self._landed:  # it is a query, which the draft does not land
            return None
        entry = DraftEntry(self._names.take(found.title, "table"), found.settings)
        if not (landed := self._land(entry, found.kept)) or not (landed := self._refine(entry, found, landed)):
            self._names.give_back(entry.name)
            return None
        self.sources.append(entry)
        self._profile(found, landed)
        return self._data.tables[-1]

    def _profile(self, found: FoundTable, landed: LandedSource) -> None:
        self._landed[landed.name], found.is_sample = landed, landed.is_sample
        self._data.add(landed.name, found, parquet(landed.file))

    def _refine(self, entry: DraftEntry, found: FoundTable, landed: LandedSource) -> LandedSource | None:
        """Land it again with its objects flattened, and with the types that its columns turn out to need."""
        for _ in range(_FLATTENED_LEVELS):
            shapes = {name: self._data.shape(parquet(landed.file), name, kind) for name, kind in landed.columns.items()}
            objects = [name for name, shape in shapes.items() if shape == "object"]
            # A column that is declared personal stays whole, so that one rule covers all of it.
            if not (objects := [name for name in objects if not found.personal.get(normalise_header(name))]):
                break
            flatten = [*found.settings.get("flatten", ()), *objects]
            if not (flat := self._land(DraftEntry(entry.name, found.settings | {"flatten": flatten}), found.kept)):
                break  # as when a member's name is taken, and the object then stays one value
            found.settings["flatten"], landed = flatten, flat
        if types := self._types(entry, landed):
            found.settings["types"] = types | found.settings.get("types", {})
            return self._land(entry, found.kept)
        return landed

    def _types(self, entry: DraftEntry, landed: LandedSource) -> dict[str, str]:
        if times := self._data.numeric_times(landed):
            entry.doubts.append(f"{entry.name}: the numbers in {', '.join(map(repr, times))} are read as times.")
        # Until a repeated header's second column is named, a build refuses to map the first.
        if seconds := [name for name in landed.seconds if name in landed.columns and is_usable_in_config(name)]:
            entry.doubts.append(f"{entry.name} repeats a header. The second is text, as {', '.join(seconds)}.")
        return dict.fromkeys(seconds, "text") | times

    def _is_series(self, found: FoundTable, landed: LandedSource | None) -> bool:
        """Files that differ only by a number are one table if they have the same columns."""
        one = self._land(DraftEntry("part", find_tables.as_part_of_series(found, found.parts[0]).settings))
        if not one or not landed:
            return not one and not found.may_be_prose
        return all(column in one.columns or f"{column}=" in found.parts[0] for column in landed.columns)

    def _land(self, entry: DraftEntry, kept: dict[str, str] | None = None) -> LandedSource | None:
        while True:
            source = Source.model_validate(entry.settings)
            job = LandJob(
                entry.name,
                source,
                self._folder,
                self._hints.timezone or "UTC",
                kept=kept or {},
                copies=self._scratch / digest(entry.name),
                sample_rows=SAMPLE_ROWS,
            )
            inputs = [self._landed[source.parent]] if source.parent else []
            try:
                files = file_fingerprints.source_files(job)
                with DatabaseSnapshot([job]) as snapshot:
                    return land_source.land_source(job, files, inputs, None, Path(mkdtemp(dir=self._scratch)), snapshot)
            except AmbiguousFormat as error:
                if not self._settle(entry, error):
                    return None
            except (PackhouseError, OSError) as error:
                entry.doubts.append(f"{error} Until then, it is left out.")
                return None

    def _settle(self, entry: DraftEntry, error: AmbiguousFormat) -> bool:
        """Take a setting that the user gave, or one that guesses nothing."""
        settings, wanted = entry.settings or {}, error.settings[0]
        if isinstance(error, NoHeader):
            settings["header"] = [f"column_{number}" for number in range(1, error.width + 1)]
            entry.doubts.append(
                f"{entry.name} seems to have no header, so its first row is read as a record. Give the columns their "
                "names in `header`. If the first row is the header, replace `header` with `header_line: 1`."
            )
            return True
        if isinstance(error, SecondTable):
            settings["table_end"], self._next_headers[entry.name] = "next_header", error.header_line
            entry.doubts.append(
                f"{entry.name} seems to have a second table from line {error.header_line}, which becomes a source of "
                "its own. If it is all one table, remove that source and set `table_end: last_row`."
            )
            return True
        value = (self._hints._asdict() | {"bad_rows": "set_aside"}).get(wanted)
        if value and wanted not in settings:
            settings[wanted] = value
            return True
        as_text = "types" in error.settings and error.column not in settings.get("types", ())
        if as_text:
            settings.setdefault("types", {})[error.column] = "text"
        meanwhile = "`types` keeps it as text" if as_text else "it is left out"
        option = f" `init --{wanted.replace('_', '-')}` settles it too." if wanted in FormatHints._fields else ""
        entry.doubts.append(f"{error}{option} Until then, {meanwhile}.")
        return as_text


def _is_header(landed: LandedSource) -> bool:
    names = landed.columns
    return len(names) > 1 and all(len(name.split()) <= 4 and not name.endswith((".", "。")) for name in names)
