"""`packhouse.yml` as a whole."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, field_validator, model_validator

from packhouse.config import cross_checks, decisions, questions
from packhouse.config.access import Access, Auth
from packhouse.config.agents import AgentSettings
from packhouse.config.causes import CauseRule, Spark
from packhouse.config.decisions import Decision, Entitlement, Inference
from packhouse.config.documents import Collection, Mask, Summaries
from packhouse.config.field_types import Name, Section, config_error
from packhouse.config.graph import Entity, EventLog, Live, Relation, key_of
from packhouse.config.hosting import Hosting
from packhouse.config.impact import Impact
from packhouse.config.operations import Alerts, Gates, OpenLineage, Quality, Schedules, Sla
from packhouse.config.packs import Packs, Releases
from packhouse.config.planner import PlannerSettings
from packhouse.config.policies import Policy
from packhouse.config.prompts import Audience, Prompt, RequiredClause
from packhouse.config.questions import Glossary, Intent, Term
from packhouse.config.search import Embedding, Search
from packhouse.config.services import Services
from packhouse.config.sources import Provenance, Source
from packhouse.core.templates import placeholders
from packhouse.errors import suggest

Role = Literal["key", "time", "value"]


class ColumnUse(NamedTuple):
    """One use of a source's column by the mapping.

    A `key` column is read as text, and a `time` column as timestamps.
    """

    column: str
    role: Role
    where: str


class Config(Section, Hosting, Services, AgentSettings, PlannerSettings):
    """The whole of `packhouse.yml`."""

    # The keys that a reader loads by themselves are inherited.
    name: str = "packhouse"
    """The workspace's name."""
    timezone: str = "UTC"
    """The time zone of timestamps that have no offset."""
    access: Access
    """The default access rule, and labels that every rule requires."""
    auth: Auth | None = None
    """The identity provider whose tokens are accepted. By default, only development tokens are."""
    caller: dict[Name, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    """Who "my" and "me" are: for a type, the claim that holds the caller's own key, as in `{Customer: customer_id}`."""
    sources: dict[Name, Source] = Field(default_factory=dict)
    """The tables of input, by name."""
    entities: dict[Name, Entity] = Field(default_factory=dict)
    """The entity types, by name."""
    relations: tuple[Relation, ...] = ()
    """The links between entities."""
    events: dict[Name, EventLog] = Field(default_factory=dict)
    """The event logs that make timelines, by name."""
    documents: dict[Name, Collection] = Field(default_factory=dict)
    """The document collections, by name."""
    mask: Mask = Mask()
    """Contact details and other values to hide in free text."""
    summaries: Summaries = Summaries()
    """A language model that writes the summaries of passages."""
    causes: tuple[CauseRule, ...] = ()
    """The pairs of steps whose rates are measured."""
    spark: Spark = Spark()
    """Where the job that measures those rates runs."""
    packs: Packs = Packs()
    """How much a pack holds."""
    embedding: Embedding = Embedding()
    """The embedding model, or `none` to search by keywords alone."""
    search: Search = Search()
    """How passages are ranked."""
    live: Live = Live()
    """Settings for live events."""
    releases: Releases = Releases()
    """How many old releases are kept."""
    terms: dict[str, Term] = Field(default_factory=dict)
    """Your business terms. A pack that uses a term includes its definition."""
    glossaries: dict[Name, Glossary] = Field(default_factory=dict)
    """Terms that come from a source."""
    intents: dict[Name, Intent] = Field(default_factory=dict)
    """Your own kinds of question, or settings for the built-in ones."""
    policies: tuple[Policy, ...] = ()
    """Versioned values, such as limits, that rules read and packs show."""
    decisions: dict[Name, Decision] = Field(default_factory=dict)
    """Business rules that give an outcome, by name."""
    entitlements: dict[Name, Entitlement] = Field(default_factory=dict)
    """Decisions that allow, deny or ask for approval, by name."""
    inferences: dict[Name, Inference] = Field(default_factory=dict)
    """Rules that derive a value with a confidence, by name."""
    impact: Impact | None = None
    """How to find what depends on an entity."""
    prompt: Prompt = Prompt()
    """Your own text for the `messages` format and the identity block."""
    audiences: dict[Name, Audience] = Field(default_factory=dict)
    """Kinds of reader for whom less reliable data is left out, by name."""
    required_clauses: dict[Name, RequiredClause] = Field(default_factory=dict)
    """Wording that `verify` requires in answers, by name."""
    schedules: Schedules = Schedules()
    """When the Airflow DAGs run."""
    alerts: Alerts = Alerts()
    """Where alerts are sent."""
    openlineage: OpenLineage | None = Field(None, exclude=True)  # it bears on no release
    """Sends OpenLineage events for each build."""
    sla: Sla = Sla()
    """The longest that a change may take to reach agents."""
    quality: Quality = Quality()
    """Thresholds of the bundled checks."""
    gates: Gates = Gates()
    """Test questions and decisions that a release must pass."""

    @field_validator("timezone")
    @classmethod
    def _know_the_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            near = suggest(name, (zone for zone in available_timezones() if "/" in zone)) if "/" in name else ""
            hint = near if near.endswith("?") else "Write UTC, or a place such as Asia/Shanghai, not an offset."
            raise config_error(f"unknown time zone. {hint}") from None
        return name

    @model_validator(mode="after")
    def _resolve_names(self) -> Self:
        cross_checks.check_references(self)
        questions.check_question_names(self)
        decisions.check_rule_names(self)
        return self

    @property
    def zone(self) -> ZoneInfo:
        """The workspace's time zone."""
        return ZoneInfo(self.timezone)

    def provenance(self, collection: str) -> Provenance:
        """Return a collection's trust and freshness settings. Those that it does not set come from its source."""
        own = self.documents[collection]
        stated = {name: getattr(own, name) for name in own.model_fields_set & Provenance.model_fields.keys()}
        return self.sources[own.source].model_copy(update=stated) if own.source else own

    def uses(self, source: str) -> list[ColumnUse]:
        """Return every use that the mapping makes of a column of `source`."""
        return [
            ColumnUse(column, role, where)
            for used, role, where, columns in self._mapped_columns()
            if used == source
            for column in columns
            if column
        ]

    def _mapped_columns(self) -> Iterator[tuple[str | None, Role, str, Iterable[str | None]]]:
        for name, entity in self.entities.items():
            at, source = f"entities.{name}", entity.source
            yield source, "key", f"{at}.key", entity.key or ()
            yield source, "key", f"{at}.access", self.access.columns(entity.access)
            yield source, "time", f"{at}.updated_at", [entity.updated_at]
            yield source, "time", f"{at}.time", [entity.time]
            yield source, "value", f"{at}.descriptions", entity.descriptions
            yield source, "value", f"{at}.label", placeholders(entity.label or "")
            yield source, "value", f"{at}.aliases", [name for alias in entity.aliases for name in placeholders(alias)]
            yield source, "value", f"{at}.states", entity.states
            yield source, "value", f"{at}.fields", entity.fields or ()
            yield source, "value", f"{at}.restricted", entity.restricted
            yield source, "value", f"{at}.evidence", entity.evidence.columns
            for column, rule in entity.restricted.items():
                yield source, "key", f"{at}.restricted.{column}", rule.columns
        for index, relation in enumerate(self.relations):
            yield relation.source, "key", f"relations[{index}].from", key_of(relation.start)
            yield relation.source, "key", f"relations[{index}].to", key_of(relation.end)
        for name, log in self.events.items():
            yield log.source, "key", f"events.{name}.entity", key_of(log.entity)
            yield log.source, "key", f"events.{name}.activity", [log.activity]
            yield log.source, "time", f"events.{name}", [log.time, *log.columns.values()]
        for name, where, columns in decisions.entity_columns(self):
            yield self.entities[name].source, "value", where, columns
        for index, cause in enumerate(self.causes):
            yield self.events[cause.events].source, "key", f"causes[{index}].by", [cause.by]
        for name, collection in self.documents.items():
            at = f"glossaries.{name}" if name in self.glossaries else f"documents.{name}"
            yield collection.source, "key", at, collection.columns
            yield collection.source, "key", f"{at}.access", self.access.columns(collection.access)
