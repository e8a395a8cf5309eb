"""A caller's working state for one task: goal, plan, turns and tool calls."""

from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from packhouse.core import times
from packhouse.core.api_schemas import NewToolCall, NewTurn, Revision, Session, SessionChange, Task, ToolCall, Turn
from packhouse.core.decimal_json import encode
from packhouse.core.files import digest
from packhouse.core.json_limits import check_json
from packhouse.errors import RequestError
from packhouse.serving.agent_state import tool_results, turn_notes
from packhouse.serving.agent_state.agent_store import AgentStore
from packhouse.serving.agent_state.record_store import StoredRecord, check_name, sortable_key, texts_in
from packhouse.serving.traces.replay import traces_of_session

FOLDER = "session:"
MAX_TASK_BYTES = 64 * 2**10
MAX_CALL_BYTES = 2**20
MAX_ITEMS = 10_000
"""Of turns, and of tool calls."""
_KEPT_REVISIONS = 1000


class SessionHeader(msgspec.Struct):
    """While this record lives, the session does."""

    task: Task
    updated_at: str
    made_at: int = 0


class SessionStore:
    """One session. It may not exist yet."""

    def __init__(self, agent_store: AgentStore, name: str) -> None:
        check_name(name, "session")
        self.agent_store, self.name = agent_store, name
        self.folder = agent_store.folder(agent_store.owner.person, FOLDER + name)

    def head(self) -> StoredRecord[SessionHeader]:
        if (head := self.folder.get("head", "", SessionHeader)) is None:
            raise RequestError(404, "There is no such session. Updating a session creates it.")
        return head

    def read(self) -> Session:
        head = self.head()
        task, changed, expiry = asdict(head.body.task), head.body.updated_at, times.rfc3339(head.expires_at)
        return Session(**task, id=self.name, version=head.version, updated_at=changed, expires_at=expiry)

    def change(self, change: SessionChange, if_match: str | None = None, if_none_match: str | None = None) -> Session:
        """The conditions are as in HTTP: `*`, or ETags with commas between them."""
        given = {name: value for name, value in asdict(change).items() if value is not msgspec.UNSET}
        check_json(given, MAX_TASK_BYTES, "The change")
        subjects, named = self.agent_store.subjects(texts_in(given)), self.agent_store.subjects([self.name])
        with self.agent_store.storing(given):
            head, now = self.folder.get("head", "", SessionHeader), times.rfc3339(times.now())
            if (if_match is not None and not _matches(if_match, head)) or _matches(if_none_match or "", head):
                raise RequestError(412, "The session is not at the version given, so nothing changed. Read it again.")
            if head is None:
                self.folder.clear()  # what an expired one of this name left
            task = _merged(head.body.task if head else Task(), given)
            check_json(asdict(task), MAX_TASK_BYTES, "The task's state")
            about = subjects.union(named, head.subjects if head else ())
            made_at = head.body.made_at if head else times.now()
            version = self.folder.put("head", "", SessionHeader(task, now, made_at), about, self._expiry())
            self.folder.put("revision", sortable_key(version), Revision(version, now, given), subjects)
            self.folder.delete("revision", sortable_key(version - _KEPT_REVISIONS))
            return self.read()

    def delete(self) -> None:
        with self.folder.journal.writing():
            self.head()
            self.folder.clear()

    def history(self) -> list[Revision]:
        self.head()
        return [one.body for one in self.folder.all("revision", Revision)]

    def add_turn(self, given: NewTurn) -> Turn:
        subjects = self.agent_store.subjects([given.content])
        # An answer may repeat what a pack said without naming what it was about.
        subjects |= self.agent_store.keyed_hashes(self.anchors() if given.role == "assistant" else ())
        with self.agent_store.storing(given):
            turn = Turn(self._next("turn"), given.role, given.content, times.rfc3339(times.now()))
            for number in given.rejects:
                earlier = self._item("turn", number, Turn)
                self.folder.put("turn", earlier.key, replace(earlier.body, rejected=True), earlier.subjects)
                self.folder.delete("notes", earlier.key)
            self.folder.put("turn", sortable_key(turn.number), turn, subjects)
            if taken := turn_notes.notes_from_turn(turn):
                self.folder.put("notes", sortable_key(turn.number), taken, subjects)
        return turn

    def turns(self, after: int = 0) -> list[Turn]:
        self.head()
        return [one.body for one in self.folder.all("turn", Turn, sortable_key(after))]

    def add_call(self, given: NewToolCall) -> ToolCall:
        check_json(whole := [given.name, given.arguments, given.result], MAX_CALL_BYTES, "The tool call")
        subjects = self.agent_store.subjects(texts_in(whole))
        same = digest(msgspec.json.encode([given.name, given.arguments], order="sorted").decode())
        short, now = tool_results.shorten_result(given.result), times.rfc3339(times.now())
        with self.agent_store.storing(given):
            call = ToolCall(self._next("call"), given.name, given.arguments, given.status, short, now)
            outdone = [self._item("call", number, ToolCall) for number in given.supersedes]
            before = self.folder.get("same call", same, int)
            earlier = self.folder.get("call", sortable_key(before.body), ToolCall) if before else None
            # A retry that failed does not take the place of an answer.
            if not earlier or given.status == "ok" or earlier.body.status != "ok":
                outdone += [earlier] if earlier else []
                self.folder.put("same call", same, call.number, subjects)
            for one in outdone:
                self.folder.put("call", one.key, replace(one.body, superseded=True), one.subjects)
            self.folder.put("call", sortable_key(call.number), call, subjects)
            self.folder.put("result", sortable_key(call.number), msgspec.Raw(encode(given.result)), subjects)
        return call

    def calls(self) -> list[ToolCall]:
        self.head()
        return [one.body for one in self.folder.all("call", ToolCall)]

    def call(self, number: int) -> ToolCall:
        self.head()
        call: ToolCall = self._item("call", number, ToolCall).body
        return replace(call, result=self._item("result", number, Any).body)

    def traces(self) -> list[str]:
        """Not those of an earlier session of this name."""
        return traces_of_session(
            self.agent_store.release, self.name, self.agent_store.owner.person, self.head().body.made_at
        )

    def anchors(self) -> list[str]:
        """What the last question that named anything was about."""
        focus = self.folder.get("anchors", "", list[str])
        return focus.body if focus else []

    def _next(self, kind: str) -> int:
        self.head()
        self.folder.renew("head", self._expiry())
        if (number := self.folder.put("counter", kind, None, ())) > MAX_ITEMS:
            raise RequestError(413, f"A session holds up to {MAX_ITEMS} turns and as many tool calls. Start another.")
        return number

    def _item(self, kind: str, number: int, shape: Any) -> StoredRecord[Any]:
        if (item := self.folder.get(kind, sortable_key(number), shape)) is None:
            raise RequestError(404, f"The session has no {'turn' if kind == 'turn' else 'tool call'} {number}.")
        return item

    def _expiry(self) -> int:
        return times.now() + times.duration_micros(self.agent_store.settings.sessions.ttl)


def _matches(condition: str, head: StoredRecord[SessionHeader] | None) -> bool:
    tags = {tag.strip().strip('"') for tag in condition.split(",")}
    return head is not None and not tags.isdisjoint(["*", str(head.version)])


def _merged(task: Task, given: dict[str, Any]) -> Task:
    maps = {
        name: {key: value for key, value in (getattr(task, name) | given[name]).items() if value is not None}
        for name in given.keys() & {"facts", "preferences"}
    }
    return replace(task, **(given | maps))
