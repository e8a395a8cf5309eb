"""What Word and PowerPoint files have in common: the archive, and embedded objects that hold no text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from lxml.etree import XMLSyntaxError

from packhouse.errors import DataError

MAX_UNPACKED_BYTES = 500 * 2**20
DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_STRICT_NAMESPACE = re.compile(rb"(?<=[\"'])http://purl\.oclc\.org/ooxml/(\w+)/")
_GRAPHICS = {"picture": "a picture", "chart": "a chart", "chartex": "a chart", "diagram": "a SmartArt diagram"}
_GRAPHICS |= {"ole": "an embedded object"}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, XMLSyntaxError, KeyError, ValueError)


@contextmanager
def open_office_file(path: Path, format_name: str) -> Iterator[IO[bytes]]:
    """Open the file for python-docx or python-pptx. Damage that is found while reading it raises DataError."""
    try:
        with zipfile.ZipFile(file := io.BytesIO(path.read_bytes())) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise DataError("it unpacks to over the limit of 500 MiB. Split or `exclude` it.")
            if _STRICT_NAMESPACE.search(archive.read("_rels/.rels")):
                file = _as_transitional(archive)
        yield file
    except _DAMAGE:
        raise DataError(f"it is damaged or has a password. Save it again as {format_name}, or `exclude` it.") from None


def _as_transitional(archive: zipfile.ZipFile) -> io.BytesIO:
    """Convert Strict Open XML to the usual (transitional) form, which differs only in its namespaces."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in archive.namelist():
            content = archive.read(name)
            if name.endswith((".xml", ".rels")):
                content = _STRICT_NAMESPACE.sub(rb"http://schemas.openxmlformats.org/\1/2006/", content)
            copy.writestr(name, content)
    return file


def unread_graphics(element: Any) -> set[str]:
    """Return the kinds of pictures, charts and diagrams inside an element, as the build's warning names them."""
    kinds = (graphic.get("uri", "").rpartition("/")[2] for graphic in element.iter(DRAWING + "graphicData"))
    return {_GRAPHICS[kind] for kind in kinds if kind in _GRAPHICS}
