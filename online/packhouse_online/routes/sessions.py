"""The routes for sessions, memories and boards."""

from typing import Annotated

import msgspec
from flask import Flask, Response

from packhouse.core import api_schemas
from packhouse.reader import Caller, Reader
from packhouse.serving import api
from packhouse.serving.authentication import Authenticator
from packhouse_online.request_io import as_json
from packhouse_online.routing import RouteDecorator

Versioned = Annotated[Response, api_schemas.Session]


class TurnParameters(msgspec.Struct):
    after: Annotated[int, msgspec.Meta(ge=0, le=10**9)] = 0


class MemoryParameters(msgspec.Struct):
    q: str | None = None
    scene: str | None = None
    about: str | None = None
    """An entity's id, to get the memories about it that the caller may read, whoever stored them."""
    inactive: bool = False


def _versioned(session: api_schemas.Session) -> Response:
    response = as_json(session)
    response.headers["ETag"] = f'"{session.version}"'
    return response


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    route = RouteDecorator(app, authenticator)

    @route("GET", "/v1/sessions/<name>")
    def session(caller: Caller, name: str) -> Versioned:
        """The working state, with its version as the `ETag`."""
        return _versioned(api.get_session(reader.release(), caller, name))

    @route("PATCH", "/v1/sessions/<name>")
    def change_session(
        caller: Caller, name: str, body: api_schemas.SessionChange, if_match: str | None, if_none_match: str | None
    ) -> Versioned:
        """Change the working state, or make the session. A condition that fails gives 412."""
        return _versioned(api.update_session(reader.release(), caller, name, body, if_match, if_none_match))

    @route("DELETE", "/v1/sessions/<name>", 204)
    def delete_session(caller: Caller, name: str) -> None:
        """Delete a session with its turns and tool calls."""
        api.delete_session(reader.release(), caller, name)

    @route("GET", "/v1/sessions/<name>/history")
    def history(caller: Caller, name: str) -> list[api_schemas.Revision]:
        """The changes to the working state, oldest first."""
        return api.list_revisions(reader.release(), caller, name)

    @route("POST", "/v1/sessions/<name>/turns", 201)
    def add_turn(caller: Caller, name: str, body: api_schemas.NewTurn) -> api_schemas.Turn:
        """Add a message."""
        return api.add_turn(reader.release(), caller, name, body)

    @route("GET", "/v1/sessions/<name>/turns")
    def turns(caller: Caller, name: str, query: TurnParameters) -> list[api_schemas.Turn]:
        """The messages, oldest first."""
        return api.list_turns(reader.release(), caller, name, query.after)

    @route("POST", "/v1/sessions/<name>/tools", 201)
    def add_tool_call(caller: Caller, name: str, body: api_schemas.NewToolCall) -> api_schemas.ToolCall:
        """Store a tool call whole. Packs show it short."""
        return api.add_tool_call(reader.release(), caller, name, body)

    @route("GET", "/v1/sessions/<name>/tools")
    def tool_calls(caller: Caller, name: str) -> list[api_schemas.ToolCall]:
        """The tool calls, with their short results."""
        return api.list_tool_calls(reader.release(), caller, name)

    @route("GET", "/v1/sessions/<name>/tools/<int(max=1000000000):number>")
    def tool_call(caller: Caller, name: str, number: int) -> api_schemas.ToolCall:
        """A tool call with its whole result."""
        return api.get_tool_call(reader.release(), caller, name, number)

    @route("GET", "/v1/sessions/<name>/traces")
    def session_traces(caller: Caller, name: str) -> list[str]:
        """The traces of the session's questions, oldest first."""
        return api.list_session_traces(reader.release(), caller, name)

    @route("POST", "/v1/memories")
    def add_memory(caller: Caller, body: api_schemas.NewMemory) -> api_schemas.Remembered:
        """Remember one fact. A repeat merges, and one of little importance is dropped."""
        return api.remember(reader.release(), caller, body)

    @route("GET", "/v1/memories")
    def memories(caller: Caller, query: MemoryParameters) -> list[api_schemas.Memory]:
        """The caller's memories, or with `q` the best three for that text."""
        if query.q is None:
            return api.list_memories(reader.release(), caller, query.scene, about=query.about, inactive=query.inactive)
        return api.recall(reader.release(), caller, query.q, query.scene, query.about)

    @route("DELETE", "/v1/memories/<key>", 204)
    def delete_memory(caller: Caller, key: str) -> None:
        """Delete a memory."""
        api.forget(reader.release(), caller, key)

    @route("POST", "/v1/boards/<board>/<task>", 201)
    def post_milestone(caller: Caller, board: str, task: str, body: api_schemas.NewMilestone) -> api_schemas.Milestone:
        """Post a milestone. One that does not hold against its trace's pack gives 422."""
        return api.post_milestone(reader.release(), caller, board, task, body)

    @route("GET", "/v1/boards/<board>/<task>")
    def milestones(caller: Caller, board: str, task: str) -> list[api_schemas.Milestone]:
        """The slice of a task's board that the caller's roles read."""
        return api.list_milestones(reader.release(), caller, board, task)
