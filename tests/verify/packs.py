"""Making the pack that an answer is checked against."""

from packhouse.reader import Caller
from packhouse.reader.trace_tokens import PackRequest
from packhouse.serving import api, pack_by_id

STAFF = Caller({"roles": ["support", "engineer"], "desk": "sea"})


def pack_for(release, subject, caller=STAFF):
    """`subject` is a question, an entity's id, or `impact` and an id."""
    if subject.endswith(("?", "？")):
        return api.ask(release, caller, api.QuestionRequest(subject)).answer.assembly
    kind, _, entity = subject.rpartition(" ")
    return pack_by_id.answer_by_id(release, caller, PackRequest(kind or "pack", entity), None)[0]
