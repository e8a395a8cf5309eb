"""Evaluates access rules against rows and callers.

Filling in a rule from a row gives an audience, which is a set of grants. Each grant is a set of labels. A caller is in
the audience if they have all the labels of any one grant.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from packhouse.core.templates import fill_if_complete, placeholders

Audience = frozenset[frozenset[str]]
NO_ONE: Audience = frozenset()
ANYONE: Audience = frozenset({frozenset()})
HIDDEN = "***"
"""The text that is shown in place of a hidden value."""


class RuleTemplate(msgspec.Struct, frozen=True):
    """An access rule whose labels may still contain `{column}`. With no labels at all, it allows anyone."""

    any: tuple[str, ...] = ()
    all: tuple[str, ...] = ()


RuleTemplates = tuple[RuleTemplate, ...]
"""Several rules, all of which a caller must pass. Variables of this type are called `guard`."""


def columns_of(guard: Iterable[RuleTemplate]) -> list[str]:
    """Return the columns that the rules use as `{column}`."""
    return sorted({column for rule in guard for label in (*rule.any, *rule.all) for column in placeholders(label)})


def without_row_labels(guard: Iterable[RuleTemplate]) -> RuleTemplates:
    """Remove the `all` labels that use a `{column}`, for cases where those are checked later against the row."""
    return tuple(
        RuleTemplate(rule.any, tuple(label for label in rule.all if not placeholders(label))) for rule in guard
    )


def audience_for_row(guard: RuleTemplates, row: Mapping[str, object]) -> Audience:
    """Fill in the rules from a row, and return the audience that may see it.

    A label with an empty column matches nobody.
    """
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
    """Return the audience of the callers who are in both audiences."""
    return second if first == ANYONE else frozenset(one | other for one in first for other in second)


def inherited_audience(own: Audience, lenders: Iterable[Audience]) -> Audience:
    """Return the audience for a `like` rule: the callers in `own` who may see at least one related entity."""
    return intersect(own, NO_ONE.union(*lenders))


def admits(allowed: Audience, labels: frozenset[str]) -> bool:
    """Return whether a caller with these labels is in the audience."""
    return any(grant <= labels for grant in allowed)


def encode(allowed: Audience) -> str:
    """Serialise an audience as JSON, sorted so that equal audiences give equal text."""
    return msgspec.json.encode(sorted(sorted(grant) for grant in allowed)).decode()


def decode(text: str) -> Audience:
    """Read an audience that `encode` wrote."""
    return msgspec.json.decode(text, type=Audience)


def claim_of(label: str) -> str:
    """Return the claim that a label comes from: `roles` for `roles:support`."""
    return label.partition(":")[0]


def labels_of(claims: Mapping[str, Any], clearances: Sequence[str]) -> frozenset[str]:
    """Convert a verified token's claims to the labels that access rules match."""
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
