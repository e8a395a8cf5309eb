"""The best passages for a text, ranked as for a question."""

from typing import Literal

import msgspec

from packhouse.errors import RequestError
from packhouse.questions.document_catalog import DocumentCatalog, Passage, passage_of
from packhouse.questions.retrieval import DEPTH, Question, retrieve
from packhouse.reader import Caller
from packhouse.reader.open_release import OpenRelease


class Tag(msgspec.Struct):
    kind: str
    start: int
    end: int
    """Offsets into `text`, in Unicode code points."""


class Result(Passage):
    id: str
    updated_at: str
    score: float
    intents: list[str]
    tags: list[Tag]


class Results(msgspec.Struct):
    release: str
    results: list[Result]
    status: Literal["ok", "degraded"] = "ok"


def search(release: OpenRelease, caller: Caller, question: Question, k: int = 10) -> Results:
    if not 1 <= k <= DEPTH:
        raise RequestError(400, f"k must be from 1 to {DEPTH}.")
    with retrieve(release, caller, question) as retrieval:
        catalog = release.part(DocumentCatalog)
        results = [
            Result(
                **msgspec.structs.asdict(passage_of(one.fragment)),
                id=one.fragment.id,
                updated_at=one.fragment.updated_at,
                score=round(one.score, 6),
                intents=catalog.intent_tags(one.place),
                tags=msgspec.json.decode(catalog.tags.raw(one.place), type=list[Tag]),
            )
            for one in [one for one in retrieval.ranked if one.hit or one.score][:k]
        ]
    return Results(release.manifest.id, results, "degraded" if retrieval.degraded else "ok")
