"""Loads the bundled check suites, and those in a workspace's `expectations/` folder."""

from pathlib import Path
from typing import Any, Literal

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from packhouse import bundled
from packhouse.config import Workspace
from packhouse.core.files import digest, file_digest
from packhouse.errors import ConfigError, suggest

GRAPH = ("type_health", "field_health", "hub_health", "version_health")
"""The quality models that read only history, so that `packhouse check` can run them without a build."""
DATA = ("source_health", "key_health", "relation_health", "reference_health", "edge_loss", "log_health", *GRAPH)
COMPILED = ("pack_health", "passage_health", "policy_health", "question_health", "decision_health")
TABLES = (*DATA, "weight_health", *COMPILED, "freshness")


class Expectation(msgspec.Struct, forbid_unknown_fields=True):
    """One Great Expectations expectation, as a suite's YAML file gives it."""

    type: str
    kwargs: dict[str, Any] = {}
    severity: Literal["critical", "warning"] = "critical"
    description: str = ""
    failure: str = ""
    """What went wrong, as the heading of a failure."""
    message: str = ""
    """A template that is filled in from each failing row."""
    keys: str = ""
    """The column that holds a failing row's key, or a list of keys."""


class Suite(msgspec.Struct, forbid_unknown_fields=True):
    """A list of expectations on one quality table or one source."""

    expectations: list[Expectation]
    table: str = ""
    source: str = ""
    name: str = ""


def load(workspace: Workspace) -> list[Suite]:
    """Return the bundled suites, followed by the workspace's own."""
    bundled_suites = [_read(path, path.stem) for path in _files(bundled("expectations"))]
    bundled_suites.sort(key=lambda suite: TABLES.index(suite.table))  # causes before their effects
    own = [_read(path, f"expectations/{path.name}") for path in _files(workspace.root / "expectations")]
    for suite in own:
        if bool(suite.table) == bool(suite.source):
            raise ConfigError(f"{suite.name}: give exactly one of `table` and `source`.")
        kind, known = ("table", TABLES) if suite.table else ("source", tuple(workspace.config.sources))
        if (name := suite.table or suite.source) not in known:
            raise ConfigError(f"{suite.name}: there is no {kind} {name!r}. {suggest(name, known)}")
    return bundled_suites + own


def custom_suites_digest(workspace: Workspace) -> str:
    """Return a hash of the workspace's suites and test questions, so that changing one triggers a build."""
    questions = [workspace.root / name for name in [workspace.config.gates.questions] if name]
    return digest(*(file_digest(p) for p in (*_files(workspace.root / "expectations"), *questions) if p.is_file()))


def _files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("[!.]*.yml"), *folder.glob("[!.]*.yaml")])


def _read(path: Path, name: str) -> Suite:
    try:
        return msgspec.structs.replace(msgspec.convert(YAML(typ="safe", pure=True).load(path), Suite), name=name)
    except (YAMLError, msgspec.ValidationError) as error:
        raise ConfigError(f"{name} is no suite: {error}") from None
