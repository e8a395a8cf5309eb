"""Read and write a release's manifest, and the pointer that names the live release."""

import zlib
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from packhouse.core import files
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError, Refused
from packhouse.release.plan import Plan
from packhouse.release.type_layouts import TypeLayout

FORMAT = 1
FILE = "manifest.json"
POLICY_PREFIX = "policy:"
"""What a policy's name is prefixed with among the changes that wait."""
Stored = TypeVar("Stored", bound=msgspec.Struct)


class DamagedFile(PackhouseError):
    """A stored file is missing, or is not what was written."""


class FormatHeader(msgspec.Struct):
    format: int


class MarkupTokens(msgspec.Struct, frozen=True):
    """Tokens of the text that the reader puts between fragments, so that it needs no tokenizer."""

    mark: int
    links: tuple[int, ...]
    """For each link type."""
    note: int
    """What is set aside for the line that says what was left out."""
    words: dict[str, int]
    reference: int = 0
    """A mark inside a line."""
    dated_heading: int = 0
    """What the heading of the facts takes more when it states a time, apart from the time."""
    numbers: tuple[int, ...] = ()
    """A count, by its number of digits."""


class Canary(msgspec.Struct, frozen=True):
    """The waiting changes that a share of the callers is served."""

    percent: float
    changes: dict[str, str]
    """The digest of each, by the keys of the pointer's `waiting`."""
    since: int
    seed: str
    """What callers are hashed with."""
    access: str
    """A digest of what its documents' rules are filled from."""


class Manifest(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    format: int = FORMAT
    id: str
    number: int
    at: int
    """The clock of its build."""
    first_build: int
    restore_to: int | None
    """Where a rollback made it: the clock of the release whose data it has, under today's access."""
    access_changed_in: int
    """The number of the last release that changed who may see something that already existed."""
    journal_position: int
    """Entries up to here are folded in."""
    plan: Plan
    glue: MarkupTokens
    tokenizer: str
    encoder: str | None
    counts: dict[str, int]
    changes: dict[str, int]
    files: dict[str, tuple[int, int]]
    """Each file's size and CRC-32."""
    embedding: str = ""
    """The `embedding` setting as JSON."""
    canary: Canary | None = None
    layouts: dict[str, TypeLayout] = {}
    """By entity type. A release built by 0.2.0 has none, and its packs keep the form that its traces recorded."""

    @cached_property
    def has_descriptions(self) -> bool:
        return any(layout.descriptions for layout in self.layouts.values())

    @cached_property
    def link_row_prefixes(self) -> tuple[str, ...]:
        """What the ids of link rows, such as order lines, start with."""
        return tuple(f"{name}:" for name, layout in self.layouts.items() if layout.linked_ends)

    @cached_property
    def barred_ways(self) -> dict[tuple[str, str, int, str], frozenset[int]]:
        """The answers of `shared_things.barred_ways`, which the walk fills in as it meets each kind of path."""
        return {}

    @property
    def data_at(self) -> int:
        return self.at if self.restore_to is None else self.restore_to


class LoadedSource(msgspec.Struct, frozen=True):
    """The content of a source or collection that history holds."""

    digest: str
    newest: int
    """The latest time that its rows state. Where they state none, the clock of the build that first saw it."""
    columns: dict[str, str] = {}
    """Of a source: the type of each column that was landed."""
    accepted: list[str] | None = None
    """Of a source: the columns that agents may get without the mapping naming them. None in what 0.2.0 stored."""


class PendingChange(msgspec.Struct, frozen=True):
    """A change to a cold source, a cold collection or a policy that is not live."""

    digest: str
    since: int
    changes: dict[str, int]
    approved_at: int | None = None
    canary: float | None = None
    """The percentage of callers that it is approved for meanwhile."""

    @property
    def summary(self) -> str:
        def said(count: int, kind: str, change: str) -> str:
            return f"{count:,} {kind if count == 1 else f'{kind}s'.replace('ys', 'ies')} {change}"

        return ", ".join(said(count, *name.split()) for name, count in self.changes.items())


class BuildState(msgspec.Struct, kw_only=True):
    """What a candidate works out as it is built, and hands to the pointer when it is published."""

    format: int = FORMAT
    restore_to: int | None = None
    """While a rollback holds: the clock of the data that is served."""
    journal_position: int = 0
    relearned: bool = True
    """False where the weights were carried over from an earlier build's events."""
    causes: str = ""
    """A digest of the rules that the weights were learned under."""
    arrivals: dict[str, LoadedSource] = {}
    """By the keys of the plan's `origins`, as are `waiting` and `stale_after`."""
    waiting: dict[str, PendingChange] = {}
    policies: dict[str, list[tuple[str, str]]] = {}
    """The approved versions of each."""
    canary: Canary | None = None
    """That of the last build. A rollback to before it suspends it."""
    embedding: str = ""
    """The `embedding` setting of the last build that read the sources."""
    snapshot_at: int | None = None
    """When the sources were last read and found to be live. Only a workspace on a schedule has it."""


class Pointer(BuildState, kw_only=True):
    """Replacing this one file commits a build's history and its release together."""

    release: str
    """The release that is served."""
    newest: str
    """The release of the last build. It differs from `release` after a rollback."""
    history: str
    number: int
    """The highest release number given out."""
    at: int
    sources: str
    """The digest of the landed data."""
    settings: str
    """The digest of the configuration and of the code."""
    stale_after: dict[str, int] = {}
    """The instant from which each origin's facts breach their SLA."""

    def share_of(self, name: str, content: str) -> float | None:
        """Return the percentage of callers that exactly this content of a pending change is approved for."""
        return one.canary if (one := self.waiting.get(name)) and one.digest == content else None


def read(path: Path, kind: type[Stored]) -> Stored:
    try:
        content = path.read_bytes()
        if (found := msgspec.json.decode(content, type=FormatHeader).format) > FORMAT:
            raise PackhouseError(f"{path} has format {found}, and this Packhouse reads {FORMAT}. Upgrade it.")
        return msgspec.json.decode(content, type=kind)
    except (OSError, msgspec.DecodeError) as error:
        raise DamagedFile(f"{path} is damaged or missing: {error}") from None


def write(path: Path, value: msgspec.Struct) -> None:
    files.write_atomically(path, msgspec.json.format(msgspec.json.encode(value)))


def first_pointer(state: StatePaths) -> Path:
    """Return the path that holds a first build's pointer while its files are moved into place."""
    return state.folder / "first.json"


def read_pointer(state: StatePaths) -> Pointer | None:
    """Read the pointer, or return None if nothing has been published. Stored history without a pointer is an error."""
    if not state.pointer.exists():
        if not any(state.history.glob("*.duckdb")) or first_pointer(state).exists():
            return None
        if not state.pointer.exists():  # or else the first build has just committed
            raise Refused(
                f"{state.pointer} is missing, but {state.history} holds this workspace's history. Nothing was "
                "changed. Run `packhouse recover` to restore the pointer."
            )
    try:
        return read(state.pointer, Pointer)
    except DamagedFile as error:
        raise Refused(f"{error}. Run `packhouse recover` to restore the pointer.") from None


def require_pointer(state: StatePaths) -> Pointer:
    if pointer := read_pointer(state):
        return pointer
    raise PackhouseError(f"Nothing is published in {state.folder.parent} yet. Run `packhouse build`.")


def read_manifest(state: StatePaths, release: str) -> Manifest:
    return read(state.releases / release / FILE, Manifest)


def checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            crc = zlib.crc32(block, crc)
    return crc


def verify_files(folder: Path, manifest: Manifest, *, content: bool) -> None:
    """Check each file's size. With `content`, check its checksum too, which reads the whole release."""
    for name, (size, crc) in manifest.files.items():
        path = folder / name
        if not path.is_file() or path.stat().st_size != size or (content and checksum(path) != crc):
            raise PackhouseError(f"Release {manifest.id} is damaged: {name} is not as it was published.")


def release_id(number: int) -> str:
    return f"r{number:06}"
