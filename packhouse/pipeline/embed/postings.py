"""Writes the keyword index: for each term, the passages that contain it and how often."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from packhouse.reader.search.analyser import sentences, terms_of, words_and_bigrams
from packhouse.reader.search.keyword_query import FUNCTION_WORDS
from packhouse.reader.search.keywords import SLOTS
from packhouse.release import mapped_arrays

_HEADING_WEIGHT = 2


def write_postings(folder: Path, titles: Sequence[str], headings: Sequence[str], texts: Sequence[str]) -> None:
    """Write the keyword index of the passages. `headings` is each passage's full heading path, including its title."""
    _save(
        folder / "text",
        [[" ".join([path] * _HEADING_WEIGHT), *_slots(text)] for path, text in zip(headings, texts, strict=True)],
    )
    _save(folder / "titles", [[title] for title in titles], telling_only=True)


def _slots(text: str) -> list[str]:
    """Split a text into sentences. If there are more than a posting has bits for, neighbouring sentences are merged."""
    found = sentences(text)
    step = -(-len(found) // (SLOTS - 1))
    return [" ".join(found[start : start + step]) for start in range(0, len(found), step)]


def _count(texts: Iterable[str]) -> tuple[list[str], sparse.csr_array]:
    """Return the sorted terms, and a sparse matrix of how often each text contains each term."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    found = [np.fromiter(map(numbers.__getitem__, some), np.int32, len(some)) for some in map(words_and_bigrams, texts)]
    made = [terms_of(piece) for piece in numbers]
    terms = sorted({term for some in made for term in some})
    places = {term: place for place, term in enumerate(terms)}
    by_piece = _table(np.array([places[term] for some in made for term in some], np.int32), map(len, made), len(terms))
    return terms, _table(np.concatenate([np.empty(0, np.int32), *found]), map(len, found), len(made)) @ by_piece


def _table(items: NDArray[np.int32], sizes: Iterable[int], width: int) -> sparse.csr_array:
    starts = np.cumsum([0, *sizes])
    # scipy widens the items to the type of the starts.
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    return sparse.csr_array((np.ones(len(items), np.int32), items, starts), shape=(len(starts) - 1, width))


def _save(folder: Path, passages: Sequence[Sequence[str]], *, telling_only: bool = False) -> None:
    """Save the postings.

    With `telling_only`, a length is the number of distinct terms needed to name the whole passage.
    """
    terms, by_slot = _count(chain.from_iterable(passages))
    sizes = [len(slots) for slots in passages]
    owners = _table(np.arange(sum(sizes), dtype=np.int32), sizes, sum(sizes))
    bits = 1 << (owners.indices - np.repeat(owners.indptr[:-1], sizes))
    counts = (owners @ by_slot).tocsc()
    owners.data, by_slot.data = bits.astype(np.int32), np.ones_like(by_slot.data)
    telling = np.array([term not in FUNCTION_WORDS for term in terms], np.int32)
    mapped_arrays.save_strings(folder, "terms", terms)
    mapped_arrays.save(folder, "starts", counts.indptr, np.int64)
    mapped_arrays.save(folder, "passages", counts.indices, np.int32)
    mapped_arrays.save(folder, "counts", np.minimum(counts.data, 255), np.uint8)
    mapped_arrays.save(folder, "slots", (owners @ by_slot).tocsc().data, np.uint16)
    mapped_arrays.save(folder, "lengths", (counts > 0) @ telling if telling_only else counts.sum(axis=1), np.float32)
