"""Comparing the names of columns, as files and change streams spell them."""

import re
import unicodedata

UNSEEN = "\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff"
"""Zero-width characters, which often come along with text pasted from a web page or a phone."""


def normalise_header(header: str) -> str:
    """Normalise a column name for comparison, ignoring letter case and treating spaces as underscores."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", header).strip(UNSEEN).strip().casefold())
