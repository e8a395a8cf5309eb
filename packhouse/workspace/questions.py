"""The `terms`, `glossaries` and `intents` keys."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, model_validator

from packhouse.workspace.access import Rule
from packhouse.workspace.documents import Collection
from packhouse.workspace.references import known
from packhouse.workspace.section import Section, Texts, shorthand, wrong

if TYPE_CHECKING:
    from packhouse.workspace.config import Config

INLINE = "terms"
"""What the terms of `packhouse.yml` are cited to."""
_LONGEST_DEFINITION = 2000


class Term(Section):
    model_config = shorthand("string")

    definition: str = Field(min_length=1, max_length=_LONGEST_DEFINITION)
    """What the term means. A term with no other key can be written as this text alone."""
    aliases: Texts = ()
    """Its other names."""
    access: Rule | None = None
    """Who may see the definition. It replaces `access.default`."""

    @model_validator(mode="before")
    @classmethod
    def _read_text(cls, given: Any) -> Any:
        return {"definition": given} if isinstance(given, str) else given


class Glossary(Section):
    source: str
    """A source with one term in each row."""
    term: str
    """The column that holds the term."""
    definition: str
    """The column that holds the definition."""
    aliases: str | None = None
    """The column that holds its other names, with `;`, `,`, `|` or `、` between them."""
    access: Rule | None = None
    """Who may see the definitions. `{column}` is filled from the row."""

    @property
    def collection(self) -> Collection:
        """A glossary is kept as a collection, which gives it history, masking, rollback and erasure."""
        rule = {"access": self.access} if self.access else {}
        settings = {"source": self.source, "key": self.term, "title": self.aliases, "text": self.definition}
        return Collection.model_validate(settings | rule)


class Intent(Section):
    phrases: Texts = ()
    """A question that holds one of these has this intent."""
    keyword_weight: float | None = Field(None, ge=0, le=1)
    """The keywords' share of the fused score. The vectors have the rest."""
    tags: tuple[Literal["rule", "procedure", "definition"], ...] = ()
    """Search only the passages that have one of these intent tags."""
    archive: bool = False
    """Search the archive collections too."""


def check(config: Config) -> None:
    """Every name must refer to something. Each glossary then takes its place among the collections."""
    from packhouse import names
    from packhouse.questions.intents import BUILT_IN

    for name, term in config.terms.items():
        if unusable := [text for text in (name, *term.aliases) if not names.normal(text)]:
            raise wrong(f"{unusable[0]!r} is no name: use 1 to {names.LONGEST} words", "terms", name)
        if (term.access or config.access.default).columns:
            raise wrong("a term has no row to fill a {column} from. State a rule without one", "terms", name, "access")
    for name, intent in config.intents.items():
        if not intent.phrases and name not in BUILT_IN:
            raise wrong(f"give its `phrases`, or name a built-in intent: {', '.join(BUILT_IN)}", "intents", name)
        if unusable := [phrase for phrase in intent.phrases if not names.normal(phrase)]:
            raise wrong(f"{unusable[0]!r} is no phrase: use 1 to {names.LONGEST} words", "intents", name, "phrases")
    for name, glossary in config.glossaries.items():
        known(glossary.source, config.sources, "source", ("glossaries", name, "source"))
        if config.documents.setdefault(name, glossary.collection) != glossary.collection:
            raise wrong("a collection under `documents` has this name too. Rename one", "glossaries", name)
