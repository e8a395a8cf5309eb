"""The keys about operations: `schedules`, `alerts`, `openlineage`, `sla`, `quality` and `gates`."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr

from packhouse.config.decisions import Word
from packhouse.config.field_types import Duration, Section, Texts, Token, config_error, matching_pattern
from packhouse.config.policies import Moment
from packhouse.core.stages import DEFAULT_OWNER, DEFAULT_SCHEDULES


def _cron(text: str) -> str:
    from croniter import croniter

    if not croniter.is_valid(text, strict=True) or len(text.split()) not in (1, 5):
        raise config_error(f'{text!r} is no schedule: write a cron line in quotes, such as "0 * * * *", or "@hourly"')
    return text


Cron = Annotated[str, AfterValidator(_cron)]


class Schedules(Section):
    """When each Airflow DAG runs, as cron expressions in the workspace's time zone."""

    owner: str = DEFAULT_OWNER
    """The owner that is shown in Airflow and in alerts."""
    snapshots: Cron = DEFAULT_SCHEDULES["snapshots"]
    """When the sources are read."""
    documents: Cron = DEFAULT_SCHEDULES["documents"]
    """When new and changed documents are embedded."""
    relearn: Cron = DEFAULT_SCHEDULES["relearn"]
    """When the CAUSES weights are measured again."""
    health: Cron = DEFAULT_SCHEDULES["health"]
    """When the live release and the SLAs are checked."""
    upkeep: Cron = DEFAULT_SCHEDULES["upkeep"]
    """When live events are written into history, and expired data is deleted."""


class Alerts(Section):
    """Where alerts are sent."""

    webhook: (
        Annotated[SecretStr, matching_pattern("(?s)https?://.*", "this must start with https:// or http://")] | None
    ) = None
    """The URL to which Airflow posts each failure and each SLA breach, as JSON."""


class OpenLineage(Section):
    url: Annotated[SecretStr, matching_pattern("(?s)https?://.*", "this must start with https:// or http://")]
    """Where each build posts its events, such as `http://marquez:5000/api/v1/lineage`."""
    token: Token | None = None
    """A bearer token."""
    namespace: str = Field("packhouse", min_length=1)
    """The namespace of the job and of the datasets that it writes."""


class Sla(Section):
    """The longest that a change may take to reach agents."""

    hot: Duration = timedelta(seconds=3)
    """From the acknowledgement of a live event until it is visible."""
    warm: Duration = timedelta(minutes=5)
    """From the time that a snapshot is due until it is live."""
    cold: Duration = timedelta(hours=1)
    """From the approval of a change until it is live."""


class Quality(Section):
    """Thresholds of the bundled checks."""

    max_edge_loss: float = Field(0.5, ge=0, le=1)
    """The share of its edges that a relation may lose in one build without `--allow-loss`."""
    max_rise: float = Field(0.2, ge=0, le=1)
    """How far the share of a type's unlinked entities, or a field's null rate, may rise before a build warns."""
    accept_empty: Texts = ()
    """What may be emptier than it was, with no warning: a field (`Order.note`), the column of a relation
    (`orders.coupon`), or a type whose entities may have no edge (`Coupon`).
    """
    max_degree: int = Field(100_000, ge=1)
    """The number of edges of one relation above which an entity is reported as a hub."""


class ExpectedDecision(Section):
    """A test case: the outcome that a decision must give before a release is published."""

    decision: str
    """The name of a decision or an entitlement."""
    entity: str | None = None
    """The entity to evaluate it for, as `Type:key`."""
    inputs: dict[str, Any] = Field(default_factory=dict)
    """The inputs to pass to its rules."""
    claims: dict[str, Any] | None = None
    """The caller's claims. By default, `gates.claims`."""
    as_of: Moment | None = None
    """The time at which to evaluate it, so that later changes to the data cannot change the outcome."""
    outcome: Word
    """The outcome that it must give."""


class Gates(Section):
    """Test questions and decisions that a release must pass before it is published."""

    questions: str | None = None
    """A question set, in any form that `packhouse eval` reads."""
    claims: dict[str, Any] = Field(default_factory=dict)
    """The caller's claims, for each question and decision that has none of its own."""
    decisions: tuple[ExpectedDecision, ...] = ()
    """Decisions, each with the outcome that it must give."""
