"""How entities, steps and passages are written. Text from data cannot start a line of a pack or forge a citation."""

import re
from collections.abc import Callable, Sequence
from datetime import tzinfo
from decimal import Decimal
from functools import lru_cache

from packhouse.core import times
from packhouse.core.access_rules import HIDDEN
from packhouse.core.decimal_json import Record, encode
from packhouse.core.templates import fill, placeholders
from packhouse.release.fragments import Fragment, RestrictedValue, Step
from packhouse.release.plan import Plan, TypePlan

Count = Callable[[Sequence[str]], Sequence[int]]
Mask = Callable[[str], str]

_needs_quotes = re.compile(r'[\s";\[<\x00-\x1f]|^$|^\*\*\*$').search
_LINE_BREAK = re.compile(r"\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_MARKUP = re.compile(r"\[(?=\s*\d+\s*\])|<(?=\||/?[^\W\d][\w.:-]*[\s/>])")


def escape_text(text: str) -> str:
    """`[3]` would read as a citation mark, and `</context>` or `<|end|>` could end the block around the pack."""
    return _MARKUP.sub(lambda match: "［" if match[0] == "[" else "‹", text) if "[" in text or "<" in text else text


def quote_text(text: str) -> str:
    return escape_text(_LINE_BREAK.sub(r"\\n", encode(text).decode()))


def quote_if_needed(text: str) -> str:
    return quote_text(text) if _needs_quotes(text) else text


def format_value(value: object) -> str:
    if type(value) is str:
        return quote_text(value) if _needs_quotes(value) else value
    if type(value) is int:
        return str(value)
    if type(value) is Decimal and abs(value.adjusted()) < 30:
        return f"{value:f}"
    return escape_text(_LINE_BREAK.sub(r"\\n", encode(value).decode()))


def citation(source: str, updated_at: str, day: str | None = None) -> str:
    return f" ({source} {day})" if day else f" ({source} {updated_at[:16]}Z)"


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
    """A date is kept as its first instant in the workspace's zone. In UTC that may be on the day before."""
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
        sole = [column for column in placeholders(type_plan.label or "") if type_plan.label == f"{{{column}}}"]
        self._label = None if sole and sole == list(type_plan.key) else type_plan.label
        # The id and the label already say these.
        said = {*type_plan.key, *sole}
        shown = [(field, f" {quote_if_needed(field)}=") for field in type_plan.fields if field not in said]
        self._open = [(field, prefix) for field, prefix in shown if field not in type_plan.secret_of]
        self._prefixes = dict(shown)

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
        text = f"{plan.name}:{quote_if_needed(entity[len(plan.name) + 1 :])}"
        if self._label:
            label = fill(self._label, record).strip()
            label = f" {quote_text(label)}" if label else ""
            if "" in plan.secret_of:
                secrets.append(RestrictedValue(plan.secret_of[""], len(text), len(text) + 4, label, 0, "", b""))
                label = f" {HIDDEN}"
            text += label
        text += "".join(
            [prefix + format_value(value) for f, prefix in self._open if (value := record.get(f)) is not None]
        )
        data = {field: record.get(field) for field in plan.fields}
        for field, guard in plan.secret_of.items():
            if field in data:
                # An empty value is hidden too: that it is empty is part of the secret.
                value, prefix, start = data[field], self._prefixes.get(field), len(text)
                text += prefix + HIDDEN if prefix else ""
                clear = prefix + format_value(value) if prefix and value is not None else ""
                secrets.append(RestrictedValue(guard, start, len(text), clear, 0, field, encode(value)))
                data[field] = HIDDEN
        stamp, cited = self._citation(updated_at, live)
        if opened and plan.all_hidden is not None:
            stamp, shown = self._citation(*opened)
            secrets.append(
                RestrictedValue(plan.all_hidden, len(text), len(text + shown), cited, 0, "", b"", updated_at)
            )
            updated_at, cited = opened[0], shown
        source = self._source
        return Fragment(entity, text + cited, source, source, updated_at, stamp, encode(data), secrets=tuple(secrets))

    def _citation(self, updated_at: int, live: bool) -> tuple[str, str]:
        stamp = times.rfc3339(updated_at)
        return stamp, citation(f"{self._source}+live" if live else self._source, stamp, _day(updated_at, self.zone))


def render_step(
    activity: str, at: int, live: bool, attributes: dict[str, str | None], zone: tzinfo | None = None
) -> Step:
    """`zone` is for a step of one of the plan's `dated_logs`."""
    text = f" {quote_if_needed(activity)} {_day(at, zone) or times.rfc3339(at)[:19] + 'Z'}{' (live)' if live else ''};"
    return Step(activity, at, text, live=live, attributes=attributes)


def render_passage(identifier: str, heading: str, text: str, source: str, origin: str, updated_at: int) -> Fragment:
    """Further lines are indented, so that none can pass for a line of the pack."""
    lines = [line.rstrip() for line in _LINE_BREAK.split(f"{heading}: {text}".strip() if heading else text.strip())]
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


def count_step_tokens(steps: Sequence[Step], count: Count) -> None:
    for item, tokens in zip(steps, count([item.text for item in steps]), strict=True):
        item.tokens = tokens
