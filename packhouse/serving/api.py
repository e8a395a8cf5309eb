"""Lists everything that can be asked of a release.

The HTTP routes, the MCP tools and the commands that read call only this module, so they share one behaviour and one
set of access rules. A function that takes a `caller` shows only what that caller may see, and raises `RequestError`
with an HTTP status when it cannot answer. The functions in the last section are for the workspace's operator.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from packhouse.core import api_schemas, ids
from packhouse.core.query_schemas import Query, Schema
from packhouse.decisions import deciding
from packhouse.decisions.deciding import Verdict
from packhouse.packs.assemble import entity_pack
from packhouse.packs.impact.blast_radius import BlastRadius, ImpactLimits, blast_radius
from packhouse.packs.pack import Pack
from packhouse.prompt.messages import Messages
from packhouse.questions import evaluation, passage_search, question_sets
from packhouse.questions.names import lookup
from packhouse.questions.passage_search import Results
from packhouse.questions.retrieval import Question
from packhouse.reader import Caller, Reader
from packhouse.reader.current_release import POLL_INTERVAL_SECONDS
from packhouse.reader.live import audit, review_queue
from packhouse.reader.live.admission import Receipt
from packhouse.reader.open_release import OpenRelease, check_query
from packhouse.reader.query import wording
from packhouse.reader.trace_tokens import PackRequest
from packhouse.release.owners import DEVELOPER
from packhouse.serving import caller_examples, caller_schema, health, query_answer
from packhouse.serving.agent_state import feedback, memories
from packhouse.serving.agent_state.agent_store import AgentStore
from packhouse.serving.agent_state.boards import Board
from packhouse.serving.agent_state.sessions import SessionStore
from packhouse.serving.caller_examples import Examples
from packhouse.serving.pack_by_id import TracedPack, answer_by_id
from packhouse.serving.query_answer import Answered
from packhouse.serving.question_pack import QuestionPack, QuestionRequest, QuestionResult, answer_question
from packhouse.serving.traces import replay
from packhouse.serving.traces.replay import ReplayedPack, Trace
from packhouse.verify import verify

__all__ = [
    "DEVELOPER",
    "POLL_INTERVAL_SECONDS",
    "BlastRadius",
    "Caller",
    "Examples",
    "ImpactLimits",
    "Messages",
    "OpenRelease",
    "Pack",
    "PackRequest",
    "Question",
    "QuestionPack",
    "QuestionRequest",
    "Reader",
    "Receipt",
    "Results",
    "Trace",
    "TracedPack",
    "Verdict",
]
"""The argument and result types that are defined in lower layers."""


# Packs and search


def get_pack(release: OpenRelease, caller: Caller, request: PackRequest, as_of: str | None = None) -> TracedPack:
    """Get a pack by id. `request.kind` chooses an entity's pack, its impact pack, or the expansion of a fragment."""
    return answer_by_id(release, caller, request, as_of)


def pack_kind(release: OpenRelease, identifier: str) -> Literal["pack", "expand"]:
    """Tell which kind of pack opens an id: `pack` for an entity, and `expand` for a document or another fragment."""
    return "pack" if ids.type_of(identifier) in release.manifest.plan.types else "expand"


def ask(release: OpenRelease, caller: Caller, question: QuestionRequest) -> QuestionResult:
    """Get the pack for a question, with the caller's session and memories if it names a session or a scene."""
    return answer_question(release, caller, question)


def search(release: OpenRelease, caller: Caller, question: Question, limit: int = 10) -> Results:
    """Find the document passages that best match a text."""
    return passage_search.search(release, caller, question, limit)


def list_dependants(
    release: OpenRelease, caller: Caller, entity: str, bounds: ImpactLimits, limit: int | None, as_of: str | None
) -> BlastRadius:
    """List the entities that depend on an entity, the highest score first."""
    return blast_radius(release, caller, entity, as_of=as_of, bounds=bounds, limit=limit)


# Schema and queries


def look_up(
    release: OpenRelease, caller: Caller, name: str, type_name: str | None, limit: int, as_of: str | None = None
) -> api_schemas.FoundEntities:
    """Find entities by a name, key or contact detail as it was typed, the closest first."""
    return lookup.look_up_entities(release, caller, name, type_name, limit, as_of)


def found_text(found: api_schemas.FoundEntities) -> str:
    """Format the entities that `look_up` found, one on each line."""
    return lookup.as_text(found)


def get_schema(release: OpenRelease, caller: Caller) -> Schema:
    """List the types, fields, relations, collections and decisions that the caller can use."""
    return caller_schema.schema_for_caller(release, caller)


def schema_text(schema: Schema) -> str:
    """Format a schema for a person or a model to read."""
    return caller_schema.as_text(schema)


def get_examples(release: OpenRelease, caller: Caller) -> Examples:
    """Pick an entity, a query and a decision that the caller can use, to show how calls are written."""
    return caller_examples.examples_for_caller(release, caller)


def run_query(release: OpenRelease, caller: Caller, query: Query) -> Answered:
    """Filter, group, count and total the entities of one type, and return one page of rows."""
    return query_answer.answer(release, caller, query)


def query_text(answered: Answered) -> str:
    """Format a query's result as cited text."""
    return wording.as_text(answered.result)


# Decisions and live events


def decide(
    release: OpenRelease,
    caller: Caller,
    name: str,
    entity: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    as_of: str | None = None,
    *,
    logged: bool = True,
) -> Verdict:
    """Evaluate a decision or an entitlement, and record it in the decision log unless `logged` is false."""
    return deciding.decide(release, caller, name, entity, inputs, as_of, logged=logged)


def send_events(reader: Reader, caller: Caller, events: Sequence[object]) -> list[Receipt]:
    """Apply live events, and return a receipt for each. The caller needs the scope `events:write`."""
    return reader.submit(caller, events)


# Traces: replay, answer checks and feedback


def replay_trace(release: OpenRelease, caller: Caller, trace: str) -> ReplayedPack:
    """Rebuild one of the caller's earlier packs, leaving out what the caller may no longer see."""
    return replay.replay(release, caller, trace)


def verify_answer(
    release: OpenRelease, caller: Caller, trace: str, answer: str, question: str = ""
) -> api_schemas.Report:
    """Check a draft answer against the pack that it was written from."""
    return replay.verify_traced_answer(release, caller, trace, answer, question)


def verify_against_entity(
    release: OpenRelease,
    caller: Caller,
    entity: str,
    answer: str,
    question: str,
    *,
    budget: int | None,
    as_of: str | None,
) -> api_schemas.Report:
    """Check a draft answer against an entity's pack, when there is no trace to check it against."""
    return verify(entity_pack(release, caller, entity, budget=budget, as_of=as_of), answer, release, question)


def give_feedback(release: OpenRelease, caller: Caller, given: api_schemas.Feedback) -> api_schemas.Noted:
    """Record which fragments of a pack an answer cited, a rating and an outcome."""
    return feedback.record_feedback(AgentStore(release, caller), given)


# Sessions


def _session(release: OpenRelease, caller: Caller, name: str) -> SessionStore:
    return SessionStore(AgentStore(release, caller), name)


def get_session(release: OpenRelease, caller: Caller, name: str) -> api_schemas.Session:
    """Read a session's working state."""
    return _session(release, caller, name).read()


def update_session(
    release: OpenRelease,
    caller: Caller,
    name: str,
    change: api_schemas.SessionChange,
    if_match: str | None = None,
    if_none_match: str | None = None,
) -> api_schemas.Session:
    """Create a session or change its working state. The two conditions compare versions, as HTTP's headers do."""
    return _session(release, caller, name).change(change, if_match, if_none_match)


def delete_session(release: OpenRelease, caller: Caller, name: str) -> None:
    """Delete a session with its messages and tool calls."""
    _session(release, caller, name).delete()


def list_revisions(release: OpenRelease, caller: Caller, session: str) -> list[api_schemas.Revision]:
    """List the changes to a session's working state, oldest first."""
    return _session(release, caller, session).history()


def add_turn(release: OpenRelease, caller: Caller, session: str, turn: api_schemas.NewTurn) -> api_schemas.Turn:
    """Add a message to a session."""
    return _session(release, caller, session).add_turn(turn)


def list_turns(release: OpenRelease, caller: Caller, session: str, after: int = 0) -> list[api_schemas.Turn]:
    """List a session's messages whose number is above `after`, oldest first."""
    return _session(release, caller, session).turns(after)


def add_tool_call(
    release: OpenRelease, caller: Caller, session: str, call: api_schemas.NewToolCall
) -> api_schemas.ToolCall:
    """Store a tool call with its full result. Packs show a shortened one."""
    return _session(release, caller, session).add_call(call)


def list_tool_calls(release: OpenRelease, caller: Caller, session: str) -> list[api_schemas.ToolCall]:
    """List a session's tool calls with their shortened results."""
    return _session(release, caller, session).calls()


def get_tool_call(release: OpenRelease, caller: Caller, session: str, number: int) -> api_schemas.ToolCall:
    """Read one tool call with its full result."""
    return _session(release, caller, session).call(number)


def list_session_traces(release: OpenRelease, caller: Caller, session: str) -> list[str]:
    """List the traces of the questions that were asked in a session, oldest first."""
    return _session(release, caller, session).traces()


# Long-term memory and boards


def remember(release: OpenRelease, caller: Caller, memory: api_schemas.NewMemory) -> api_schemas.Remembered:
    """Store one fact for the caller. A repeated fact is merged, and one of low importance is dropped."""
    return memories.remember(AgentStore(release, caller), memory)


def list_memories(
    release: OpenRelease, caller: Caller, scene: str | None = None, *, about: str | None = None, inactive: bool = False
) -> list[api_schemas.Memory]:
    """List the caller's memories, or everyone's `about` an entity. `inactive` adds superseded and archived ones."""
    return memories.listed(AgentStore(release, caller), scene, about, inactive=inactive)


def recall(
    release: OpenRelease, caller: Caller, text: str, scene: str | None = None, about: str | None = None
) -> list[api_schemas.Memory]:
    """Find the three that best match a text, among the caller's memories or everyone's `about` an entity."""
    check_query(text)
    return memories.recall(AgentStore(release, caller), text, scene, about)


def forget(release: OpenRelease, caller: Caller, memory_id: str) -> None:
    """Delete one of the caller's memories."""
    memories.memories_of(AgentStore(release, caller)).delete(memory_id)


def post_milestone(
    release: OpenRelease, caller: Caller, board: str, task: str, milestone: api_schemas.NewMilestone
) -> api_schemas.Milestone:
    """Post a finding for the other agents on a task, after checking it against its trace's pack."""
    return Board(AgentStore(release, caller), board, task).post(milestone)


def list_milestones(release: OpenRelease, caller: Caller, board: str, task: str) -> list[api_schemas.Milestone]:
    """List the milestones of a task that the caller's roles may read."""
    return Board(AgentStore(release, caller), board, task).read()


# For a server


def get_health(reader: Reader) -> health.ReaderHealth:
    """Tell which release is served and what is out of reach. Raise 503 where there is no release to serve."""
    return health.health_of(reader)


def warm_up(release: OpenRelease) -> None:
    """Load what the first request to a release would otherwise wait for."""
    health.warm_up(release)


# For the operator. These apply no caller's access rules, or read local files, so only the command line offers them.


def replay_any_trace(release: OpenRelease, trace: str) -> ReplayedPack:
    """Rebuild any caller's earlier pack, as that caller may see it today."""
    return replay.replay(release, replay.caller_of(release, trace), trace)


def list_all_session_traces(release: OpenRelease, session: str) -> list[str]:
    """List the traces of every caller's session of this name, oldest first."""
    return replay.traces_of_session(release, session)


def list_flagged_answers(release: OpenRelease) -> list[feedback.FlaggedAnswer]:
    """List the answers whose feedback was poor enough to need a review."""
    return feedback.flagged_answers(release.journal)


def close_flagged_answers(release: OpenRelease, answer_ids: Sequence[str]) -> None:
    """Mark flagged answers as reviewed."""
    feedback.close(release.journal, list(answer_ids))


def list_entity_events(release: OpenRelease, entity: str) -> list[audit.RecordedEvent]:
    """List an entity's live events with their writers, oldest first."""
    with release.latest_graph() as graph:
        return audit.events_of(graph, entity)


def list_queued_events(release: OpenRelease) -> list[review_queue.QueuedEvent]:
    """List the live events that wait for a person's review."""
    return review_queue.queued_events(release.journal)


def review_events(reader: Reader, event_ids: Sequence[str], *, accept: bool) -> list[Receipt]:
    """Accept or reject live events that wait for review."""
    return reader.review(event_ids, accept=accept)


def evaluate(release: OpenRelease, caller: Caller, questions: Path) -> evaluation.Evaluation:
    """Score retrieval on a file or folder of questions with their expected fragments."""
    return evaluation.evaluate(release, caller, question_sets.read_cases(questions))
