"""The `policies` key."""

from __future__ import annotations

import json
from datetime import UTC, date, tzinfo
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from packhouse.config.access import Rule
from packhouse.config.cross_checks import require_known
from packhouse.config.field_types import Name, Section, Texts, config_error
from packhouse.core import times
from packhouse.core.cel.values import kind_of
from packhouse.core.policy_scopes import CALLER, as_scope_value

if TYPE_CHECKING:
    from packhouse.config.schema import Config


def _moment(given: object) -> str:
    text = given.isoformat() if isinstance(given, date) else str(given)
    try:
        times.rfc3339(times.parse(text, UTC))
    except (ValueError, OverflowError):
        raise config_error(f"{text!r} is no time: write a date, or a time such as 2024-05-22T12:00:00Z") from None
    return text.replace("+00:00", "Z")


def _value(given: object) -> object:
    if given is None:
        raise config_error("a policy needs a value. To end one, give it `expires_at`")
    try:
        return json.loads(json.dumps(given, default=_moment, allow_nan=False))
    except (ValueError, TypeError):
        raise config_error("give a finite number, a text, true or false, a list or a map") from None


def _choices(given: object) -> list[str]:
    values = given if isinstance(given, list | tuple) else [given]
    if not values or any(value is None or isinstance(value, dict | list) for value in values):
        raise config_error("give a value, or a list of values of which one must match")
    return [as_scope_value(value) for value in values]


Moment = Annotated[str, BeforeValidator(_moment)]
_Choice = str | float | bool
Choices = Annotated[tuple[str, ...], BeforeValidator(_choices, json_schema_input_type=_Choice | list[_Choice])]


class Policy(Section):
    """One version of a policy. Entries with the same name are versions of the same policy."""

    name: Name
    """The name that rules use, as in `policy.dinner_cap`."""
    value: Annotated[Any, BeforeValidator(_value)]
    """A number, text, boolean, list or map. All versions must use the same kind."""
    version: str | None = None
    """What answers call this version. By default, its `effective_from`."""
    effective_from: Moment | None = None
    """The time from which it is in force. By default, it has no start."""
    expires_at: Moment | None = None
    """The time from which it is no longer in force."""
    constrains: Texts = ()
    """The entity types whose packs show it."""
    scope: dict[str, Choices] = Field(default_factory=dict)
    """When it applies: the allowed values of columns of the entity, or of `caller.CLAIM`. All must match."""
    description: str = ""
    """What the value means, for the model that reads it."""
    limit: bool | None = None
    """Whether `verify` treats the value as a maximum. By default, true if the name has a word such as cap or limit."""
    about: Texts = ()
    """Phrases that tell `verify` that an answer is about this policy. By default, the words of its name."""
    access: Rule | None = None
    """Who may see it. By default, `access.default`."""

    def rank(self, zone: tzinfo) -> tuple[int, int]:
        """Return this version's priority. Of the versions that apply, the highest wins."""
        return len(self.scope), self.span(zone)[0]

    def differences(self, other: Policy) -> set[str]:
        """Return the `scope` keys for which the two versions have no value in common."""
        return {key for key, values in self.scope.items() if set(values).isdisjoint(other.scope.get(key, values))}

    def span(self, zone: tzinfo) -> tuple[int, int]:
        """Return the times at which this version comes into force and expires."""
        start = times.parse(self.effective_from, zone) if self.effective_from else -times.FOREVER
        return start, times.parse(self.expires_at, zone) if self.expires_at else times.FOREVER

    @property
    def columns(self) -> list[str]:
        """The entity's columns that `scope` uses."""
        return [key for key in self.scope if not key.startswith(CALLER)]


def constrained_types(config: Config, name: str) -> tuple[str, ...]:
    """Return the entity types that the versions of a policy constrain, for a version that lists none."""
    return next((policy.constrains for policy in config.policies if policy.name == name and policy.constrains), ())


def check_policy_names(config: Config) -> None:
    """Raise a configuration error if a policy names something unknown, or its versions conflict."""
    kinds: dict[str, str] = {}
    for index, policy in enumerate(config.policies):
        at, types = ("policies", index), constrained_types(config, policy.name)
        start, end = policy.span(config.zone)
        if end <= start:
            raise config_error("this must be later than `effective_from`", *at, "expires_at")
        if policy.constrains and set(policy.constrains) != set(types):
            raise config_error(f"another version of {policy.name} constrains {', '.join(types)}", *at, "constrains")
        if (kind := kinds.setdefault(policy.name, kind_of(policy.value))) != kind_of(policy.value):
            raise config_error(f"another version of {policy.name} is a {kind}, and rules read them alike", *at, "value")
        for name in types:
            require_known(name, config.entities, "entity type", (*at, "constrains"))
        if policy.columns and not (types and all(config.entities[name].source for name in types)):
            column = policy.columns[0]
            raise config_error(
                f"{column!r} is read as a column, so `constrains` must name types that have a source. "
                f"For a claim, write {CALLER}{column}",
                *at,
                "scope",
            )
        for first, other in enumerate(config.policies[:index]):
            rivals = other.name == policy.name and not policy.differences(other)
            if rivals and other.rank(config.zone) == policy.rank(config.zone):
                raise config_error(
                    f"this version of {policy.name} ties with policies[{first}]: both can apply at once, are as "
                    "specific and start at the same time. Give one a further condition or another `effective_from`",
                    *at,
                )
