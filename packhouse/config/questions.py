"""The `terms`, `glossaries` and `intents` keys."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, model_validator

from packhouse.config.access import Rule
from packhouse.config.cross_checks import require_known
from packhouse.config.documents import Collection
from packhouse.config.field_types import Section, Texts, config_error, shorthand_schema

if TYPE_CHECKING:
    from packhouse.config.schema import Config

INLINE = "terms"
"""The source name that packs cite for a term that is defined in `packhouse.yml`."""
_LONGEST_DEFINITION = 2000


class Term(Section):
    """A business term, with its definition."""

    model_config = shorthand_schema("string")

    definition: str = Field(min_length=1, max_length=_LONGEST_DEFINITION)
    """What the term means. If you need no other key, you can write this text as the term's value."""
    aliases: Texts = ()
    """Its other names."""
    access: Rule | None = None
    """Who may see the definition. It replaces `access.default`."""

    @model_validator(mode="before")
    @classmethod
    def _read_text(cls, given: Any) -> Any:
        return {"definition": given} if isinstance(given, str) else given


class Glossary(Section):
    """Business terms that are read from a source."""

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
        """Return the glossary as a document collection, so that it gets history, masking, rollback and erasure."""
        rule = {"access": self.access} if self.access else {}
        settings = {"source": self.source, "key": self.term, "title": self.aliases, "text": self.definition}
        return Collection.model_validate(settings | rule)


class Intent(Section):
    """A kind of question, with its search settings."""

    phrases: Texts = ()
    """A question that contains one of these phrases has this intent."""
    keyword_weight: float | None = Field(None, ge=0, le=1)
    """The weight of keyword search in the blended score. Vector search has the rest."""
    tags: tuple[Literal["rule", "procedure", "definition"], ...] = ()
    """Search only the passages that have one of these intent tags."""
    archive: bool = False
    """Search the archive collections too."""


def check_question_names(config: Config) -> None:
    """Check the names that terms, glossaries and intents use, and add each glossary to the collections."""
    from packhouse.core import name_matching
    from packhouse.core.intent_phrases import BUILT_IN_INTENTS

    for name, term in config.terms.items():
        if unusable := [text for text in (name, *term.aliases) if not name_matching.normalise_name(text)]:
            raise config_error(
                f"{unusable[0]!r} is no name: use 1 to {name_matching.MAX_NAME_TOKENS} words", "terms", name
            )
        if (term.access or config.access.default).columns:
            raise config_error(
                "a term has no row to fill a {column} from. State a rule without one", "terms", name, "access"
            )
    for name, intent in config.intents.items():
        if not intent.phrases and name not in BUILT_IN_INTENTS:
            raise config_error(
                f"give its `phrases`, or name a built-in intent: {', '.join(BUILT_IN_INTENTS)}", "intents", name
            )
        if unusable := [phrase for phrase in intent.phrases if not name_matching.normalise_name(phrase)]:
            raise config_error(
                f"{unusable[0]!r} is no phrase: use 1 to {name_matching.MAX_NAME_TOKENS} words",
                "intents",
                name,
                "phrases",
            )
    for name, glossary in config.glossaries.items():
        require_known(glossary.source, config.sources, "source", ("glossaries", name, "source"))
        if config.documents.setdefault(name, glossary.collection) != glossary.collection:
            raise config_error("a collection under `documents` has this name too. Rename one", "glossaries", name)
