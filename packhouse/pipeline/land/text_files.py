"""Opens a text file, gzipped or not, in the source's encoding."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from packhouse.errors import DataError
from packhouse.pipeline.land.job import AmbiguousFormat, LandJob


@contextmanager
def open_text(job: LandJob, file: str) -> Iterator[IO[str]]:
    """Open a text file, reading every kind of line end as a line feed and dropping a byte-order mark."""
    encoding = "utf-8-sig" if codecs.lookup(job.source.encoding).name == "utf-8" else job.source.encoding
    opener = gzip.open if file.lower().endswith(".gz") else open
    try:
        with opener(job.root / file, "rt", encoding=encoding) as text:
            yield text
    except UnicodeError:
        raise encoding_error(job, file) from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DataError(f"{job.at(file)}: the gzip file is cut off or damaged. Export or copy it again.") from None


def encoding_error(job: LandJob, file: str) -> DataError:
    """Make the error for a file that is not in the source's encoding."""
    return AmbiguousFormat(
        f"{job.at(file)}: the file is not {job.source.encoding} text, or is cut off inside a character. Set "
        f"`{job.setting('encoding')}` to its encoding, such as gbk, windows-1252 or utf-16, or save it as UTF-8.",
        "encoding",
    )


def truncated_file_error(job: LandJob, file: str, line: int) -> DataError:
    """Make the error for a file that ends in the middle of a row."""
    return DataError(
        f"{job.at(file, f'line {line}')}: the file ends in the middle of a row, so it seems to be cut off. "
        "Export or copy it again."
    )
