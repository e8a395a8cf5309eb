"""The routes for sessions, memories and boards."""

from typing import Annotated

import msgspec
from flask import Flask, Response

from packhouse.core import api_schemas
from packhouse.reader import Caller, Reader
from packhouse.reader.open_release import check_query
from packhouse.serving.agent_state.agent_store import AgentStore
from packhouse.serving.agent_state.boards import Board
from packhouse.serving.agent_state.memories import memories_of, remember
from packhouse.serving.agent_state.sessions import SessionStore
from packhouse_online.auth import Authenticator
from packhouse_online.request_io import as_json
from packhouse_online.routing import Api

Versioned = Annotated[Response, api_schemas.Session]


class TurnParameters(msgspec.Struct):
    after: Annotated[int, msgspec.Meta(ge=0, le=10**9)] = 0


class MemoryParameters(msgspec.Struct):
    q: str | None = None
    scene: str | None = None
    inactive: bool = False


def _versioned(session: api_schemas.Session) -> Response:
    response = as_json(session)
    response.headers["ETag"] = f'"{session.version}"'
    return response


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    api = Api(app, authenticator)

    def agent_store(who: Caller) -> AgentStore:
        return AgentStore(reader.release(), who)

    @api("GET", "/v1/sessions/<name>")
    def session(who: Caller, name: str) -> Versioned:
        """The working state, with its version as the `ETag`."""
        return _versioned(SessionStore(agent_store(who), name).read())

    @api("PATCH", "/v1/sessions/<name>")
    def change_session(
        who: Caller, name: str, body: api_schemas.SessionChange, if_match: str | None, if_none_match: str | None
    ) -> Versioned:
        """Change the working state, or make the session. A condition that fails gives 412."""
        return _versioned(SessionStore(agent_store(who), name).change(body, if_match, if_none_match))

    @api("DELETE", "/v1/sessions/<name>", 204)
    def delete_session(who: Caller, name: str) -> None:
        """Delete a session with its turns and tool calls."""
        SessionStore(agent_store(who), name).delete()

    @api("GET", "/v1/sessions/<name>/history")
    def history(who: Caller, name: str) -> list[api_schemas.Revision]:
        """The changes to the working state, oldest first."""
        return SessionStore(agent_store(who), name).history()

    @api("POST", "/v1/sessions/<name>/turns", 201)
    def add_turn(who: Caller, name: str, body: api_schemas.NewTurn) -> api_schemas.Turn:
        """Add a message."""
        return SessionStore(agent_store(who), name).add_turn(body)

    @api("GET", "/v1/sessions/<name>/turns")
    def turns(who: Caller, name: str, query: TurnParameters) -> list[api_schemas.Turn]:
        """The messages, oldest first."""
        return SessionStore(agent_store(who), name).turns(query.after)

    @api("POST", "/v1/sessions/<name>/tools", 201)
    def add_tool_call(who: Caller, name: str, body: api_schemas.NewToolCall) -> api_schemas.ToolCall:
        """Store a tool call whole. Packs show it short."""
        return SessionStore(agent_store(who), name).add_call(body)

    @api("GET", "/v1/sessions/<name>/tools")
    def tool_calls(who: Caller, name: str) -> list[api_schemas.ToolCall]:
        """The tool calls, with their short results."""
        return SessionStore(agent_store(who), name).calls()

    @api("GET", "/v1/sessions/<name>/tools/<int(max=1000000000):number>")
    def tool_call(who: Caller, name: str, number: int) -> api_schemas.ToolCall:
        """A tool call with its whole result."""
        return SessionStore(agent_store(who), name).call(number)

    @api("GET", "/v1/sessions/<name>/traces")
    def session_traces(who: Caller, name: str) -> list[str]:
        """The traces of the session's questions, oldest first."""
        return SessionStore(agent_store(who), name).traces()

    @api("POST", "/v1/memories")
    def add_memory(who: Caller, body: api_schemas.NewMemory) -> api_schemas.Remembered:
        """Remember one fact. A repeat merges, and one of little importance is dropped."""
        return remember(agent_store(who), body)

    @api("GET", "/v1/memories")
    def memories(who: Caller, query: MemoryParameters) -> list[api_schemas.Memory]:
        """The caller's memories, or with `q` the best three for that text."""
        if query.q is None:
            return memories_of(agent_store(who)).listed(query.scene, inactive=query.inactive)
        check_query(query.q)
        return memories_of(agent_store(who)).recall(query.q, query.scene)

    @api("DELETE", "/v1/memories/<key>", 204)
    def delete_memory(who: Caller, key: str) -> None:
        """Delete a memory."""
        memories_of(agent_store(who)).delete(key)

    @api("POST", "/v1/boards/<board>/<task>", 201)
    def post_milestone(who: Caller, board: str, task: str, body: api_schemas.NewMilestone) -> api_schemas.Milestone:
        """Post a milestone. One that does not hold against its trace's pack gives 422."""
        return Board(agent_store(who), board, task).post(body)

    @api("GET", "/v1/boards/<board>/<task>")
    def milestones(who: Caller, board: str, task: str) -> list[api_schemas.Milestone]:
        """The slice of a task's board that the caller's roles read."""
        return Board(agent_store(who), board, task).read()
