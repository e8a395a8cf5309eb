"""The keys about agents' own state: `traces`, `sessions`, `memories` and `boards`."""

from datetime import timedelta

from pydantic import BaseModel, Field

from packhouse.config.access import Rule
from packhouse.config.field_types import Duration, Name, Section, Texts


class Traces(Section):
    ttl: Duration = timedelta(days=7)
    """How long a trace can be replayed, if its release is kept that long."""
    most: int = Field(1_000_000, ge=1)
    """How many traces of questions are kept. The oldest go first."""
    feedback_ttl: Duration = timedelta(days=365)
    """How long feedback is kept."""


class Sessions(Section):
    ttl: Duration = timedelta(days=1)
    """How long a session, or a milestone on a board, outlives its last change."""
    recent_turns: int = Field(12, ge=0, le=100)
    """How many of the latest messages a pack shows."""
    daily_mib: int = Field(1024, ge=1)
    """How many MiB one caller may write to sessions and boards in a day, by UTC. Past it, writes get 429."""


class Memories(Section):
    min_importance: int = Field(6, ge=1, le=10)
    """A memory of less importance is not kept."""
    archive_after: Duration = timedelta(days=90)
    """How long a memory that is never recalled stays active. Each use adds as much, up to four times."""
    keep_archived: Duration = timedelta(days=365)
    """How long an archived memory can still be listed."""
    exclusive: tuple[Texts, ...] = ()
    """Rival names, such as [staging, production]. A memory about one stays out of a question about another."""
    extract: bool = False
    """Send sessions' messages to the endpoint under `summaries` each night, and keep the facts that it finds."""


class BoardRole(Section):
    access: Rule
    """Who has this role."""
    reads: Texts = ()
    """The topics that it gets."""
    writes: Texts = ()
    """The topics that it may post to."""


class AgentSettings(BaseModel, use_attribute_docstrings=True):
    """A reader needs no other key, and so none of the variables that the sources name."""

    traces: Traces = Traces()
    sessions: Sessions = Sessions()
    memories: Memories = Memories()
    boards: dict[Name, dict[Name, BoardRole]] = Field(default_factory=dict)
    """Each kind of shared task, with its roles."""
