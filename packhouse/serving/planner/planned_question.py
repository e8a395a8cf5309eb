"""Asks the planner's endpoint for a proposal, and answers with it, or without it where it is late or unusable."""

import logging
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from packhouse.config.planner import PlannerSettings
from packhouse.errors import RequestError
from packhouse.questions.answering import Answer
from packhouse.questions.intents import route_question
from packhouse.questions.learned_weights import learned_intents
from packhouse.questions.retrieval import Question, check_question
from packhouse.reader import Caller
from packhouse.reader.agent_settings import read_for_request
from packhouse.reader.open_release import OpenRelease
from packhouse.serving.chat_client import ChatClient, ChatFailed
from packhouse.serving.planner.prompt import PlannerPrompt, write_prompt
from packhouse.serving.planner.proposal import Proposal, no_proposal, read_proposal

log = logging.getLogger(__name__)
_REPLY_TOKENS = 500
_REASON_CHARACTERS = 160


class _Endpoint:
    def __init__(self, release: OpenRelease) -> None:
        self._settings = settings = read_for_request(release.state, PlannerSettings).planner
        if not settings.url:
            raise RequestError(400, "`planner` needs an endpoint: set `planner.url` and `planner.model`.")
        self._chat, self._threads = ChatClient(settings, attempts=1), ThreadPoolExecutor(settings.concurrency)
        weakref.finalize(self, self._chat.close)

    def reply(self, prompt: PlannerPrompt) -> str:
        """Wait on another thread, since an HTTP client's time-out starts again with each byte that arrives."""
        call = self._threads.submit(
            self._chat.ask, prompt.instructions, prompt.text, _REPLY_TOKENS, prompt.reply_schema
        )
        try:
            return call.result(self._settings.timeout)
        except TimeoutError:
            call.cancel()
            raise ChatFailed(f"no reply in {self._settings.timeout:g} s") from None


def propose(release: OpenRelease, caller: Caller, question: Question, earlier: Sequence[str]) -> Proposal:
    """Get a proposal for a question. The release's lock is not held while the model works."""
    endpoint = release.part(_Endpoint)
    check_question(question)
    if _has_its_own_pack(release, question.query):
        return Proposal(None, [], None, [])
    prompt = write_prompt(release, caller, question, earlier)
    try:
        proposal = read_proposal(endpoint.reply(prompt), question, prompt.resolution)
    except ChatFailed as why:
        log.warning("The planner's endpoint failed: %s", why)
        return no_proposal(f"its endpoint failed ({why})")
    except RequestError as error:
        return _refused(error)
    if proposal.rewrite and _has_its_own_pack(release, proposal.rewrite):
        return no_proposal("its rewrite is another kind of question")
    return proposal


def ask_with(ask: Callable[..., Answer], proposal: Proposal, question: Question) -> Answer:
    """Answer as proposed. If that is refused, as a query of a hidden field is, answer the question as it was typed."""
    try:
        return ask(proposal.applied_to(question), query=proposal.query, notes=proposal.notes)
    except RequestError as error:
        if not (proposal.rewrite or proposal.choices or proposal.query):
            raise
        return ask(question, notes=_refused(error).notes)


def _has_its_own_pack(release: OpenRelease, text: str) -> bool:
    return route_question(text, learned_intents(release)).intent in ("small_talk", "impact")


def _refused(error: RequestError) -> Proposal:
    return no_proposal(f"its proposal was refused ({str(error)[:_REASON_CHARACTERS].rstrip('.')})")
