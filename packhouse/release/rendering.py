"""Render entities, steps and passages as text. Text from data cannot start a line of a pack or forge a citation."""

from collections.abc import Callable, Sequence
from datetime import tzinfo
from functools import lru_cache
from itertools import chain

from packhouse.core import ids, times
from packhouse.core.access_rules import HIDDEN
from packhouse.core.decimal_json import Record, encode
from packhouse.core.templates import fill, placeholders
from packhouse.release.fragments import Fragment, RestrictedValue, Step
from packhouse.release.plan import Plan, TypePlan
from packhouse.release.value_text import EMPTY, LINE_BREAK, escape_text, format_value, quote_if_needed, quote_text

Count = Callable[[Sequence[str]], Sequence[int]]
Mask = Callable[[str], str]

__all__ = [
    "Count",
    "EntityRenderer",
    "citation",
    "citation_of",
    "count_fragment_tokens",
    "count_step_tokens",
    "escape_text",
    "format_value",
    "quote_if_needed",
    "quote_text",
    "render_passage",
    "render_step",
]


def citation(source: str, updated_at: str, day: str | None = None) -> str:
    return f" ({source} {day})" if day else f" ({source} {updated_at[:16]}Z)"


def masked(plan: Plan, text: str) -> str:
    """Hide what the workspace's `mask` hides in free text."""
    hide = _masker(plan.mask)
    return hide(text) if hide else text


@lru_cache(maxsize=4)
def _masker(setting: str | None) -> Mask | None:
    if setting is None:
        return None
    from packhouse.config.documents import Mask
    from packhouse.config.masking import masker

    return masker(Mask.model_validate_json(setting))


def _masked(value: object, mask: Mask) -> object:
    if isinstance(value, dict):
        return {key: _masked(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value


def _day(at: int, zone: tzinfo | None) -> str | None:
    """Format a date, which is stored as its first instant in the workspace's zone.

    In UTC that may be the day before.
    """
    if zone is None or at not in times.CALENDAR:
        return None
    day, before = (times.to_datetime(instant).astimezone(zone).date() for instant in (at, at - 1))
    return None if day == before else day.isoformat()


class EntityRenderer:
    def __init__(self, plan: Plan, type_plan: TypePlan) -> None:
        self.type, self._source = type_plan, plan.source_of(type_plan.name)
        self._mask = _masker(plan.mask)
        dated = plan.kinds.get(type_plan.source or "", {}).get(type_plan.updated_at or "") == "date"
        self.zone = plan.zone if dated else None
        parts = placeholders(type_plan.label or "")
        sole = [column for column in parts if type_plan.label == f"{{{column}}}"]
        self._label = None if sole and sole == list(type_plan.key) else type_plan.label
        # The id and the label already say these. A number needs its name, and a hidden label says nothing.
        in_label = [] if "" in type_plan.secret_of else [part for part in parts if type_plan.columns[part] == "text"]
        said = {*type_plan.key, *sole, *in_label}
        shown = [(field, f" {quote_if_needed(field)}=") for field in type_plan.fields if field not in said]
        self._open = [(field, prefix) for field, prefix in shown if field not in type_plan.secret_of]
        self._prefixes = dict(shown)
        self.key_width = len(type_plan.key) or 1
        self.columns = [*(type_plan.key or ["key"]), *((sole or ["label"]) if self._label else ())]
        """The names of a fragment's cells, apart from the last."""
        first_field = len(self.columns)
        self.columns += [field for field, _ in self._open] + [f for f in type_plan.secret_of if f in self._prefixes]
        self.foreign_cells = {
            place: prefix
            for place, (field, prefix) in enumerate(self._open, first_field)
            if type_plan.columns[field] == "text" and field not in type_plan.free_text
        }
        """The cells that hold an identifier, such as another entity's key, each with what a line writes before it."""

    def masked(self, record: Record) -> Record:
        if not self._mask:
            return record
        return record | {
            column: _masked(record[column], self._mask) for column in self.type.free_text if column in record
        }

    def fragment(
        self, entity: str, record: Record, updated_at: int, live: bool, opened: tuple[int, bool] | None = None
    ) -> Fragment:
        """`record` is masked already, and `opened` is a version's `open`. `count_fragment_tokens` counts the tokens."""
        plan, secrets = self.type, []
        key = quote_if_needed(entity[len(plan.name) + 1 :])
        text = f"{plan.name}:{key}"
        cells = [key] if self.key_width == 1 else self._key_cells(entity)
        if self._label:
            label = fill(self._label, record).strip()
            shown, cell = (f" {quote_text(label)}", quote_if_needed(label)) if label else ("", EMPTY)
            if "" in plan.secret_of:
                span = len(text), len(text) + 4
                secrets.append(RestrictedValue(plan.secret_of[""], *span, shown, 0, "", b"", None, len(cells), cell))
                shown, cell = f" {HIDDEN}", HIDDEN
            text += shown
            cells.append(cell)
        for field, prefix in self._open:
            if (value := record.get(field)) is None:
                cells.append(EMPTY)
            else:
                cells.append(cell := format_value(value))
                text += prefix + cell
        data = {field: record.get(field) for field in plan.fields}
        for field, guard in plan.secret_of.items():
            if field in data:
                # An empty value is hidden too: that it is empty is part of the secret.
                value, start = data[field], len(text)
                secrets.append(secret := RestrictedValue(guard, start, start, "", 0, field, encode(value)))
                data[field] = HIDDEN
                if field in self._prefixes:
                    text += self._prefixes[field] + HIDDEN
                    secret.end, secret.place = len(text), len(cells)
                    secret.cell = EMPTY if value is None else format_value(value)
                    secret.text = "" if value is None else self._prefixes[field] + secret.cell
                    cells.append(HIDDEN)
        stamp, cited, cell = self._citation(updated_at, live)
        if opened and plan.all_hidden is not None:
            stamp, shown, open_cell = self._citation(*opened)
            span = len(text), len(text + shown)
            secrets.append(RestrictedValue(plan.all_hidden, *span, cited, 0, "", b"", updated_at, len(cells), cell))
            updated_at, cited, cell = opened[0], shown, open_cell
        cells.append(cell)
        source = self._source
        fragment = Fragment(entity, text + cited, source, source, updated_at, stamp, encode(data), 0, tuple(secrets))
        fragment.cells = cells
        fragment.uncounted = [cited + "\n", *[prefix + cells[place] for place, prefix in self.foreign_cells.items()]]
        return fragment

    def _key_cells(self, entity: str) -> list[str]:
        parts = ids.key_parts(entity, self.key_width)
        if len(parts) != self.key_width:  # a live event may name an entity by a key of another shape
            parts = [entity.partition(":")[2], *[""] * (self.key_width - 1)]
        return list(map(quote_if_needed, parts))

    def _citation(self, updated_at: int, live: bool) -> tuple[str, str, str]:
        """Writes a time of update in full, as the end of a line, and as a cell."""
        stamp = times.rfc3339(updated_at)
        short = _day(updated_at, self.zone) or f"{stamp[:16]}Z"
        if live:
            return stamp, citation(f"{self._source}+live", stamp, short), f"{short}+live"
        return stamp, citation(self._source, stamp, short), short


def citation_of(fragment: Fragment) -> str:
    """Gives the source and time that an entity's line ends in."""
    return fragment.text[fragment.text.rindex(" (") :]


def render_step(
    activity: str, at: int, live: bool, attributes: dict[str, str | None], zone: tzinfo | None = None
) -> Step:
    """Render a timeline step. Pass `zone` for a step of one of the plan's `dated_logs`."""
    text = f" {quote_if_needed(activity)} {_day(at, zone) or times.rfc3339(at)[:19] + 'Z'}{' (live)' if live else ''};"
    return Step(activity, at, text, live=live, attributes=attributes)


def render_passage(identifier: str, heading: str, text: str, source: str, origin: str, updated_at: int) -> Fragment:
    """Render a passage. Later lines are indented, so that none looks like a line of the pack."""
    lines = [line.rstrip() for line in LINE_BREAK.split(f"{heading}: {text}".strip() if heading else text.strip())]
    stamp = times.rfc3339(updated_at)
    body = escape_text("\n  ".join(filter(None, lines))) + citation(quote_if_needed(source), stamp)
    return Fragment(identifier, body, source, origin, updated_at, stamp)


def count_fragment_tokens(fragments: Sequence[Fragment], count: Count) -> None:
    for fragment, tokens in zip(fragments, count([f" {fragment.text}\n" for fragment in fragments]), strict=True):
        fragment.tokens = tokens
    secrets = [(fragment, secret) for fragment in fragments for secret in fragment.secrets]
    clear = count([secret.text for _, secret in secrets])
    hidden = count([fragment.text[secret.start : secret.end] for fragment, secret in secrets])
    for (_, secret), more, less in zip(secrets, clear, hidden, strict=True):
        secret.tokens = more - less
    if rows := [fragment for fragment in fragments if fragment.cells]:
        _count_cell_tokens(rows, [secret for _, secret in secrets if secret.place >= 0], count)


def _count_cell_tokens(rows: list[Fragment], secrets: list[RestrictedValue], count: Count) -> None:
    cells = list({*chain.from_iterable([row.cells for row in rows]), *[secret.cell for secret in secrets]})
    inner, last = count([f" {cell}" for cell in cells]), count([f" {cell}\n" for cell in cells])
    tokens = dict(zip(cells, inner, strict=True))
    breaks = {cell: max(0, more - less) for cell, less, more in zip(cells, inner, last, strict=True)}
    parts = list(set(chain.from_iterable([row.uncounted for row in rows])))
    part_tokens = dict(zip(parts, count(parts), strict=True))
    for row in rows:
        row.cell_tokens = [*map(tokens.__getitem__, row.cells), *map(part_tokens.__getitem__, row.uncounted)]
        row.break_tokens, row.uncounted = bytes(map(breaks.__getitem__, row.cells)), ()
    for secret in secrets:
        secret.cell_tokens, secret.break_tokens = tokens[secret.cell], breaks[secret.cell]


def count_step_tokens(steps: Sequence[Step], count: Count) -> None:
    for item, tokens in zip(steps, count([item.text for item in steps]), strict=True):
        item.tokens = tokens
