"""The `impact` key."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from packhouse.config.cross_checks import require_known
from packhouse.config.field_types import Section, Texts, config_error
from packhouse.config.graph import type_of

if TYPE_CHECKING:
    from packhouse.config.schema import Config


class Impact(Section):
    """How to find and score what depends on an entity."""

    relations: Texts = Field(min_length=1)
    """The relations that lead from a dependant to what it depends on, such as CALLS."""
    max_hops: int = Field(3, ge=1, le=100)
    """How many relations away from the anchor to search."""
    alpha: float = Field(1.0, ge=0, le=10)
    """α in score = criticality / hops^α."""
    threshold: float = Field(0.0, ge=0, allow_inf_nan=False)
    """The lowest score that is listed."""
    criticality: str | dict[str, str] = Field(default_factory=dict)
    """The column that holds an entity's criticality, or a column for each type. Other types have criticality 1."""
    levels: dict[str, float] = Field(default_factory=dict)
    """For a column of words: the number that each stands for, such as `{high: 5, low: 1}`."""
    enrich: Texts = ()
    """The relations, followed in either direction, to what an impact pack adds, such as owners and contracts."""


def criticality_columns(config: Config) -> dict[str, str]:
    """Return the criticality column of each entity type."""
    if not (impact := config.impact):
        return {}
    if isinstance(impact.criticality, dict):
        return impact.criticality
    dependants = [type_of(relation.start) for relation in config.relations if relation.type in impact.relations]
    return {name: impact.criticality for name in dependants if config.entities[name].source}


def check_impact_names(config: Config) -> None:
    """Raise a configuration error if `impact` names a relation or type that does not exist."""
    if not config.impact:
        return
    for key in ("relations", "enrich"):
        for name in getattr(config.impact, key):
            require_known(name, {relation.type for relation in config.relations}, "relation", ("impact", key))
    for name in criticality_columns(config):
        require_known(name, config.entities, "entity type", ("impact", "criticality"))
        if not config.entities[name].source:
            raise config_error(f"{name} has no source to take a column from", "impact", "criticality", name)
