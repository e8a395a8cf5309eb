"""Reads every collection into one Parquet file, with a row for each edition (dated version) of a document."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from packhouse.config import Workspace
from packhouse.config.masking import masker
from packhouse.config.schema import Config
from packhouse.core import ids, times
from packhouse.core.files import atomic_replace, code_digest, digest, file_digest, file_signature
from packhouse.errors import DataError, PackhouseError
from packhouse.pipeline.documents import cache, file_listing, glossary
from packhouse.pipeline.documents.formats import ocr
from packhouse.pipeline.documents.markup import normalise
from packhouse.pipeline.documents.read_file import ParsedDocument, check_length, check_size, read, read_html

log = logging.getLogger(__name__)
_HTML = re.compile(r"\s*<(?:!doctype|html|body|article|section|div|span|p|h[1-6]|ul|ol|table)[\s>]", re.IGNORECASE)
"""Matches text that starts like HTML, as the articles of a helpdesk or a wiki do."""


class CollectedDocuments(msgspec.Struct, frozen=True):
    """The Parquet file of all collected documents, with its hash, counts and warnings."""

    file: str
    """The absolute path of the Parquet file."""
    digest: str
    """A hash of the content: the same documents give the same digest."""
    counts: dict[str, int]
    """The number of documents in each collection. Several editions of a document count once."""
    warnings: list[str]


class _Edition(NamedTuple):
    """One dated version of a document: a row of the Parquet file."""

    document: str
    edition: str
    title: str
    text: str
    effective_from: int | None
    record: str


def collect(
    workspace: Workspace, tables: Mapping[str, str], is_erased: Callable[[str], bool] = lambda _: False
) -> CollectedDocuments:
    """Read the documents that have changed since the last call. `tables` maps each source to its landed Parquet file.

    A document for which `is_erased` is true is counted, but never read.
    """
    config, file = workspace.config, workspace.state.landed / "documents" / "documents.parquet"
    listings = {
        name: file_listing.list_files(workspace, name) for name, one in config.documents.items() if not one.source
    }
    stamps = [file_signature(Path(tables[one.source])) for one in config.documents.values() if one.source]
    settings = config.model_dump_json(include={"documents", "glossaries", "access", "mask", "timezone"})
    readers = digest(code_digest(), str(ocr.is_installed()))  # an upgrade or the OCR extra reads every file again
    inputs = digest(readers, settings, repr((file, listings, stamps)))

    with cache.open_cache(workspace, "collected", CollectedDocuments, code_digest()) as earlier:
        if file.exists() and (collected := earlier.get(digest(inputs, repr(file_signature(file))))):
            return collected
        warnings = [warning for _, found in listings.values() for warning in found]
        editions: dict[str, list[_Edition]] = {}
        counts = {}
        with cache.open_cache(workspace, "files", ParsedDocument, readers, config.timezone) as parsed:
            for name, one in sorted(config.documents.items()):
                reader = _Reader(config, name, parsed, warnings, is_erased)
                editions[name] = sorted(
                    reader.rows(tables[one.source]) if one.source else reader.files(listings[name][0])
                )
                counts[name] = len({row.document for row in editions[name]} | reader.erased)
                reader.warn_of_unread()
            parsed.drop_unused()
        _write(editions, file)
        content = hashlib.sha256(msgspec.msgpack.encode(editions)).hexdigest()[:32]
        collected = earlier.put(
            digest(inputs, repr(file_signature(file))), CollectedDocuments(str(file), content, counts, warnings)
        )
        earlier.drop_unused()
        return collected


class _Reader:
    """Reads the editions of one collection, from files or from rows."""

    def __init__(
        self,
        config: Config,
        name: str,
        parsed: cache.Cache[ParsedDocument],
        warnings: list[str],
        is_erased: Callable[[str], bool],
    ) -> None:
        self._name, self._is_erased = name, is_erased
        self.erased: set[str] = set()
        self._unread: dict[str, list[str]] = {}  # for each kind of content, the documents in which it was not read
        self._parsed, self._warnings = parsed, warnings
        self._where, self._settings = f"documents.{name}", config.documents[name]
        self._zone, self._hide, self._is_glossary = config.zone, masker(config.mask), name in config.glossaries
        self._access_columns = list(dict.fromkeys(config.access.columns(self._settings.access)))

    def files(self, files: list[file_listing.DocumentFile]) -> Iterator[_Edition]:
        """Yield an edition for each file. Raises one error that names every file that cannot be read."""
        names: dict[str, dict[str, str]] = {}  # each document's files, by edition
        empty, unlabelled, problems = [], [], []
        for number, file in enumerate(files, 1):
            if number % 500 == 0:
                log.info("%s: reading file %d of %d", self._where, number, len(files))
            try:
                document, edition = file_listing.id_and_date(file.name) if self._settings.dated else (file.name, "")
                if self._skips(document):
                    continue
                content = self._read(file)
            except DataError as error:
                problems.append(f"{self._where}: {file.name}: {error}")
                continue
            if not content.text:
                empty.append(file.name)
                continue
            self._note_unread(file.name, content)
            if pages := ", ".join(map(str, content.scanned_pages)):
                self._warnings.append(f"{self._where}: {file.name}: no readable text on page {pages}{_scan_advice()}")
            if len(content.record) < len(self._access_columns):
                unlabelled.append(file.name)
            others = names.setdefault(document, {})
            if others and (rival := others.get(edition) or others.get("") or (not edition and min(others.values()))):
                raise DataError(
                    f"{self._where}: {rival} and {file.name} are both the document {document!r}, and no date in their "
                    "names puts one after the other. Rename or `exclude` one."
                )
            others[edition] = file.name
            effective = content.effective_from
            if effective is None and edition:
                effective = times.parse(edition, self._zone)
            path = PurePosixPath(document)
            title = content.title or self._hide(path.name if self._settings.dated else path.stem)
            yield _Edition(document, edition, title, content.text, effective, _json(content.record))
        if problems:  # all at once, so that mending them does not take a build for each
            raise DataError(file_listing.abbreviate_names(problems, "\n"))
        self._warn(f"left out, with no readable text{_scan_advice()}", empty)
        self._warn(f"a label matches nobody where front matter lacks {' or '.join(self._access_columns)}", unlabelled)

    def _read(self, file: file_listing.DocumentFile) -> ParsedDocument:
        path, suffix, encoding = Path(file.path), PurePosixPath(file.name).suffix.lower(), self._settings.encoding
        check_size(file.stamp[0])
        try:
            if known := self._parsed.get(key := digest(file_digest(path), suffix, encoding, *self._access_columns)):
                return known
            try:
                content = read(path, suffix, encoding, self._access_columns, self._zone, self._hide)
            finally:  # half of a file must not be kept under the digest of the whole, nor be called damaged
                if file_signature(path) != file.stamp:
                    raise PackhouseError(f"{self._where}: {file.name} changed while it was read. Build again.")
        except OSError as error:
            raise DataError(f"it cannot be read: {error.strerror}. Fix or `exclude` it.") from None
        return self._parsed.put(key, content)

    def rows(self, file: str) -> Iterator[_Edition]:
        """Yield an edition for each row of a landed source."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        where, source, keys = self._where, self._settings.source, self._settings.key or ()
        wanted = list(dict.fromkeys(self._settings.columns + self._access_columns))
        table = pq.read_table(file, columns=wanted).cast(pa.schema([(name, pa.large_string()) for name in wanted]))
        seen: dict[str, _Edition] = {}
        # Normalising and masking are regular expressions of Python's, so this goes row by row.
        for number, row in enumerate((row for batch in table.to_batches(4096) for row in batch.to_pylist()), 1):
            if blank := [column for column in keys if not row[column]]:
                raise DataError(f"{where}: row {number} of {source} has no {blank[0]}. Every row needs its key.")
            key = str(ids.entity_id("", keys, row))[1:]
            if self._skips(key):
                continue
            try:
                edition = self._of_row(key, row)
            except DataError as error:
                raise DataError(f"{where}: the row with the key {key!r}: {error}") from None
            if seen.setdefault(key, edition) != edition:
                raise DataError(
                    f"{where}: rows of {source} share the key {key!r} and differ. "
                    f"Remove one, or add a column to `key` ({', '.join(keys)})."
                )
        self._warn("left out, with no title and no text", [key for key, edition in seen.items() if not edition.text])
        return (edition for edition in seen.values() if edition.text)

    def _of_row(self, key: str, row: dict[str | None, str]) -> _Edition:
        title, text, hide = row.get(self._settings.title) or "", row[self._settings.text] or "", self._hide
        check_length(text)
        if _HTML.match(text) and text.rstrip().endswith(">"):
            page = digest("row", text)
            content = self._parsed.get(page) or self._parsed.put(page, read_html(text, hide))
            self._note_unread(key, content)
            text = content.text
        if self._is_glossary:
            title = glossary.title_of(key, glossary.split_aliases(title))
        title = hide(" ".join(normalise(title).split())) if title else ""
        record = _json({column: row[column] for column in self._access_columns if row[column]})
        return _Edition(key, "", title, hide(normalise(text)) or title, None, record)

    def _skips(self, document: str) -> bool:
        if is_erased := self._is_erased(f"doc:{self._name}/{document}"):
            self.erased.add(document)
        return is_erased

    def _note_unread(self, name: str, content: ParsedDocument) -> None:
        for kind in content.unread:
            self._unread.setdefault(kind, []).append(name)

    def warn_of_unread(self) -> None:
        """Warn once for each kind of content that could not be read, such as charts."""
        for kind, names in sorted(self._unread.items()):
            self._warn(f"{kind} could not be read. If it matters, add it as text to", names)

    def _warn(self, note: str, names: list[str]) -> None:
        if names:
            self._warnings.append(f"{self._where}: {note}: {file_listing.abbreviate_names(names)}")


def _scan_advice() -> str:
    return "" if ocr.is_installed() else " (to read scans, install packhouse[ocr])"


def _json(record: dict[str, str]) -> str:
    return msgspec.json.encode(record, order="sorted").decode()


def _write(editions: dict[str, list[_Edition]], file: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = [(f"doc:{name}/{row.document}", name, *row) for name, found in editions.items() for row in found]
    schema = pa.schema(
        (name, pa.timestamp("us", "UTC") if name == "effective_from" else pa.string())
        for name in ("id", "collection", *_Edition._fields)
    )
    with atomic_replace(file) as draft:
        pq.write_table(pa.table([[row[at] for row in rows] for at in range(len(schema))], schema=schema), draft)
