"""Landing what was found in a scratch folder, with the settings that it turns out to need."""

import logging
from pathlib import Path
from tempfile import mkdtemp

from packhouse.draft import finding
from packhouse.draft.reading import Data
from packhouse.draft.records import Entry, Found, Hints, remarks
from packhouse.draft.words import Names, can_be_named, unnameable
from packhouse.errors import PackhouseError
from packhouse.land import Landed, landing, stamps
from packhouse.land.header import NoHeader
from packhouse.land.job import Job, Unsettled
from packhouse.land.snapshot import Snapshot
from packhouse.land.table_end import SecondTable
from packhouse.sql import parquet
from packhouse.workspace.sources import Source

log = logging.getLogger(__name__)


class Trials:
    def __init__(self, data: Data, folder: Path, scratch: Path, hints: Hints, names: Names) -> None:
        self._data, self._folder, self._scratch, self._hints, self._names = data, folder, scratch, hints, names
        self.sources: list[Entry] = []
        self._next_headers: dict[str, int] = {}
        """For a source that ends above another table: the line of that one's header."""

    def add(self, found: Found) -> None:
        if not can_be_named(found.settings.get("table", "")):
            self.sources += remarks(unnameable(repr(found.title)))
            return
        entry = Entry(self._names.take(found.title, "table"), found.settings)
        log.info("Reading %s", entry.name)
        landed = self._land(entry)
        if found.parts and not self._is_series(found, landed):
            self._names.give_back(entry.name)
            for file in sorted(found.parts):
                self.add(finding.part_of(found, file))
            return
        if found.may_be_prose and (not landed or entry.doubts or landed.warnings or not _is_header(landed)):
            return
        if landed and (types := self._types(entry, landed)):
            found.settings["types"] = types | found.settings.get("types", {})
            landed = self._land(entry)
        self.sources.append(entry)
        entry.active = bool(landed and landed.rows)
        entry.doubts += landed.warnings if landed else []
        if "bad_rows" in found.settings:
            entry.doubts.append(f"{entry.name}: `bad_rows` LEAVES SUCH ROWS OUT. Mend the file, and then unset it.")
        if landed and landed.rows:
            self._data.add(entry.name, found, parquet(landed.file))
        elif landed:
            entry.doubts.append(f"{entry.name} has no rows, so nothing can be told about it.")
        if line := self._next_headers.pop(entry.name, None):
            place = {key: value for key, value in found.settings.items() if key in ("path", "table")}
            self.add(Found(found.title, place | {"header_line": line}))

    def _types(self, entry: Entry, landed: Landed) -> dict[str, str]:
        if times := self._data.numeric_times(landed):
            entry.doubts.append(f"{entry.name}: the numbers in {', '.join(map(repr, times))} are read as times.")
        # Until a repeated header's second column is named, a build refuses to map the first.
        if seconds := [name for name in landed.seconds if name in landed.columns and can_be_named(name)]:
            entry.doubts.append(f"{entry.name} repeats a header. The second is text, as {', '.join(seconds)}.")
        return dict.fromkeys(seconds, "text") | times

    def _is_series(self, found: Found, landed: Landed | None) -> bool:
        """Files that differ only by a number are one table if they have the same columns."""
        one = self._land(Entry("part", finding.part_of(found, found.parts[0]).settings))
        if not one or not landed:
            return not one and not found.may_be_prose
        return all(column in one.columns or f"{column}=" in found.parts[0] for column in landed.columns)

    def _land(self, entry: Entry) -> Landed | None:
        while True:
            source = Source.model_validate(entry.settings)
            job = Job(entry.name, source, self._folder, self._hints.timezone or "UTC")
            try:
                files = stamps.of_source(job)
                with Snapshot([job]) as snapshot:
                    return landing.read(job, files, [], None, Path(mkdtemp(dir=self._scratch)), snapshot)
            except Unsettled as error:
                if not self._settle(entry, error):
                    return None
            except (PackhouseError, OSError) as error:
                entry.doubts.append(f"{error} Until then, it is left out.")
                return None

    def _settle(self, entry: Entry, error: Unsettled) -> bool:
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
        option = f" `init --{wanted.replace('_', '-')}` settles it too." if wanted in Hints._fields else ""
        entry.doubts.append(f"{error}{option} Until then, {meanwhile}.")
        return as_text


def _is_header(landed: Landed) -> bool:
    names = landed.columns
    return len(names) > 1 and all(len(name.split()) <= 4 and not name.endswith((".", "。")) for name in names)
