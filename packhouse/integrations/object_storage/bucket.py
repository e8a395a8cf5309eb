"""What lies in the store, and reaching it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec

from packhouse.errors import ConfigError, PackhouseError
from packhouse.integrations.object_storage.file_system import open_file_system, without_secrets
from packhouse.release.manifest import FORMAT, FormatHeader

if TYPE_CHECKING:
    from packhouse.config.hosting import Store

Item = TypeVar("Item")
INDEX = "current.json"
FILES = "files"
DIGEST = r"^[0-9a-f]{32}$"
# No part of a name starts with a dot, so none leads out of the folder that a mirror writes to.
Within = Annotated[str, msgspec.Meta(pattern=r"^((?!\.)[^/]+(/(?!\.)[^/]+)*)?$")]
Name = Annotated[str, msgspec.Meta(pattern=r"^(releases|encoders)/[^./][^/]*$")]
_AT_ONCE = 8  # botocore keeps ten connections


class StoredFile(msgspec.Struct, frozen=True, array_like=True):
    size: int
    digest: Annotated[str, msgspec.Meta(pattern=DIGEST)]
    """Of its content, and its name in the store. So an object never changes, and releases share it."""


Part = dict[Within, StoredFile]
"""A release, an encoder or a tokenizer. One that is a single file has the empty name."""


class StoreIndex(msgspec.Struct, frozen=True, kw_only=True):
    """The store's pointer. It is written last, so whatever it names is whole."""

    format: int = FORMAT
    journal: str
    """Tells the journal that these releases were built on from any other."""
    pointer: str
    """As the state folder has it."""
    live: list[Name]
    """The parts that the served release needs."""
    parts: dict[Name, Part]


class Bucket:
    def __init__(self, store: "Store") -> None:
        self.url = store.url.rstrip("/")
        try:
            self.system, self._root = open_file_system(self.url, store.options, "store.options")
        except (ImportError, ValueError) as error:
            raise ConfigError(f"store.url: {error}. For S3, install Packhouse with its `hosting` extra.") from None
        self.system.auto_mkdir = True  # for file://
        self._options = store.options

    def path(self, *names: str) -> str:
        return "/".join([self._root, *names])

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Each of fsspec's file systems raises its own client's errors."""
        try:
            yield
        except PackhouseError:
            raise
        except Exception as error:
            reason = without_secrets(f"{type(error).__name__}: {error}".rstrip("."), self._options)
            raise PackhouseError(f"The store {self.url} cannot be used: {reason}.") from None

    def read(self) -> bytes | None:
        try:
            return bytes(self.system.cat_file(self.path(INDEX)))
        except FileNotFoundError:
            return None

    def decode(self, content: bytes) -> StoreIndex:
        try:
            if (found := msgspec.json.decode(content, type=FormatHeader).format) > FORMAT:
                raise PackhouseError(f"{self.url} has format {found}, and this Packhouse reads {FORMAT}. Upgrade it.")
            return msgspec.json.decode(content, type=StoreIndex)
        except msgspec.DecodeError as error:
            raise PackhouseError(
                f"{self.url}/{INDEX} is damaged, or is not Packhouse's: {error}. Delete it, or change `store.url`."
            ) from None


def run_in_threads(work: Callable[[Item], object], items: Iterable[Item]) -> None:
    """A release has a hundred files, and each request waits for the network. A failure cancels what has not begun."""
    with ThreadPoolExecutor(_AT_ONCE, "store") as pool:
        for _ in pool.map(work, items):
            pass
