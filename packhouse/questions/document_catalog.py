"""A release's documents: their passages, their tags, and the REFERENCES between them."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from packhouse.core import name_matching
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.passage_masks import MaskCache, read_only
from packhouse.release import mapped_arrays
from packhouse.release.fragments import Fragment
from packhouse.release.graph import Rows
from packhouse.release.lexicon import FOLDER, TAG_BITS, CustomIntent, GroupedRows, Lexicon

Visible = NDArray[np.bool_]


class Passage(msgspec.Struct):
    collection: str
    document: str
    title: str
    headings: list[str]
    text: str


def passage_of(fragment: Fragment) -> Passage:
    return msgspec.json.decode(fragment.data, type=Passage)


def summary_levels(view: GraphView, node: int) -> list[Fragment]:
    """A passage, and then its ever shorter summaries."""
    found = [view.fragment(node)]
    while shorter := view.graph.summary(found[-1]):
        found.append(shorter)
    return found


class DocumentCatalog:
    """Passages are named by their place in the index. `visible` is from `GraphView.searchable`."""

    def __init__(self, release: OpenRelease) -> None:
        folder = release.folder / FOLDER
        self.intents = msgspec.json.decode((folder / "intents.json").read_bytes(), type=list[CustomIntent])
        self.owners = mapped_arrays.open_array(folder, "owners")
        """The number of each passage's document."""
        self.documents = mapped_arrays.MappedStrings(folder, "documents")
        self.tags = mapped_arrays.MappedStrings(folder, "tags")
        """As JSON."""
        self._intent_bits = mapped_arrays.open_array(folder, "intents")
        self._tagged = MaskCache[Visible](len(self.owners))
        self._titles = Lexicon(folder, "titles")
        self._mentions, self._citers = GroupedRows(folder, "mentions"), GroupedRows(folder, "citers")
        self._own_titles = GroupedRows(folder, "own_titles")

    def tagged(self, tags: Iterable[str], visible: Visible) -> Visible:
        """Narrow `visible` to the passages that have one of the tags."""
        bits = sum({TAG_BITS[tag] for tag in tags})
        return self._tagged.get(visible, lambda mask: read_only(mask & (self._intent_bits & bits != 0)), bits)

    def intent_tags(self, place: int) -> list[str]:
        bits = int(self._intent_bits[place])
        return [tag for tag, bit in TAG_BITS.items() if bits & bit]

    def passages(self, document: str, visible: Visible) -> list[int]:
        if (number := self.documents.find(document)) is None:
            return []
        start, stop = self.owners.searchsorted(np.array([number, number + 1], self.owners.dtype))
        places: list[int] = (start + np.flatnonzero(visible[start:stop])).tolist()
        return places

    def bearers(self, title: int, visible: Visible) -> Rows:
        """The passages of the documents that have this title."""
        places = self._titles.groups[title]
        return np.asarray(places[visible[places]])

    def citers(self, title: int, visible: Visible) -> Rows:
        """The passages of other documents that mention this title."""
        places = self._citers[title]
        return np.asarray(places[visible[places]])

    def titles_of(self, place: int) -> list[int]:
        titles: list[int] = self._own_titles[place].tolist()
        return titles

    def titles_in_text(self, text: str, visible: Visible) -> list[int]:
        found = name_matching.find_mentions(name_matching.tokens(text), self._titles.look_up)
        return self._outermost([(self._titles.names.find(name) or 0, *span) for name, *span in found], visible)

    def titles_in_passage(self, place: int, visible: Visible) -> list[int]:
        """Those of other documents."""
        titles = self._outermost(self._mentions[place].tolist(), visible)
        return [title for title in titles if place in self._citers[title]]

    def _outermost(self, found: Sequence[Sequence[int]], visible: Visible) -> list[int]:
        seen = {title for title in {row[0] for row in found} if len(self.bearers(title, visible))}
        spans = {name_matching.Mention("", start, end): title for title, start, end in found if title in seen}
        return list(dict.fromkeys(spans[mention] for mention in name_matching.longest_mentions(spans)))
