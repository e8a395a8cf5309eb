"""Defines the MCP tools. A model reads their docstrings and the descriptions of their arguments."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from mcp.server import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from packhouse.core import api_schemas
from packhouse.core.decimal_json import decode, encode
from packhouse.core.query_schemas import Query
from packhouse.errors import RequestError
from packhouse.mcp.server import PackhouseServer
from packhouse.serving import api

Shape = TypeVar("Shape")
Trace = Annotated[str, Field(description="The trace that came with the pack, copied exactly.")]
Budget = Annotated[int | None, Field(ge=1, description="The most tokens that the pack may take.")]
AsOf = Annotated[str | None, Field(description="A date or RFC 3339 time. By default, now.")]
EntityId = Annotated[str, Field(description="Type:key, from lookup, query or a pack.")]
_WHERE = (
    "Conditions that must all hold, each {field: path, op, value}. op is =, !=, <, <=, >, >=, in (with a list), "
    "contains, missing or present (with no value)."
)
_MEASURES = "Each {name, op, field: path}. op is count (needs no field), count_distinct, sum, avg, min or max."
_PASSAGE_FIELDS = ("id", "title", "text", "updated_at", "score")
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_WRITES = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_CHANGES = ToolAnnotations(destructive_hint=True, idempotent_hint=True, open_world_hint=False)


def _shaped(shape: type[Shape], **given: object) -> Shape:
    """Convert arguments to a request type, with the limits and exact decimals that an HTTP body has."""
    stated = {name: value for name, value in given.items() if value is not None}
    try:
        return msgspec.convert(decode(encode(stated)), shape)
    except msgspec.ValidationError as error:
        raise RequestError(400, f"Bad argument: {error}") from None


def _result(value: object) -> CallToolResult:
    body = encode(value)
    return CallToolResult(content=[TextContent(text=body.decode())], structured_content=msgspec.json.decode(body))


def _pack(text: str, **about: object) -> CallToolResult:
    """Return a pack both as content and as structured content, because some hosts show a model only one."""
    footer = "\n".join(f"{name}: {encode(value).decode()}" for name, value in about.items() if value != [])
    structured = msgspec.to_builtins({"text": text, **about})
    return CallToolResult(content=[TextContent(text=text), TextContent(text=footer)], structured_content=structured)


def create_server(reader: api.Reader, caller: Callable[[], api.Caller]) -> MCPServer:
    """Make a server with all the tools. `caller` gives the caller of the request that is being answered."""
    server = PackhouseServer(lambda: api.get_examples(reader.release(), caller()))

    @server.tool(annotations=_READS)
    def ask(
        question: Annotated[str, Field(description="In English or Chinese, with any names and numbers as given.")],
        session: Annotated[str | None, Field(description="One that update_session made. It adds your state.")] = None,
        anchors: Annotated[list[str] | None, Field(description="Ids that the user is looking at.")] = None,
        budget: Budget = None,
        as_of: AsOf = None,
    ) -> CallToolResult:
        """Get the cited facts, history, rules and passages that answer a question, or what breaks if a thing goes.
        With the status `insufficient`, the material is not there: say so, and do not guess."""
        asking = _shaped(
            api.QuestionRequest, query=question, session=session, anchors=anchors, budget=budget, as_of=as_of
        )
        found = api.ask(reader.release(), caller(), asking)
        answer = found.answer
        return _pack(found.text(), trace=found.trace, status=answer.assembly.status, ambiguous=answer.ambiguous)

    @server.tool(annotations=_READS)
    def get_pack(
        id: Annotated[str, Field(description="From lookup, query, search or a pack.")],
        budget: Budget = None,
        as_of: AsOf = None,
    ) -> CallToolResult:
        """Get the pack of an entity whose id you know, or open up a document, summary or timeline by its id."""
        release = reader.release()
        request = api.PackRequest(api.pack_kind(release, id), id, budget)
        assembly, trace = api.get_pack(release, caller(), request, as_of)
        return _pack(assembly.text(), trace=trace, status=assembly.status)

    @server.tool(annotations=_READS)
    def lookup(
        name: Annotated[str, Field(description="A name or a part of one, a key, an email address or a phone number.")],
        type: Annotated[str | None, Field(description="Only entities of this type, from get_schema.")] = None,
        limit: Annotated[int, Field(ge=1, le=100)] = 5,
        as_of: AsOf = None,
    ) -> CallToolResult:
        """Find the id of an entity, even by a misspelt name. If the best scores are equal, ask the user which one is
        meant."""
        return _result(api.look_up(reader.release(), caller(), name, type, limit, as_of))

    @server.tool(annotations=_READS)
    def search(
        text: Annotated[str, Field(description="Keywords or a question, in English or Chinese.")],
        limit: Annotated[int, Field(ge=1, le=100)] = 5,
        archive: Annotated[bool, Field(description="Whether to include archived documents.")] = False,
        as_of: AsOf = None,
    ) -> CallToolResult:
        """Find passages of documents, the best first. get_pack opens a passage's id. To answer a question with
        citations, call ask instead."""
        found = api.search(reader.release(), caller(), api.Question(text, as_of=as_of, archive=archive), limit)
        passages = [{name: getattr(one, name) for name in _PASSAGE_FIELDS} for one in found.results]
        return _result({"results": passages, "status": found.status})

    @server.tool(annotations=_READS)
    def impact(
        id: EntityId,
        max_hops: Annotated[int | None, Field(ge=1, le=100, description="How many links to follow.")] = None,
        budget: Budget = None,
        as_of: AsOf = None,
    ) -> CallToolResult:
        """Get what depends on an entity, and would be affected if it failed or changed, the most critical first."""
        request = api.PackRequest("impact", id, budget, max_hops=max_hops)
        assembly, trace = api.get_pack(reader.release(), caller(), request, as_of)
        return _pack(assembly.text(), trace=trace, status=assembly.status)

    @server.tool(annotations=_READS)
    def get_schema() -> CallToolResult:
        """List the entity types with their fields and relations, the document collections and the decisions that you
        can use. Call it before you write a query."""
        found = api.get_schema(reader.release(), caller())
        return CallToolResult(
            content=[TextContent(text=api.schema_text(found))], structured_content=msgspec.to_builtins(found)
        )

    @server.tool(annotations=_READS)
    def query(
        type: Annotated[str, Field(description="The entity type whose rows are listed or counted, from get_schema.")],
        where: Annotated[list[dict[str, Any]] | None, Field(description=_WHERE)] = None,
        select: Annotated[list[str] | None, Field(description="Paths to show. By default, every field.")] = None,
        group_by: Annotated[list[str] | None, Field(description="Paths. A time may end in .day, .month, .year")] = None,
        measures: Annotated[list[dict[str, Any]] | None, Field(description=_MEASURES)] = None,
        order_by: Annotated[list[str] | None, Field(description="Paths or measure names. -name descends.")] = None,
        limit: Annotated[int | None, Field(description="Rows on a page: 50 by default, and at most 1000.")] = None,
        cursor: Annotated[str | None, Field(description="From the page before, with the same arguments.")] = None,
        as_of: AsOf = None,
    ) -> CallToolResult:
        """List, filter, count, total or rank entities exactly, over all that you may see. A path is a field, or `id`
        for Type:key, after up to four relations, joined by dots: RELATION.RELATION.field."""
        clauses = {"where": where, "select": select, "group_by": group_by, "measures": measures, "order_by": order_by}
        given = _shaped(Query, type=type, limit=limit, cursor=cursor, as_of=as_of, **clauses)
        answered = api.run_query(reader.release(), caller(), given)
        return _pack(
            api.query_text(answered),
            trace=answered.trace,
            total=answered.result.total,
            cursor=answered.result.page.cursor,
        )

    @server.tool(annotations=_READS)
    def decide(name: str, entity: str | None = None, inputs: dict[str, Any] | None = None) -> CallToolResult:
        """Ask the company's rules whether an action is allowed now. `name` is a decision from get_schema or a
        pack, `entity` the id that it is about, and `inputs` values such as an amount. Obey the outcome."""
        return _result(api.decide(reader.release(), caller(), name, entity, decode(encode(inputs))))

    @server.tool(annotations=_CHANGES)
    def send_events(events: list[dict[str, Any]]) -> CallToolResult:
        """Report changes that have happened, each as {id, entity, at, set: {field: value}}, with a unique id and an
        RFC 3339 time. They show in packs at once. The caller needs the scope events:write."""
        return _result({"results": api.send_events(reader, caller(), decode(encode(events)))})

    @server.tool(annotations=_READS)
    def verify_answer(trace: Trace, answer: str, question: str = "") -> CallToolResult:
        """Check a draft against its pack. It flags wrong values, relations, counts and citations, missing required
        clauses, and ignored limits or decisions. Mend each flag before you reply. A sentence whose verdict is
        `unchecked` was not confirmed."""
        return _result(api.verify_answer(reader.release(), caller(), trace, answer, question))

    @server.tool(annotations=_WRITES)
    def give_feedback(
        trace: Trace,
        cited: Annotated[list[int | str] | None, Field(description="The marks or ids that the answer used.")] = None,
        rating: Annotated[int | None, Field(ge=1, le=5)] = None,
        problem: Literal["wrong_content", "wrong_focus"] | None = None,
        outcome: Literal["resolved", "escalated", "abandoned", "failed"] | None = None,
    ) -> CallToolResult:
        """Once a task ends, say which fragments of a pack helped, and how it went."""
        given = _shaped(api_schemas.Feedback, trace=trace, cited=cited, rating=rating, problem=problem, outcome=outcome)
        return _result(api.give_feedback(reader.release(), caller(), given))

    @server.tool(annotations=_READS)
    def replay_trace(trace: Trace) -> CallToolResult:
        """See an earlier pack as it was then."""
        replayed = api.replay_trace(reader.release(), caller(), trace)
        return _pack(replayed.assembly.text(), trace=trace, exact=replayed.exact)

    @server.tool(annotations=_WRITES)
    def update_session(
        session: Annotated[str, Field(description="A name of your choice for this task.")],
        goal: str | None = None,
        plan: list[str] | None = None,
        step: str | None = None,
        facts: Annotated[dict[str, Any] | None, Field(description="What is confirmed. Null removes a key.")] = None,
        todos: list[str] | None = None,
        preferences: dict[str, Any] | None = None,
        version: Annotated[int | None, Field(description="Change it only if it is still at this version.")] = None,
    ) -> CallToolResult:
        """Start or update the working state of a task. What you leave out stays. ask then includes it."""
        state = {"goal": goal, "plan": plan, "step": step, "facts": facts, "todos": todos}
        change = _shaped(api_schemas.SessionChange, preferences=preferences, **state)
        return _result(
            api.update_session(reader.release(), caller(), session, change, None if version is None else str(version))
        )

    @server.tool(annotations=_WRITES)
    def remember(
        fact: Annotated[str, Field(description="One lasting fact, in one sentence.")],
        importance: Annotated[int, Field(ge=1, le=10, description="One of little importance is dropped.")],
        scene: str = "general",
        subject: Annotated[str | None, Field(description="It replaces an older fact with this subject.")] = None,
        about: Annotated[str | None, Field(description="An entity's id. All who see that entity will see it.")] = None,
        only_for: Annotated[
            list[str] | None, Field(description="With about: readers need one of these claim:value labels.")
        ] = None,
    ) -> CallToolResult:
        """Keep a fact for later tasks. ask recalls it, given a session. With about, it shows in that entity's pack."""
        access = None if only_for is None else {"any": only_for}
        given = _shaped(
            api_schemas.NewMemory,
            fact=fact,
            importance=importance,
            scene=scene,
            subject=subject,
            about=about,
            access=access,
        )
        return _result(api.remember(reader.release(), caller(), given))

    @server.tool(annotations=_READS)
    def recall(
        text: Annotated[str | None, Field(description="What you want to know. Leave it out to list them all.")] = None,
        scene: str | None = None,
        about: Annotated[str | None, Field(description="An entity's id, for colleagues' facts about it too.")] = None,
    ) -> CallToolResult:
        """Get the facts that remember kept for this caller, each with its id."""
        release = reader.release()
        if text:
            return _result({"memories": api.recall(release, caller(), text, scene, about)})
        return _result({"memories": api.list_memories(release, caller(), scene, about=about)})

    @server.tool(annotations=_CHANGES)
    def forget(id: Annotated[str, Field(description="A memory's id, from recall.")]) -> CallToolResult:
        """Delete a remembered fact for good, because it is wrong or the user asks you to."""
        api.forget(reader.release(), caller(), id)
        return _result({"forgotten": id})

    return server
