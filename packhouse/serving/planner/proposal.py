"""Checks a model's reply, and turns it into a question that the usual path answers under the caller's access."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from packhouse.core.decimal_json import decoder
from packhouse.core.query_schemas import Query
from packhouse.errors import RequestError
from packhouse.questions.entity_resolution import Resolution
from packhouse.questions.retrieval import Question
from packhouse.release.rendering import quote_if_needed, quote_text
from packhouse.serving.chat_client import json_in
from packhouse.serving.planner.prompt import MAX_REWRITE, MAX_ROWS


class _Reply(msgspec.Struct, forbid_unknown_fields=True):
    question: str | None
    query: Query | None
    choices: list[str] = []


class Proposal(NamedTuple):
    """What a model would change about a question, with the sentences that tell the pack's reader so."""

    rewrite: str | None
    choices: list[str]
    query: Query | None
    notes: list[str]

    def applied_to(self, question: Question) -> Question:
        """Return the question with the new wording, and with the chosen entities among its anchors."""
        return replace(question, query=self.rewrite or question.query, anchors=(*question.anchors, *self.choices))


def no_proposal(reason: str) -> Proposal:
    """Leave the question to the usual path, and say why."""
    return Proposal(None, [], None, [f"The question was read without the planner, because {reason}."])


def read_proposal(text: str, question: Question, resolution: Resolution) -> Proposal:
    """Raise `RequestError` for a reply that may not be used. The query's fields are checked when it runs."""
    try:
        reply: _Reply = decoder(_Reply)(json_in(text))
    except (msgspec.DecodeError, RecursionError, ValueError):
        raise RequestError(422, "It is not the JSON that was asked for.") from None
    notes, rewrite = [], " ".join((reply.question or "").split())
    if rewrite.casefold() == " ".join(question.query.split()).casefold():
        rewrite = ""
    if rewrite:
        if len(rewrite) > MAX_REWRITE:
            raise RequestError(422, f"Its question has over {MAX_REWRITE} characters.")
        if any(one.text.casefold() not in rewrite.casefold() for one in resolution.unresolved):
            raise RequestError(422, "Its question leaves out a name that was not found.")
        notes.append(f"A language model rewrote the question as {quote_text(rewrite)}.")
    choices = list(dict.fromkeys(reply.choices))
    if not set(choices) <= {entity for name in resolution.ambiguous for entity in name.ids}:
        raise RequestError(422, "It chose an entity that is no candidate.")
    for name in resolution.ambiguous:
        if len(chosen := [entity for entity in choices if entity in name.ids]) > 1:
            raise RequestError(422, "It chose several entities for one name.")
        if chosen:
            entity, typed = quote_if_needed(chosen[0]), quote_text(name.name)
            notes.append(f"A language model chose {entity} for {typed}, of {name.total} that fit.")
    if query := reply.query:
        if query.as_of or query.cursor:
            raise RequestError(422, "Its query sets `as_of` or `cursor`.")
        query = replace(query, limit=min(query.limit, MAX_ROWS), format="json")
    return Proposal(rewrite or None, choices, query, notes)
