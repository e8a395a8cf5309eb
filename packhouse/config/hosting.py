"""The keys about where the journal and the releases are kept."""

from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from packhouse.config.field_types import Duration, Section, config_error, matching_pattern

# The driver takes what follows a stray @ or / for the host, and would name it in its errors.
_POSTGRESQL = matching_pattern(
    r"postgres(ql)?://([^@/?]*@)?[^@]*",
    "write postgresql://USER:PASSWORD@HOST/DATABASE, with any @ / ? or % in it percent-encoded",
)


class SharedJournal(Section):
    """A journal in PostgreSQL, which readers on several hosts can share."""

    url: Annotated[str, _POSTGRESQL] = Field(repr=False)
    """A PostgreSQL address, such as `postgresql://user:password@host/database`."""
    namespace: str = Field("packhouse", alias="schema", pattern=r"^[a-z_][a-z0-9_]{0,62}$")
    """The schema that holds its tables. Each workspace needs its own."""
    grace: Duration = timedelta(seconds=60)
    """How long a reader keeps serving while it cannot reach the journal or the store."""

    @field_validator("grace")
    @classmethod
    def _outlast_a_poll(cls, grace: timedelta) -> timedelta:
        if grace < timedelta(seconds=5):
            raise config_error("give at least 5s, or a reader would stop whenever one answer is slow")
        return grace


class Store(Section):
    """The object storage to which releases are uploaded."""

    url: str = Field(repr=False, pattern=r"^[a-z0-9]+://[^@?]+$")
    """A folder that fsspec can open, such as `s3://bucket/shop`. Each workspace needs its own."""
    options: dict[str, Any] = Field(default_factory=dict, repr=False)
    """The file system's own options, such as `{endpoint_url: ..., key: ..., secret: ...}`."""


class Hosting(BaseModel, use_attribute_docstrings=True):
    """The keys `journal` and `store`, loaded on their own so that a reader needs none of the sources' variables."""

    # They are left out of every dump of the configuration, since they hold passwords and bear on no pack.
    journal: SharedJournal | None = Field(None, exclude=True)
    """Keeps the journal in PostgreSQL, so that readers on several hosts share it."""
    store: Store | None = Field(None, exclude=True)
    """Sends each release to object storage, for readers on other hosts."""

    @model_validator(mode="after")
    def _share_the_journal(self) -> Self:
        if self.store and not self.journal:
            raise config_error(
                "readers on other hosts learn of erasures from the journal, so set `journal.url` too", "store"
            )
        return self
