"""Save and open memory-mapped arrays. All workers share one copy, and opening a file does not read it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import pyarrow as pa


def save(folder: Path, name: str, values: ArrayLike, dtype: Any) -> None:
    save_concatenated(folder, name, [values], dtype)


def save_concatenated(folder: Path, name: str, parts: Sequence[ArrayLike], dtype: Any) -> None:
    """Save the parts as one array. They are joined in the file, which avoids a copy in memory."""
    arrays = [np.ascontiguousarray(part, dtype) for part in parts]
    shape = sum(map(len, arrays)), *arrays[0].shape[1:]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{name}.npy").open("wb") as file:
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(arrays[0]) | {"shape": shape})
        file.writelines(part.data for part in arrays if part.size)


def save_offsets(folder: Path, name: str, owners: ArrayLike, count: int) -> None:
    """For rows sorted by owner, save where each owner's rows start, and where the last one's end."""
    save(folder, name, np.searchsorted(np.asarray(owners), np.arange(count + 1)), np.int64)


def save_strings(folder: Path, name: str, values: "pa.Array | pa.ChunkedArray | list[str] | list[bytes]") -> None:
    import pyarrow as pa

    given = pa.array(values, pa.large_binary()) if isinstance(values, list) else values.cast(pa.large_binary())
    lengths, contents = [np.zeros(1, np.int64)], [np.zeros(0, np.uint8)]
    for chunk in filter(len, given.chunks if isinstance(given, pa.ChunkedArray) else [given]):
        _, ends, content = chunk.buffers()
        offsets = np.frombuffer(ends, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
        lengths.append(np.diff(offsets))
        contents.append(np.frombuffer(content or b"", np.uint8)[offsets[0] : offsets[-1]])
    save(folder, f"{name}.offsets", np.concatenate(lengths).cumsum(), np.int64)
    save_concatenated(folder, name, contents, np.uint8)


def save_keys(folder: Path, name: str, values: "pa.ChunkedArray") -> None:
    """Save distinct strings with a hash index, for `MappedHashIndex`."""
    save_strings(folder, name, values)
    buckets = np.fromiter(map(crc32, values.cast("large_binary").to_pylist()), np.int64) % max(1, len(values))
    save(folder, f"{name}.hashed", np.argsort(buckets, kind="stable"), np.int32)
    save(folder, f"{name}.buckets", np.bincount(buckets + 1, minlength=len(values) + 2).cumsum(), np.int32)


def open_array(folder: Path, name: str) -> NDArray[Any]:
    """Open an array for work on whole ranges."""
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))


def open_integers(folder: Path, name: str) -> memoryview:
    """Open an array for reading single integers, which is several times quicker from a memoryview than from numpy."""
    return open_array(folder, name).data


class MappedStrings:
    def __init__(self, folder: Path, name: str) -> None:
        self.offsets = open_integers(folder, f"{name}.offsets")
        self.content = open_integers(folder, name)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return str(self.raw(index), "utf-8")

    def raw(self, index: int) -> memoryview:
        return self.content[self.offsets[index] : self.offsets[index + 1]]

    def find(self, text: str) -> int | None:
        """Find the position of `text` by binary search. The strings must have been saved in sorted order."""
        wanted, offsets, content = text.encode(errors="surrogatepass"), self.offsets, self.content
        index = bisect_left(range(len(self)), wanted, key=lambda at: content[offsets[at] : offsets[at + 1]].tobytes())
        return index if index < len(self) and self.raw(index) == wanted else None

    def find_all(self, text: str) -> Iterator[int]:
        index = self.find(text)
        while index is not None and index < len(self) and self[index] == text:
            yield index
            index += 1


class MappedHashIndex(MappedStrings):
    """Strings that are found by their hash, in a time that does not grow with their number."""

    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(folder, name)
        self._hashed, self._buckets = open_integers(folder, f"{name}.hashed"), open_integers(folder, f"{name}.buckets")
        self._count = max(1, len(self))

    def find(self, text: str) -> int | None:
        wanted, offsets = text.encode(errors="surrogatepass"), self.offsets
        bucket = crc32(wanted) % self._count
        for index in self._hashed[self._buckets[bucket] : self._buckets[bucket + 1]]:
            if self.content[offsets[index] : offsets[index + 1]].tobytes() == wanted:
                return index
        return None
