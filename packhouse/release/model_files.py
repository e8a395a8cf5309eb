"""Check the files that releases share: a tokenizer by the digest in its name, and a model by its checksums."""

from pathlib import Path

import msgspec

from packhouse.core.files import file_digest
from packhouse.errors import PackhouseError
from packhouse.release.manifest import checksum

_SUMS = "checksums.json"


def tokenizer_name(content: Path) -> str:
    return f"tokenizer-{file_digest(content)}.json"


def write_checksums(folder: Path) -> None:
    sums = {path.name: checksum(path) for path in folder.iterdir() if path.name != _SUMS}
    (folder / _SUMS).write_bytes(msgspec.json.encode(sums))


def is_intact(path: Path) -> bool:
    if path.is_file():
        return path.name == tokenizer_name(path)
    try:
        sums = msgspec.json.decode((path / _SUMS).read_bytes(), type=dict[str, int])
        return bool(sums) and all(checksum(path / name) == crc for name, crc in sums.items())
    except (OSError, msgspec.DecodeError):
        return False


def require_intact(path: Path) -> None:
    if not is_intact(path):
        raise PackhouseError(f"{path} is damaged or missing. Copy it along with the release, or build again.")
