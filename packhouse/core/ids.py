"""Builds and splits ids. An entity's id is `Type:key`, and the parts of a composite key are joined by `|`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from packhouse.core.headers import UNSEEN

RESERVED_TYPES = {"doc", "timeline", "term", "policy", "decision", "causes", "inference"}
"""The id prefixes of fragments that are not entities, which no entity type may use."""
TEXT_ID_TYPES = ("doc:", "term:")
"""The id prefixes of documents, passages, summaries and terms."""
OVERVIEW = "#!overview"
"""What follows a document's id in the id of its overview. `@41` after it starts at the 41st section."""
_ZERO_WIDTH = re.compile(f"[\x00{UNSEEN}]")


def normalise_key(text: str) -> str:
    """Remove zero-width characters and compose accents (NFC), as a build does to the keys that it lands."""
    return unicodedata.normalize("NFC", _ZERO_WIDTH.sub("", text))


def type_of(identifier: str) -> str:
    """Return the type in an id: `Order` for `Order:1072`."""
    return identifier.partition(":")[0]


def id_suffixes(identifier: str) -> list[str]:
    """Return the text after each slash, since the id of a timeline, rate, decision or inference ends in its entity's
    id.
    """
    return [identifier[at + 1 :] for at, character in enumerate(identifier) if character == "/"]


def possible_document_ids(identifier: str) -> tuple[str, str]:
    """Return both possible ids of a passage's, summary's or term's document, as a document id may contain `#`."""
    name = identifier.removesuffix("!summary")
    if name.startswith("term:"):  # a glossary's is a document too
        return name, "doc:" + name.removeprefix("term:")
    return name, name.rpartition("#")[0] or name


def entity_id(type_name: str, key: Sequence[str], row: Mapping[str, object]) -> str | None:
    """Build an entity's id from a row. Returns None if any part of the key is empty."""
    parts = [row.get(column) for column in key]
    if None in parts or "" in parts:
        return None
    texts = [unicodedata.normalize("NFC", str(part)) for part in parts]  # as keys are landed
    if len(texts) == 1:
        return f"{type_name}:{texts[0]}"
    return f"{type_name}:" + "|".join(re.sub(r"[\\|]", r"\\\g<0>", text) for text in texts)


def key_parts(identifier: str, width: int) -> list[str]:
    """Split an entity's id into the `width` values of its key."""
    key = identifier.partition(":")[2]
    if width == 1:
        return [key]
    return [re.sub(r"(?s)\\(.)", r"\1", part) for part in re.findall(r"(?s)(?:\\.|[^|\\])+", key)]
