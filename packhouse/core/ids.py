"""An entity's id is `Type:key`, and the parts of a composite key are joined by `|`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

RESERVED_TYPES = {"doc", "timeline", "term", "policy", "decision", "causes", "inference"}
"""What the ids of fragments that are no entity start with."""
TEXT_ID_TYPES = ("doc:", "term:")
"""What the id of a document, passage, summary or term starts with."""


def type_of(identifier: str) -> str:
    return identifier.partition(":")[0]


def id_suffixes(identifier: str) -> list[str]:
    """What follows each slash. The id of a timeline, rate, decision or inference ends in its entity's."""
    return [identifier[at + 1 :] for at, character in enumerate(identifier) if character == "/"]


def possible_document_ids(identifier: str) -> tuple[str, str]:
    """The ids that the document of a passage, summary or term may have. A document's own id may hold a `#`."""
    name = identifier.removesuffix("!summary")
    if name.startswith("term:"):  # a glossary's is a document too
        return name, "doc:" + name.removeprefix("term:")
    return name, name.rpartition("#")[0] or name


def entity_id(type_name: str, key: Sequence[str], row: Mapping[str, object]) -> str | None:
    """None where a part of the key is empty."""
    parts = [row.get(column) for column in key]
    if None in parts or "" in parts:
        return None
    texts = [unicodedata.normalize("NFC", str(part)) for part in parts]  # as keys are landed
    if len(texts) == 1:
        return f"{type_name}:{texts[0]}"
    return f"{type_name}:" + "|".join(re.sub(r"[\\|]", r"\\\g<0>", text) for text in texts)


def key_parts(identifier: str, width: int) -> list[str]:
    key = identifier.partition(":")[2]
    if width == 1:
        return [key]
    return [re.sub(r"(?s)\\(.)", r"\1", part) for part in re.findall(r"(?s)(?:\\.|[^|\\])+", key)]
