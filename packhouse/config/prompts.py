"""The `prompt`, `audiences` and `required_clauses` keys."""

from pydantic import Field

from packhouse.config.access import Rule
from packhouse.config.field_types import Name, Section, Texts, Trust


class Prompt(Section):
    system: str = ""
    """Text that every caller's prompt opens with, after the built-in rules on blocks and citations."""
    tenant: str = ""
    """Text that opens the block of the policies which hold for the whole workspace."""
    identity: dict[Name, str] = Field(default_factory=dict)
    """Lines of the identity block, and the claim that fills each, on top of the usual ones."""


class Audience(Section):
    min_trust: Trust
    """The lowest grade that a pack for this audience holds. An inference is below every grade."""


class RequiredClause(Section):
    say: Texts = Field(min_length=1)
    """Wordings, of which an answer must hold one."""
    entity: Texts = ()
    """The types of anchor that it applies to. By default, any."""
    about: Texts = ()
    """Words of which the question or the answer must hold one for it to apply. By default, it always does."""
    access: Rule | None = None
    """Whose answers it applies to. By default, `access.default`."""
