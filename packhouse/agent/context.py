"""A pack for a question, with its trace, and with the caller's session and memories."""

import secrets
from dataclasses import dataclass

import msgspec
from msgspec.structs import asdict, replace

from packhouse.agent import compaction
from packhouse.agent.desk import Desk
from packhouse.agent.memories import memories_of
from packhouse.agent.sessions import Sessions
from packhouse.agent.shapes import Label
from packhouse.errors import RequestError
from packhouse.files import digest
from packhouse.packs.pack import Pack
from packhouse.prompt.messages import Messages, messages
from packhouse.questions.answering import Ambiguity, Answer, ask
from packhouse.questions.retrieval import Question
from packhouse.reader import Caller, Release, check_query
from packhouse.traces.sketch import Asked
from packhouse.traces.tickets import LARGEST_BUDGET, Request

_STATE_SHARES = (0.5, 0.25)
"""The most of the budget that the state takes, and the most where the anchor needs the rest."""


class Asking(Question, frozen=True):
    session: Label | None = None
    """Adds its state, latest messages and summary, and lets a follow-up use its anchors."""
    scene: Label | None = None
    """Adds the caller's memories, from this scene first. A session adds them too."""


class QuestionPack(Pack):
    intent: str
    ambiguous: list[Ambiguity]
    state: str | msgspec.UnsetType = msgspec.UNSET
    """The session and memories, as the text form has them after the fragments. `tokens` counts them."""


@dataclass(slots=True)
class Context:
    answer: Answer
    trace: str
    state: str = ""
    state_tokens: int = 0

    def text(self) -> str:
        return self.answer.assembly.text() + compaction.as_block(self.state)

    def messages(self, question: str) -> Messages:
        prompt = messages(self.answer.assembly, question, self.state)
        prompt.trace, prompt.tokens = self.trace, prompt.tokens + self.state_tokens
        return prompt

    def body(self) -> QuestionPack:
        pack = self.answer.assembly.pack()
        pack.trace, pack.tokens = self.trace, pack.tokens + self.state_tokens
        intent, state = self.answer.record.intent, self.state or msgspec.UNSET
        return QuestionPack(**asdict(pack), intent=intent, ambiguous=self.answer.ambiguous, state=state)


def context(release: Release, caller: Caller, asking: Asking) -> Context:
    """Call it without the lock."""
    if asking.budget:
        asking = replace(asking, budget=min(asking.budget, LARGEST_BUDGET))
    if asking.session is None and asking.scene is None:
        return _traced(release, caller, asking, [])
    check_query(asking.query)
    desk = Desk(release, caller)
    session = None if asking.session is None else Sessions(desk, asking.session)
    lines = compaction.lines_of(session, memories_of(desk).recall(asking.query, asking.scene))
    budget = asking.budget or release.manifest.plan.whole_budget(archive=asking.archive)
    earlier = session.anchors() if session else []
    for share in _STATE_SHARES:
        state, tokens = compaction.compact(lines, int(budget * share), release.graph.count) if lines else ("", 0)
        try:
            answered = _traced(release, caller, replace(asking, budget=budget - tokens), earlier)
        except RequestError as error:
            if error.status != 422 or not tokens:
                raise
            refusal = RequestError(422, f"{error} The working state takes the other {tokens}.")
            continue
        if session:
            session.keep_anchors(answered.answer.record.anchors)
        return Context(answered.answer, answered.trace, state, tokens)
    raise refusal


def _traced(release: Release, caller: Caller, asking: Asking, earlier: list[str]) -> Context:
    answer = ask(release, caller, asking, earlier=earlier)
    key = secrets.token_hex(8)
    request = Request("question", key, asking.budget, asking.audience, asking.identity)
    trace = release.trace(caller, answer.assembly, request, answer.position)
    session = asking.session and release.journal.seal(asking.session)
    body = msgspec.json.encode(Asked(answer.sketch, answer.record, digest(answer.assembly.text())))
    release.recorder.question(key, trace, release.owner(caller), session, body)
    return Context(answer, trace)
