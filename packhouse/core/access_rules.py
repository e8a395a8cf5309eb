"""A rule, once filled from a row, is an audience: a set of grants, each a set of labels that a caller must all hold."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from packhouse.core.templates import fill_if_complete, placeholders

Audience = frozenset[frozenset[str]]
NO_ONE: Audience = frozenset()
ANYONE: Audience = frozenset({frozenset()})
HIDDEN = "***"
"""What stands in for a value that may not be shown."""


class RuleTemplate(msgspec.Struct, frozen=True):
    """A rule whose labels may still hold `{column}`. With no label at all, it admits anyone."""

    any: tuple[str, ...] = ()
    all: tuple[str, ...] = ()


RuleTemplates = tuple[RuleTemplate, ...]
"""Rules that must all hold."""


def columns_of(guard: Iterable[RuleTemplate]) -> list[str]:
    return sorted({column for rule in guard for label in (*rule.any, *rule.all) for column in placeholders(label)})


def without_row_labels(guard: Iterable[RuleTemplate]) -> RuleTemplates:
    """Without the `all` labels that need a row, for where whoever has the row checks those."""
    return tuple(
        RuleTemplate(rule.any, tuple(label for label in rule.all if not placeholders(label))) for rule in guard
    )


def audience_for_row(guard: RuleTemplates, row: Mapping[str, object]) -> Audience:
    result = ANYONE
    for rule in guard:
        required = [fill_if_complete(label, row) for label in rule.all]
        if None in required:
            return NO_ONE
        base = frozenset(filter(None, required))
        choices = filter(None, (fill_if_complete(label, row) for label in rule.any))
        result = intersect(result, frozenset(base | {label} for label in choices) if rule.any else frozenset({base}))
    return result


def intersect(first: Audience, second: Audience) -> Audience:
    return second if first == ANYONE else frozenset(one | other for one in first for other in second)


def inherited_audience(own: Audience, lenders: Iterable[Audience]) -> Audience:
    """The audience under `like`: those in `own` who may see one of the related entities."""
    return intersect(own, NO_ONE.union(*lenders))


def admits(allowed: Audience, labels: frozenset[str]) -> bool:
    return any(grant <= labels for grant in allowed)


def encode(allowed: Audience) -> str:
    return msgspec.json.encode(sorted(sorted(grant) for grant in allowed)).decode()


def decode(text: str) -> Audience:
    return msgspec.json.decode(text, type=Audience)


def claim_of(label: str) -> str:
    return label.partition(":")[0]


def labels_of(claims: Mapping[str, Any], clearances: Sequence[str]) -> frozenset[str]:
    """What a verified token's claims amount to."""
    labels = {label for name, value in claims.items() for label in _labels(name, value)}
    highest = max((rank for rank, level in enumerate(clearances) if f"clearance:{level}" in labels), default=0)
    return frozenset(labels | {f"clearance:{level}" for level in clearances[:highest]})


def _labels(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _labels(name, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _labels(f"{name}.{key}", item)
    elif isinstance(value, bool):
        yield f"{name}:{str(value).lower()}"
    elif value is not None:
        yield from (f"{name}:{word}" for word in (str(value).split() if name == "scope" else [value]))
