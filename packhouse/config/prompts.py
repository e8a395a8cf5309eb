"""The `prompt`, `audiences` and `required_clauses` keys."""

from pydantic import Field

from packhouse.config.access import Rule
from packhouse.config.field_types import Name, Section, Texts, Trust


class Prompt(Section):
    """Your own text for the `messages` format and the identity block."""

    system: str = ""
    """Text for the system message, after the built-in rules about blocks and citations."""
    tenant: str = ""
    """Text to put before the policies that apply to the whole workspace."""
    identity: dict[Name, str] = Field(default_factory=dict)
    """Extra or changed lines of the identity block: each line's name, and the claim that fills it."""


class Audience(Section):
    """A kind of reader for whom less reliable data is left out of packs."""

    min_trust: Trust
    """The lowest trust grade that packs for this audience include. Inferences are always left out."""


class RequiredClause(Section):
    """Wording that `verify` requires in an answer."""

    say: Texts = Field(min_length=1)
    """The accepted wordings. An answer must contain one of them."""
    entity: Texts = ()
    """The types of anchor that it applies to. By default, any."""
    about: Texts = ()
    """It applies only if the question or the answer has one of these phrases. By default, it always applies."""
    access: Rule | None = None
    """Whose answers it applies to. By default, `access.default`."""
