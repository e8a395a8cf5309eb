"""Turns the versions of documents into versions of their passages."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, NamedTuple

from packhouse.config import Workspace
from packhouse.config.masking import masker
from packhouse.core.files import code_digest, digest
from packhouse.pipeline.documents import cache
from packhouse.pipeline.documents.passages import Passage, Text, passages
from packhouse.pipeline.documents.summaries import MIN_BYTES, byte_size, omits_exception, with_heading
from packhouse.pipeline.documents.versions import ValidInterval, Version, valid_intervals
from packhouse.pipeline.documents.windows import Count, may_be_long

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)
_BATCH = 256
_PROBE = "Tokenizers count this differently: 七天无理由退货, 1,234.50 €."


@dataclass(slots=True)
class _PassageVersion:
    """One version of a passage: the period during which nothing about it changes."""

    passage: Passage
    title: str
    in_force_from: int
    in_force_to: int
    updated_at: int


class _Position(NamedTuple):
    """One position in a document, with the passage versions that have held it."""

    anchor: str
    lives: list[_PassageVersion]


def split(workspace: Workspace, versions: pa.Table, count: Count) -> pa.Table:
    """Return a row for each version of each passage, with the period in which it is in force."""
    ids, collections, titles, texts = (versions[name].to_pylist() for name in ("id", "collection", "title", "text"))
    history = list(map(Version, *(versions[name].to_pylist() for name in Version._fields)))
    rows_of: dict[str, list[int]] = {}
    for row, document_id in enumerate(ids):
        rows_of.setdefault(document_id, []).append(row)
    spans = {
        document_id: [
            ValidInterval(in_force_from, in_force_to, rows[at])
            for in_force_from, in_force_to, at in valid_intervals([history[row] for row in rows])
        ]
        for document_id, rows in sorted(rows_of.items())
    }

    hide = masker(workspace.config.mask)
    tabular = {name for name, collection in workspace.config.documents.items() if collection.source}
    used = dict.fromkeys(span.version for found in spans.values() for span in found)
    wording = {row: Text(hide(titles[row] or ""), hide(texts[row]), collections[row] in tabular) for row in used}
    parts = _passages_of(workspace, list(dict.fromkeys(wording.values())), count)
    if workspace.config.summaries.url:
        _rewrite_summaries(workspace, list(parts.values()))

    first_rows, positions, lives = [], [], []
    for document_id, periods in spans.items():
        worded = [(span, wording[span.version].title, parts[wording[span.version]]) for span in periods]
        for position, place in enumerate(_places(worded)):
            first_rows += [rows_of[document_id][0]] * len(place.lives)
            positions += [position] * len(place.lives)
            lives += place.lives
    return _table(versions, first_rows, positions, lives)


def _passages_of(workspace: Workspace, texts: list[Text], count: Count) -> dict[Text, list[Passage]]:
    tokenizer = workspace.config.packs.tokenizer, str(int(count([_PROBE])[0]))
    # A short text is split sooner than it is looked up.
    keys = {text: digest(text.title, text.text, str(text.is_row)) for text in texts if may_be_long(text.text)}
    with cache.open_cache(workspace, "passages", list[Passage], code_digest(), *tokenizer) as earlier:
        parts = {text: known for text, key in keys.items() if (known := earlier.get(key))}
        new = [text for text in texts if text not in parts]
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            for text, found in zip(batch, passages(batch, count), strict=True):
                parts[text] = found
                if text in keys:
                    earlier.put(keys[text], found)
            if start and start % (40 * _BATCH) == 0:
                log.info("split %d of %d documents", start, len(new))
    return parts


def _rewrite_summaries(workspace: Workspace, documents: list[list[Passage]]) -> None:
    """Replace the extractive summaries with the endpoint's, where it gives a faithful one."""
    from packhouse.pipeline.documents.llm_summaries import request_summaries

    sections: dict[tuple[int, str], list[Passage]] = {}
    for number, found in enumerate(documents):
        for passage in found:
            sections.setdefault((number, passage.section), []).append(passage)
    whole = [("\n\n".join(map(_headed, members)), members) for (_, name), members in sections.items() if name]
    single = [passage for found in documents for passage in found if byte_size(passage.text) >= MIN_BYTES]
    summaries = request_summaries(workspace, [*(passage.text for passage in single), *(text for text, _ in whole)])
    for passage in single:
        passage.set_summary(summaries.get(passage.text, passage.summary))
    for text, members in whole:
        if summary := summaries.get(text):
            omits = omits_exception(summary, [passage.as_clause() for passage in members])
            for passage in members:
                passage.section_summary, passage.section_omits = summary, omits


def _headed(passage: Passage) -> str:
    return with_heading(*passage.as_clause())


def _places(periods: list[tuple[ValidInterval, str, list[Passage]]]) -> list[_Position]:
    """Put the passages of all versions of a document in one order, so that inserting one changes no
    other's position.
    """
    places: list[_Position] = []
    latest: dict[str, _PassageVersion] = {}
    for (in_force_from, in_force_to, _), title, found in periods:
        places, own = _interleave(places, [passage.anchor for passage in found])
        for passage, (_, lives) in zip(found, own, strict=True):
            last = latest.get(passage.anchor)
            same_words = last and last.in_force_to == in_force_from and last.passage.text == passage.text
            if last and same_words and lives and lives[-1] is last and (last.passage, last.title) == (passage, title):
                last.in_force_to = in_force_to
            else:
                lives.append(
                    _PassageVersion(
                        passage,
                        title,
                        in_force_from,
                        in_force_to,
                        last.updated_at if last and same_words else in_force_from,
                    )
                )
                latest[passage.anchor] = lives[-1]
    return places


def _interleave(places: list[_Position], anchors: list[str]) -> tuple[list[_Position], list[_Position]]:
    """Merge a new version's anchors into the known positions. Returns all positions, and those of the new version."""
    fresh = [_Position(anchor, []) for anchor in anchors]
    if not places:
        return fresh, fresh
    merged, own = [], []
    matcher = SequenceMatcher(None, [place.anchor for place in places], anchors, autojunk=False)
    for change, start, end, new_start, new_end in matcher.get_opcodes():
        added = [] if change == "equal" else fresh[new_start:new_end]
        merged += added + places[start:end]
        own += places[start:end] if change == "equal" else added
    return merged, own


def _table(versions: pa.Table, rows: list[int], positions: list[int], lives: list[_PassageVersion]) -> pa.Table:
    """Build the passage table. `rows` gives, for each passage version, a row of its document in `versions`."""
    import pyarrow as pa

    documents = versions.select(["id", "collection", "document", "rule"]).take(pa.array(rows, pa.int64()))
    parts = [life.passage for life in lives]
    named = list(zip(documents["id"].to_pylist(), parts, strict=True))
    text, texts = pa.string(), pa.list_(pa.string())
    return pa.table(
        {
            "id": pa.array([f"{document}#{part.anchor}" for document, part in named], text),
            "document_id": documents["id"].cast(text),
            **{name: documents[name].cast(text) for name in ("collection", "document")},
            "position": pa.array(positions, pa.int32()),
            "title": pa.array([life.title for life in lives], text),
            "headings": pa.array([part.headings for part in parts], texts),
            "text": pa.array([part.text for part in parts], text),
            "summary": pa.array([part.summary for part in parts], text),
            "section_id": pa.array([part.section and f"{document}#{part.section}" for document, part in named], text),
            "section_summary": pa.array([part.section_summary for part in parts], text),
            "section_depth": pa.array([part.section_depth for part in parts], pa.int32()),
            "summary_omits": pa.array([part.summary_omits for part in parts], pa.bool_()),
            "section_omits": pa.array([part.section_omits for part in parts], pa.bool_()),
            "tags": pa.array([part.tags for part in parts], text),
            "intents": pa.array([part.intents for part in parts], texts),
            "valid_from": pa.array([life.in_force_from for life in lives], pa.int64()),
            "valid_to": pa.array([life.in_force_to for life in lives], pa.int64()),
            "updated_at": pa.array([life.updated_at for life in lives], pa.int64()),
            "rule": documents["rule"].cast(pa.int32()),
        }
    )
