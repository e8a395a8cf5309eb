"""The keys about agents' own state: `traces`, `sessions`, `memories` and `boards`."""

from datetime import timedelta

from pydantic import BaseModel, Field

from packhouse.config.access import Rule
from packhouse.config.field_types import Duration, Name, Section, Texts


class Traces(Section):
    """How long traces and feedback are kept."""

    ttl: Duration = timedelta(days=7)
    """How long a trace can be replayed, provided that its release is still kept."""
    most: int = Field(1_000_000, ge=1)
    """The maximum number of question traces to keep. The oldest are deleted first."""
    feedback_ttl: Duration = timedelta(days=365)
    """How long feedback is kept."""


class Sessions(Section):
    """Limits on agents' sessions."""

    ttl: Duration = timedelta(days=1)
    """How long a session, or a milestone on a board, is kept after its last change."""
    recent_turns: int = Field(12, ge=0, le=100)
    """How many of the latest messages a pack shows."""
    daily_mib: int = Field(1024, ge=1)
    """How many MiB one caller may write to sessions and boards per UTC day. Further writes get 429."""


class Memories(Section):
    """How agents' long-term memories are kept."""

    min_importance: int = Field(6, ge=1, le=10)
    """A memory with a lower importance is not stored."""
    archive_after: Duration = timedelta(days=90)
    """How long an unused memory stays active. Each use extends that by the same period, up to four periods."""
    keep_archived: Duration = timedelta(days=365)
    """How long an archived memory can still be listed."""
    exclusive: tuple[Texts, ...] = ()
    """Groups such as [staging, production]. A memory about one name is not recalled for a question about another."""
    writers: Rule | None = None
    """Who may store a memory about an entity, which others then read. By default, anyone who may see the entity."""
    extract: bool = False
    """Send sessions' messages to the endpoint under `summaries` each night, and keep the facts that it finds."""


class BoardRole(Section):
    """One role on a board, and the topics that it may use."""

    access: Rule
    """Who has this role."""
    reads: Texts = ()
    """The topics that the role may read."""
    writes: Texts = ()
    """The topics that the role may post to."""


class AgentSettings(BaseModel, use_attribute_docstrings=True):
    """The keys about agents' state, loaded on their own so that a reader needs none of the sources' variables."""

    traces: Traces = Traces()
    """How long traces and feedback are kept."""
    sessions: Sessions = Sessions()
    """Limits on agents' sessions."""
    memories: Memories = Memories()
    """How agents' long-term memories are kept."""
    boards: dict[Name, dict[Name, BoardRole]] = Field(default_factory=dict)
    """The boards on which agents share results, each with its roles."""
