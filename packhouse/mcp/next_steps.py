"""Tells a model which tool to call after a refusal.

A hint depends only on the tool and on the refusal's own words, so a hidden thing still answers like a missing one.
"""

from typing import NamedTuple

from packhouse.errors import RequestError


class NextStep(NamedTuple):
    status: int
    words: str
    """Words of the refusal that this step is for. Empty matches any."""
    tools: tuple[str, ...]
    """Empty matches any tool."""
    hint: str


_FIND_ID = "Call lookup with a name or number to get its id, or search to find a document."
NEXT_STEPS = (
    NextStep(404, "no such session", (), "Call update_session with this name to start it."),
    NextStep(404, "no such memory", (), "Call recall to get the ids of your memories."),
    NextStep(404, "no such decision", (), "Call get_schema for the decisions and their inputs."),
    NextStep(404, "sets no `impact`", (), "Call get_pack to see what the entity is linked to."),
    NextStep(404, "no such trace", (), "Call ask or get_pack again, and copy its trace exactly."),
    NextStep(404, "", (), _FIND_ID),
    NextStep(400, "needs an entity", ("decide",), "Call lookup to get the entity's id."),
    NextStep(400, "", ("query", "lookup", "decide"), "Call get_schema for the names that you can use."),
    NextStep(400, "There is no type", (), "Call get_schema for the types."),
    NextStep(409, "", ("verify_answer", "give_feedback"), "Call ask or get_pack again, and use its new trace."),
    NextStep(410, "", (), "Call ask or get_pack again, and use its new trace."),
    NextStep(412, "", (), "Call update_session with only the session's name to read its state and version."),
    NextStep(413, "", ("remember",), "Call recall to list them, and forget to delete one."),
    NextStep(422, "budget", (), "Call it again with a larger budget, or with none."),
    NextStep(422, "cited[", (), "Call replay_trace to see the pack's marks."),
    NextStep(401, "", (), "No tool can mend this: tell the user to sign in again."),
    NextStep(403, "", (), "No tool can mend this: tell the user, and do not try again."),
    NextStep(503, "", (), "Call it again shortly. If it still fails, tell the user, and do not guess."),
)
"""The first that fits is used."""


def next_step(tool: str, refusal: RequestError) -> str:
    """Return the hint for a refusal, or nothing where its own words say which argument to correct."""
    for step in NEXT_STEPS:
        if step.status == refusal.status and step.words in str(refusal) and (not step.tools or tool in step.tools):
            return step.hint
    return ""
