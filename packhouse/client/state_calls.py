"""Describes the client's calls for sessions, memories and boards."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import UNSET, UnsetType

from packhouse.client.connections import Call, client_method
from packhouse.client.wire_format import path_of, read_json, read_nothing
from packhouse.core import api_schemas


class StateCalls:
    """The methods of both clients that read or change what an agent has stored."""

    # Sessions

    @client_method
    def session(self, name: str, *, token: str | None = None) -> Call[api_schemas.Session]:
        """Read a session's working state."""
        return Call(read_json(api_schemas.Session), token, "GET", path_of("sessions", name))

    @client_method
    def update_session(
        self,
        name: str,
        *,
        goal: str | UnsetType | None = UNSET,
        plan: list[str] | str | UnsetType | None = UNSET,
        step: str | int | UnsetType | None = UNSET,
        facts: dict[str, Any] | UnsetType = UNSET,
        todos: list[str] | UnsetType = UNSET,
        preferences: dict[str, Any] | UnsetType = UNSET,
        version: int | None = None,
        token: str | None = None,
    ) -> Call[api_schemas.Session]:
        """Create a session or change its state. With `version`, a session at any other version gives a 412."""
        headers = {} if version is None else {"If-Match": f'"{version}"'}
        body = api_schemas.SessionChange(goal, plan, step, facts, todos, preferences)
        return Call(read_json(api_schemas.Session), token, "PATCH", path_of("sessions", name), body, headers=headers)

    @client_method
    def delete_session(self, name: str, *, token: str | None = None) -> Call[None]:
        """Delete a session with its messages and tool calls."""
        return Call(read_nothing, token, "DELETE", path_of("sessions", name))

    @client_method
    def add_turn(
        self,
        session: str,
        role: Literal["user", "assistant"],
        content: str,
        rejects: Sequence[int] = (),
        *,
        token: str | None = None,
    ) -> Call[api_schemas.Turn]:
        """Add a message to a session."""
        turn = api_schemas.NewTurn(role, content, list(rejects))
        return Call(read_json(api_schemas.Turn), token, "POST", path_of("sessions", session, "turns"), turn)

    @client_method
    def add_tool_call(
        self,
        session: str,
        name: str,
        arguments: dict[str, Any],
        result: object,
        *,
        status: Literal["ok", "error", "pending"] = "ok",
        supersedes: Sequence[int] = (),
        token: str | None = None,
    ) -> Call[api_schemas.ToolCall]:
        """Store a tool call with its full result. Packs show a shortened one."""
        body = api_schemas.NewToolCall(name, arguments, result, status, list(supersedes))
        return Call(read_json(api_schemas.ToolCall), token, "POST", path_of("sessions", session, "tools"), body)

    @client_method
    def tool_call(self, session: str, number: int, *, token: str | None = None) -> Call[api_schemas.ToolCall]:
        """Read one tool call with its full result."""
        return Call(read_json(api_schemas.ToolCall), token, "GET", path_of("sessions", session, "tools", number))

    # Long-term memory and boards

    @client_method
    def remember(
        self,
        fact: str,
        importance: int,
        scene: str = "general",
        subject: str | None = None,
        *,
        about: str | None = None,
        access: Mapping[str, Sequence[str]] | None = None,
        token: str | None = None,
    ) -> Call[api_schemas.Remembered]:
        """Store one fact for the caller, with an importance from 1 to 10.

        With `about`, an entity's id, it shows in that entity's pack for colleagues. `access` narrows who they are,
        as in `{"any": ["roles:support"]}`.
        """
        body: dict[str, object] = {"fact": fact, "importance": importance, "scene": scene, "subject": subject}
        body |= {name: value for name, value in (("about", about), ("access", access)) if value is not None}
        return Call(read_json(api_schemas.Remembered), token, "POST", "/v1/memories", body)

    @client_method
    def memories(
        self, query: str | None = None, scene: str | None = None, *, about: str | None = None, token: str | None = None
    ) -> Call[list[api_schemas.Memory]]:
        """List the caller's memories, or everyone's `about` an entity. With a query, only the best three."""
        given = {"q": query, "scene": scene, "about": about}
        return Call(read_json(list[api_schemas.Memory]), token, "GET", "/v1/memories", parameters=given)

    @client_method
    def forget(self, memory: str, *, token: str | None = None) -> Call[None]:
        """Delete a memory by its id."""
        return Call(read_nothing, token, "DELETE", path_of("memories", memory))

    @client_method
    def post_milestone(
        self, board: str, task: str, topic: str, text: str, trace: str, *, token: str | None = None
    ) -> Call[api_schemas.Milestone]:
        """Post a finding for the other agents on a task. It is checked against its trace's pack."""
        body = api_schemas.NewMilestone(topic, text, trace)
        return Call(read_json(api_schemas.Milestone), token, "POST", path_of("boards", board, task), body)

    @client_method
    def milestones(self, board: str, task: str, *, token: str | None = None) -> Call[list[api_schemas.Milestone]]:
        """List the milestones of a task that the caller may read."""
        return Call(read_json(list[api_schemas.Milestone]), token, "GET", path_of("boards", board, task))
