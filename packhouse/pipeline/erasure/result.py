"""The result of `erase`: what it removed, and what the operator should look at.

The lists are computed from values that the erasure deletes, so they are saved in the journal until it finishes.
"""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from packhouse.reader.journal.journal import Journal

_SETTING = "erasing:"
_HEADINGS = {
    "same_row": "Made from the same row, and erased with it:",
    "dependents": "Rows that were linked to it remain:",
    "mentions": "Texts that name it remain:",
    "contacts": "Rows and documents that hold its email address, phone number or identity number remain:",
    "unmatched": "These collections are made from its source under another key. Look there for a document of its row:",
}


class ErasureResult(msgspec.Struct):
    """What one erasure removed, and the related entities and documents that remain."""

    id: str
    found: bool
    """Whether history held the id. If not, the id is still blocked from being loaded later."""
    same_row: list[str] = []
    """The other entities and documents that were made from its row, and were erased with it."""
    dependents: list[str] = []
    """What remains: the entities that had an edge to it, and whatever was made from its row but is shared."""
    mentions: list[str] = []
    """The other entities and documents whose text, now or in history, names it."""
    contacts: list[str] = []
    """The other entities and documents that hold, or held, its email address, phone number or identity number."""
    unmatched: list[str] = []
    """The collections made from its source in which its document, if there is one, could not be identified."""


def describe(erased: ErasureResult) -> str:
    """Format the result for the command line."""
    lines = [f"Erased {erased.id}." if erased.found else f"History held no {erased.id}. It is barred from now on."]
    for name, heading in _HEADINGS.items():
        if listed := getattr(erased, name):
            lines += [heading, *(f"  {identifier}" for identifier in listed)]
    return "\n".join(lines)


def save(journal: Journal, keyed_hash: str, erased: ErasureResult) -> ErasureResult:
    """Save the result, merged with that of an earlier unfinished attempt, and return it. Needs `journal.writing()`."""
    for (stored,) in journal.query("select value from settings where name = ?", _SETTING + keyed_hash):
        earlier = msgspec.json.decode(stored, type=ErasureResult)
        lists = {name: sorted({*getattr(erased, name), *getattr(earlier, name)}) for name in _HEADINGS}
        erased = replace(erased, found=erased.found or earlier.found, **lists | {"unmatched": earlier.unmatched})
    journal.note(_SETTING + keyed_hash, msgspec.json.encode(replace(erased, id="", same_row=[])).decode())
    return erased


def discard(journal: Journal, keyed_hash: str) -> None:
    """Delete the saved result of a finished erasure."""
    with journal.writing():
        journal.query("delete from settings where name = ?", _SETTING + keyed_hash)


def remove_erased_ids(journal: Journal, is_erased: Callable[[str], bool]) -> None:
    """Take erased ids out of the saved lists. Call it in `journal.writing()`."""
    for setting, stored in journal.query("select name, value from settings where name like ?", f"{_SETTING}%"):
        saved = msgspec.json.decode(stored, type=ErasureResult)
        lists = {name: [one for one in getattr(saved, name) if not is_erased(one)] for name in _HEADINGS}
        journal.note(setting, msgspec.json.encode(replace(saved, **lists)).decode())
