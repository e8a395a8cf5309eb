"""Checks a workspace's own files, with no secret and no data."""

from pathlib import Path

import duckdb
import msgspec

from packhouse.config import Workspace, loader
from packhouse.config.schema import Config
from packhouse.errors import ConfigError
from packhouse.pipeline.check import suites
from packhouse.pipeline.land import used_columns
from packhouse.pipeline.land.source_order import order_sources
from packhouse.questions import question_sets


class Validated(msgspec.Struct):
    counts: dict[str, int]
    """How many sources, types and so on were checked."""
    unset_variables: list[str]
    """The environment variables that a build needs and that are not set here."""


def validate(root: Path) -> Validated:
    """Raise `ConfigError` for a mistake in packhouse.yml, its SQL and rules, the suites or the gate's questions."""
    unset: loader.Unset = {}
    workspace = Workspace(root.resolve(), loader.load(root.resolve(), Config, unset=unset))
    config = workspace.config
    own_suites = [suite for suite in suites.load(workspace) if suite.name.startswith("expectations/")]
    for name, source in config.sources.items():
        try:
            duckdb.extract_statements(source.sql or "")
        except duckdb.ParserException as error:
            raise ConfigError(f"sources.{name}.sql: {error}") from None
    order_sources(config, used_columns.used_by_workspace(workspace))
    if config.gates.questions and ("gates", "questions") not in unset:
        question_sets.read_cases(workspace.root / config.gates.questions)
    parts = {
        "sources": len(config.sources),
        "entity types": len(config.entities),
        "relations": len(config.relations),
        "collections": len(config.documents),
        "decisions": len(config.decisions) + len(config.entitlements),
        "suites": len(own_suites),
    }
    names = sorted({name for names in unset.values() for name in names})
    return Validated({name: count for name, count in parts.items() if count}, names)
