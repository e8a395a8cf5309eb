"""The `packs` and `releases` keys."""

from pydantic import Field

from packhouse.config.field_types import Section
from packhouse.config.search import DEFAULT_MODEL


class Budget(Section):
    """The token budget of each section of a pack. Tokens that one section does not use go to the others."""

    facts: int = Field(800, ge=1)
    """Entities."""
    process: int = Field(400, ge=0)
    """Timelines. 0 leaves them out."""
    evidence: int = Field(1500, ge=0)
    """Passages. 0 leaves them out."""
    archive: int = Field(600, ge=0)
    """Passages of archive collections, on request only."""


class Packs(Section):
    """How much a pack holds."""

    hops: int = Field(2, ge=0, le=3)
    """How many relations away from its anchor a pack reaches."""
    fan_out: int = Field(10, ge=1, le=200)
    """How many neighbours a pack takes from one entity by one relation, newest first."""
    steps: int = Field(20, ge=1, le=1000)
    """How many of a timeline's latest steps a pack shows."""
    passages: int = Field(3, ge=1, le=50)
    """How many passages a pack takes for each of its type's queries, and for each neighbour that is mentioned."""
    budget: Budget = Budget()
    """The default token budget of each section."""
    tokenizer: str = DEFAULT_MODEL
    """The tokenizer that budgets are counted in: a model's name on the hub, or a `tokenizer.json`."""


class Releases(Section):
    """How many old releases are kept."""

    keep: int = Field(5, ge=1)
    """How many releases stay on disk for `rollback`."""
