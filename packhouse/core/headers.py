"""Comparing the names of columns, as files and change streams spell them."""

import re
import unicodedata

UNSEEN = "\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff"
"""Marks of no width, which cling to what is pasted from a web page or a phone."""


def normalise_header(header: str) -> str:
    """The form in which headers are compared: letter case, and spaces or underscores, make no difference."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", header).strip(UNSEEN).strip().casefold())
