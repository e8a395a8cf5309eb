"""The working state as a pack shows it, within a number of tokens."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packhouse.core.api_schemas import Memory, Task, ToolCall, Turn
from packhouse.packs.prompt_blocks import STATE, tagged_block
from packhouse.release.rendering import Count, escape_text, format_value, quote_if_needed, quote_text
from packhouse.serving.agent_state import turn_notes
from packhouse.serving.agent_state.sessions import SessionStore
from packhouse.serving.agent_state.tool_results import shorten_result

_SECTIONS = TASK, REMEMBERED, EARLIER, TOOLS, RECENT = (
    "Task:",
    "Remembered:",
    "Earlier in the conversation:",
    "Tool results:",
    "Latest messages:",
)
_MAX_NOTES, _MAX_CALLS, _SOME = 60, 20, 8
_LONG_MESSAGE = 1000


class StateLine(NamedTuple):
    section: str
    place: int
    """Its order within the section."""
    text: str


def state_lines(session: SessionStore | None, memories: Sequence[Memory]) -> list[StateLine]:
    """What matters most comes first."""
    recalled = [
        StateLine(
            REMEMBERED,
            place,
            quote_text(one.fact) + (f" (from the scene {quote_if_needed(one.scene)})" if one.other_scene else ""),
        )
        for place, one in enumerate(memories)
    ]
    if session is None:
        return recalled
    task, folder, shown = session.head().body.task, session.folder, session.agent_store.settings.sessions.recent_turns
    turns = [one.body for one in folder.latest("turn", Turn, 4 * shown) if not one.body.rejected][-shown:]
    recent = [
        StateLine(RECENT, one.number, f"{one.role}: {shorten_result(one.content, _LONG_MESSAGE)}")
        for one in reversed(turns)
    ]
    taken = [note for one in folder.all("notes", list[turn_notes.Note]) for note in one.body]
    earlier = [
        StateLine(EARLIER, note.turn, f"{note.kind}, turn {note.turn}, {note.role}: {quote_text(note.text)}")
        for note in turn_notes.by_priority(taken)[:_MAX_NOTES]
    ]
    calls = [one.body for one in folder.latest("call", ToolCall, 5 * _MAX_CALLS) if not one.body.superseded]
    tools = [
        StateLine(
            TOOLS,
            one.number,
            f"call {one.number} {quote_if_needed(one.name)} {shorten_result(one.arguments)} {one.status}: {one.short}",
        )
        for one in calls[: -_MAX_CALLS - 1 : -1]
    ]
    state = [StateLine(TASK, place, text) for place, text in enumerate(_task(task))]
    first = [*state, *earlier[:_SOME], *recent[:2], *recalled, *tools[:2]]
    return [*first, *recent[2:], *tools[2:_SOME], *earlier[_SOME:], *tools[_SOME:]]


def _task(task: Task) -> Iterator[str]:
    for name, value in (("goal", task.goal), ("step", task.step)):
        if value is not None:
            yield f"{name}: {format_value(value)}"
    yield from (f"confirmed: {quote_if_needed(key)}={format_value(value)}" for key, value in task.facts.items())
    yield from (f"preferred: {quote_if_needed(key)}={format_value(value)}" for key, value in task.preferences.items())
    yield from (f"to do: {quote_text(todo)}" for todo in task.todos)
    if task.plan:
        yield "plan: " + " then ".join(map(quote_text, [task.plan] if isinstance(task.plan, str) else task.plan))


def fit_state_lines(lines: list[StateLine], budget: int, count: Count) -> tuple[str, int]:
    """The text, and its tokens as a block. Empty where not one line fits."""
    frame, *costs = count([as_block(f"Left out: {len(lines)} lines"), *(f"- {line.text}\n" for line in lines)])
    headings = dict(zip(_SECTIONS, count([f"{section}\n" for section in _SECTIONS]), strict=True))
    room, kept = budget - frame, []
    for line, cost in zip(lines, costs, strict=True):
        if (needed := cost + headings.get(line.section, 0)) <= room:
            room -= needed
            headings.pop(line.section, None)
            kept.append(line)
    while kept:  # the sum of the parts is close, and the count of the whole decides
        text = _render(kept, len(lines) - len(kept))
        if (tokens := count([as_block(text)])[0]) <= budget:
            return text, tokens
        kept.pop()
    return "", 0


def as_block(state: str) -> str:
    return state and tagged_block(STATE, escape_text(state))


def _render(kept: list[StateLine], left_out: int) -> str:
    whole = {line.place for line in kept if line.section == RECENT and not line.text.endswith(" characters)")}
    rows = []
    for section in _SECTIONS:
        own = sorted(
            line for line in kept if line.section == section and (section != EARLIER or line.place not in whole)
        )
        rows += [section, *(f"- {line.text}" for line in own)] if own else []
    return "\n".join(rows + ([f"Left out: {left_out} lines"] if left_out else []))
