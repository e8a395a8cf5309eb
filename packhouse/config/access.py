"""The `access` and `auth` keys."""

import re
from typing import Annotated, Any, Self

from pydantic import ValidatorFunctionWrapHandler, WrapValidator, model_validator

from packhouse.config.field_types import Section, Texts, config_error, matching_pattern, shorthand_schema
from packhouse.core.access_rules import RuleTemplate
from packhouse.core.templates import placeholders


def _labels(given: Any, validate: ValidatorFunctionWrapHandler) -> tuple[str, ...]:
    # YAML reads [roles: support] as a list of mappings.
    spaced = [item for item in given if isinstance(item, dict)] if isinstance(given, list) else []
    labels: tuple[str, ...] = validate([f"{k}: {v}" for item in spaced for k, v in item.items()] or given)
    for label in labels:
        claim, _, value = label.partition(":")
        if re.search(r",\s*[\w.-]+:", value):
            raise config_error(f"{label!r} is several labels in one. List them, as in [roles:support, roles:admin]")
        if not re.fullmatch(r"[^\s{}“”‘’]+", claim) or not value or value != value.strip():
            raise config_error(
                f"{label!r} is no label: write claim:value with no space, such as roles:support or region:{{region}}"
            )
    return labels


Labels = Annotated[Texts, WrapValidator(_labels)]


class Rule(Section):
    """Who may see something. Write the word `everyone` to allow any verified caller."""

    model_config = shorthand_schema("string", pattern="^everyone$")

    any: Labels = ()
    """The caller must have at least one of these labels."""
    all: Labels = ()
    """The caller must have all of these labels."""
    like: str | None = None
    """For an entity type: the caller must be able to see an entity at the other end of this relation."""
    everyone: bool = False
    """Any verified caller."""

    @property
    def template(self) -> RuleTemplate:
        """The rule's labels, in the form that is evaluated against rows."""
        return RuleTemplate(self.any, self.all)

    @model_validator(mode="before")
    @classmethod
    def _read_everyone(cls, given: Any) -> Any:
        if given == "everyone":
            return {"everyone": True}
        if not isinstance(given, dict | Rule):
            raise config_error("write `everyone`, or a rule such as {any: [roles:support]}")
        return given

    @model_validator(mode="after")
    def _refuse_empty(self) -> Self:
        for name in ("any", "all"):
            if name in self.model_fields_set and not getattr(self, name):
                raise config_error("an empty list makes no rule. List a label, or write `everyone`", name)
        if self.everyone == bool(self.any or self.all or self.like):
            raise config_error("give `any`, `all` or `like`, or write `everyone` alone")
        return self

    @property
    def columns(self) -> list[str]:
        """The columns that the rule's labels use as `{column}`."""
        return [column for label in (*self.any, *self.all) for column in placeholders(label)]


class Access(Section):
    """The access settings of the whole workspace."""

    default: Rule
    """The rule for every type and collection that has no `access` of its own."""
    always: Labels = ()
    """Labels that a caller needs in addition to every rule. They may use `{column}`."""
    clearances: Texts = ()
    """The levels of the `clearance` claim, lowest first."""

    def columns(self, rule: Rule | None) -> list[str]:
        """Return the columns needed to evaluate `rule` and `always`. If `rule` is None, the default rule is used."""
        return (rule or self.default).columns + [column for label in self.always for column in placeholders(label)]


_Address = Annotated[
    str,
    matching_pattern(r"https?://[^/@\s]+(/\S*)?", "write https://HOST/PATH, with no user or password"),
]


class Auth(Section):
    """An OpenID Connect issuer whose tokens the reader accepts, in place of the workspace's own key."""

    jwks_url: _Address
    """Where the issuer publishes its keys."""
    issuer: str
    """The `iss` claim that a token must have."""
    audience: str
    """The `aud` claim that a token must have."""
