"""The keys about operations: `schedules`, `alerts`, `sla`, `quality` and `gates`."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr

from packhouse.config.decisions import Word
from packhouse.config.field_types import Duration, Section, config_error, matching_pattern
from packhouse.config.policies import Moment
from packhouse.core.stages import DEFAULT_OWNER, DEFAULT_SCHEDULES


def _cron(text: str) -> str:
    from croniter import croniter

    if not croniter.is_valid(text, strict=True) or len(text.split()) not in (1, 5):
        raise config_error(f'{text!r} is no schedule: write a cron line in quotes, such as "0 * * * *", or "@hourly"')
    return text


Cron = Annotated[str, AfterValidator(_cron)]


class Schedules(Section):
    """When each Airflow DAG runs, as cron lines in the workspace's time zone."""

    owner: str = DEFAULT_OWNER
    """The owner that Airflow shows and alerts name."""
    snapshots: Cron = DEFAULT_SCHEDULES["snapshots"]
    documents: Cron = DEFAULT_SCHEDULES["documents"]
    relearn: Cron = DEFAULT_SCHEDULES["relearn"]
    health: Cron = DEFAULT_SCHEDULES["health"]
    upkeep: Cron = DEFAULT_SCHEDULES["upkeep"]


class Alerts(Section):
    webhook: (
        Annotated[SecretStr, matching_pattern("(?s)https?://.*", "this must start with https:// or http://")] | None
    ) = None
    """Where Airflow posts each failure and each breach, as JSON."""


class Sla(Section):
    hot: Duration = timedelta(seconds=3)
    """From the acknowledgement of a live event until it is visible."""
    warm: Duration = timedelta(minutes=5)
    """From the time that a snapshot is due until it is live."""
    cold: Duration = timedelta(hours=1)
    """From the approval of a change until it is live."""


class Quality(Section):
    max_edge_loss: float = Field(0.5, ge=0, le=1)
    """The share of its edges that a relation may lose in one build without `--allow-loss`."""
    max_rise: float = Field(0.2, ge=0, le=1)
    """How far the share of orphans in a type, or of empty values in a field, may rise in one build unremarked."""
    max_degree: int = Field(100_000, ge=1)
    """The edges of one relation at one entity above which it is reported as a hub."""


class ExpectedDecision(Section):
    decision: str
    entity: str | None = None
    inputs: dict[str, Any] = Field(default_factory=dict)
    claims: dict[str, Any] | None = None
    """The caller. By default, `gates.claims`."""
    as_of: Moment | None = None
    """Pins the data and the clock, so that the outcome changes only with the rules."""
    outcome: Word


class Gates(Section):
    """What a release must still get right."""

    questions: str | None = None
    """A question set, in any form that `packhouse eval` reads."""
    claims: dict[str, Any] = Field(default_factory=dict)
    """The caller, for whatever states no claims of its own."""
    decisions: tuple[ExpectedDecision, ...] = ()
