"""A pack for a question, with its trace, and with the caller's session and memories."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import asdict, replace

from packhouse.core.api_schemas import Label
from packhouse.core.files import digest
from packhouse.errors import RequestError
from packhouse.packs.pack import Pack
from packhouse.prompt.messages import Messages, messages
from packhouse.questions.answering import Ambiguity, Answer, ask
from packhouse.questions.retrieval import Question
from packhouse.questions.retrieval_snapshot import StoredQuestion
from packhouse.reader import Caller
from packhouse.reader.open_release import OpenRelease, check_query
from packhouse.reader.trace_tokens import MAX_BUDGET, PackRequest
from packhouse.serving.agent_state import session_focus, state_summary
from packhouse.serving.agent_state.agent_store import AgentStore
from packhouse.serving.agent_state.memories import recall
from packhouse.serving.agent_state.sessions import SessionStore
from packhouse.serving.pack_by_id import trace_of_pack

_STATE_SHARES = (0.5, 0.25)
"""The most of the budget that the state takes, and the most where the anchor needs the rest."""


class QuestionRequest(Question, frozen=True):
    session: Label | None = None
    """Adds its state, latest messages and summary, and lets a follow-up use its anchors."""
    scene: Label | None = None
    """Adds the caller's memories, from this scene first. A session adds them too."""
    planner: bool = False
    """Lets the model under `planner` in packhouse.yml rewrite the question, propose a query and choose among names."""


class QuestionPack(Pack):
    intent: str
    ambiguous: list[Ambiguity]
    state: str | msgspec.UnsetType = msgspec.UNSET
    """The session and memories, as the text form has them after the fragments. `tokens` counts them."""


@dataclass(slots=True)
class QuestionResult:
    answer: Answer
    trace: str
    state: str = ""
    state_tokens: int = 0

    def text(self) -> str:
        return self.answer.assembly.text() + state_summary.as_block(self.state)

    def messages(self, question: str) -> Messages:
        prompt = messages(self.answer.assembly, question, self.state)
        prompt.trace, prompt.tokens = self.trace, prompt.tokens + self.state_tokens
        return prompt

    def body(self) -> QuestionPack:
        pack = self.answer.assembly.pack()
        pack.trace, pack.tokens = self.trace, pack.tokens + self.state_tokens
        intent, state = self.answer.record.intent, self.state or msgspec.UNSET
        return QuestionPack(**asdict(pack), intent=intent, ambiguous=self.answer.ambiguous, state=state)


def answer_question(release: OpenRelease, caller: Caller, asking: QuestionRequest) -> QuestionResult:
    if asking.budget:
        asking = replace(asking, budget=min(asking.budget, MAX_BUDGET))
    if asking.session is None and asking.scene is None:
        return _traced(release, caller, asking, _asker(release, caller, asking, [], "")(asking))
    check_query(asking.query)
    agent_store = AgentStore(release, caller)
    session = None if asking.session is None else SessionStore(agent_store, asking.session)
    lines = state_summary.state_lines(session, recall(agent_store, asking.query, asking.scene))
    budget = asking.budget or release.manifest.plan.whole_budget(archive=asking.archive)
    earlier = session_focus.earlier_entities(session, asking) if session else []
    previous = session_focus.previous_wording(session) if session else ""
    answer = _asker(release, caller, asking, earlier, previous)
    for share in _STATE_SHARES:
        state, tokens = (
            state_summary.fit_state_lines(lines, int(budget * share), release.graph.count) if lines else ("", 0)
        )
        try:
            shortened = replace(asking, budget=budget - tokens)
            answered = _traced(release, caller, shortened, answer(shortened))
        except RequestError as error:
            if error.status != 422 or not tokens:
                raise
            refusal = RequestError(422, f"{error} The working state takes the other {tokens}.")
            continue
        if session:
            session_focus.keep_focus(session, asking, answered.answer)
        return QuestionResult(answered.answer, answered.trace, state, tokens)
    raise refusal


def _asker(
    release: OpenRelease, caller: Caller, asking: QuestionRequest, earlier: list[str], previous: str
) -> Callable[[Question], Answer]:
    """Return a function that answers the question within any budget. The planner is asked once, here."""
    usual = partial(ask, release, caller, earlier=earlier, previous=previous)
    if not asking.planner:
        return usual
    from packhouse.serving.planner.planned_question import ask_with, propose  # it imports pydantic and httpx

    return partial(ask_with, usual, propose(release, caller, asking, earlier))


def _traced(release: OpenRelease, caller: Caller, asking: QuestionRequest, answer: Answer) -> QuestionResult:
    key = secrets.token_hex(8)
    request = PackRequest("question", key, asking.budget, asking.audience, asking.identity)
    trace = trace_of_pack(release, caller, answer.assembly, request, answer.position)
    session = asking.session and release.journal.keyed_hash(asking.session)
    body = msgspec.json.encode(StoredQuestion(answer.sketch, answer.record, digest(answer.assembly.text())))
    release.recorder.question(key, trace, release.owner(caller), session, body)
    return QuestionResult(answer, trace)
