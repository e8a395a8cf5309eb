"""The `causes` and `spark` keys."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from packhouse.config.access import Rule
from packhouse.config.field_types import (
    Duration,
    Section,
    Texts,
    config_error,
    format_duration,
    matching_pattern,
    shorthand_schema,
)

MAX_WINDOW = timedelta(days=36_500)
"""The longest time window allowed, so that adding it to a timestamp cannot overflow 64 bits."""

Lookback = Annotated[
    Duration | None,
    BeforeValidator(lambda given: None if given == "all" else given, json_schema_input_type=str),
    PlainSerializer(lambda span: format_duration(span) if span else "all"),
]
_ENGINES = "write local[*], spark://HOST:PORT, k8s://URL or yarn. An sc:// address is a `remote`"
_Master = Annotated[str, matching_pattern("(local|spark://|k8s://).*|yarn", _ENGINES)]
_Remote = Annotated[str, matching_pattern("sc://.*", "a Spark Connect address starts with sc://")]


class CauseRule(Section):
    """Which pairs of steps to measure in an event log."""

    events: str
    """The event log to learn from: a name under `events`."""
    cause: str | None = Field(None, min_length=1)
    """The activity that comes first. By default, every activity."""
    effect: str | None = Field(None, min_length=1)
    """The activity that may follow for the same entity. By default, every other activity that ever follows."""
    within: Duration
    """How soon the effect must follow to count, such as 48h."""
    lookback: Lookback = timedelta(days=90)
    """How far back from the log's latest event to count, or `all`."""
    min_trials: int = Field(30, ge=1)
    """If the cause occurred fewer times than this, the previous weight is kept."""
    by: str | None = Field(None, min_length=1)
    """A column of the log's source. Each of its values gets its own weight as well."""
    access: Rule | None = None
    """Who may see the rates. It replaces `access.default`."""

    @model_validator(mode="after")
    def _leave_room_for_trials(self) -> Self:
        for name, span in (("within", self.within), ("lookback", self.lookback)):
            if span and span > MAX_WINDOW:
                raise config_error(f"this can be at most {format_duration(MAX_WINDOW)}", name)
        if self.lookback and self.lookback <= self.within:
            raise config_error(
                f"a lookback of {format_duration(self.lookback)} holds no event whose "
                f"{format_duration(self.within)} have passed. "
                "Set a longer `lookback`, or `lookback: all`",
                "within",
            )
        return self

    @property
    def named(self) -> bool:
        """Whether the rule names both its cause and its effect."""
        return bool(self.cause and self.effect)


class Spark(Section):
    """Where the relearning job runs. With none of `master`, `remote` and `submit`, it runs on embedded Sail."""

    model_config = shorthand_schema("string")

    master: _Master | None = None
    """An Apache Spark master, such as `local[*]` or `spark://host:7077`."""
    remote: _Remote | None = Field(None, repr=False)
    """A Spark Connect server, such as `sc://host:15002`."""
    submit: Texts = ()
    """The spark-submit program, or a list of it and its options."""
    conf: dict[str, str | bool] = Field(default_factory=dict, repr=False)
    """Spark properties, such as `{spark.driver.memory: 4g}`."""
    staging: str | None = None
    """A folder that this machine and the cluster's machines all see under the same path."""

    @model_validator(mode="before")
    @classmethod
    def _read_one_word(cls, given: Any) -> Any:
        if given in (None, "sail"):
            return {}
        if isinstance(given, str):
            return {"remote" if given.startswith("sc://") else "master": "local[*]" if given == "local" else given}
        return given

    @model_validator(mode="after")
    def _have_one_engine(self) -> Self:
        if self.remote and (self.master or self.submit):
            raise config_error("a Spark Connect server has its own master: remove `master` and `submit`", "remote")
        return self

    @property
    def engine(self) -> Literal["Sail", "Spark Connect", "Apache Spark"]:
        """The name of the engine that these settings select."""
        return "Spark Connect" if self.remote else "Apache Spark" if self.master or self.submit else "Sail"
