"""Finds which columns of a source are used. The others are neither selected from a database nor landed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from packhouse.config import Workspace
from packhouse.core.headers import normalise_header

Columns = list[str] | None
"""Sorted, normalised column names, or None for every column."""


def union(one: Columns, other: Columns) -> Columns:
    """Combine two sets of columns, where None means every column."""
    return None if one is None or other is None else sorted({*one, *other})


def used_by_workspace(workspace: Workspace) -> dict[str, Columns]:
    """Return the columns of each source that the mapping and the workspace's suites use.

    The plan adds those of queries.
    """
    config = workspace.config
    used: dict[str, Columns] = {
        name: sorted({normalise_header(use.column) for use in config.uses(name)}) for name in config.sources
    }
    used |= {entity.source: None for entity in config.entities.values() if entity.source and entity.fields is None}
    for source, columns in _by_suites(workspace.root / "expectations"):
        if source in used:
            used[source] = union(used[source], columns)
    return used


def _by_suites(folder: Path) -> Iterator[tuple[str, Columns]]:
    """Yield the columns that each suite may use. Any name in an argument, a row condition or a message counts."""
    for path in folder.glob("[!.]*.y*ml"):
        with suppress(YAMLError):  # the Check stage reports it, and stops the build
            suite = YAML(typ="safe", pure=True).load(path)
            if isinstance(suite, dict) and isinstance(source := suite.get("source"), str):
                texts = list(_texts(suite))
                is_about_all = any(text.startswith("expect_table_column") or text == "column_index" for text in texts)
                yield (
                    source,
                    None if is_about_all else sorted({normalise_header(name) for one in texts for name in _names(one)}),
                )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(part)
    else:
        yield str(value)


def _names(text: str) -> list[str]:
    return [text, *re.findall(r"\w+", text), *re.split(r"""[`"'{}]""", text)]


def used_by_query(sql: str, outputs: Columns) -> Columns:
    """Return the input columns that a query may read, given which of its outputs are used. If in doubt, all."""
    from sqlglot import exp  # slow to load

    from packhouse.pipeline.land.sql_analysis import parse

    if not isinstance(tree := parse(sql), exp.Query):
        return None
    tables = {normalise_header(node.name) for node in tree.find_all(exp.Table, exp.TableAlias)}
    names = {normalise_header(node.name) for node in tree.find_all(exp.Identifier)}
    # Only the stars of a plain outermost select hand columns on and do nothing else with them.
    is_plain = isinstance(tree, exp.Select) and not any(map(tree.args.get, ("distinct", "group")))
    is_plain &= not any(
        isinstance(node.this, exp.Literal) or normalise_header(node.name) == "all"
        for node in tree.find_all(exp.Ordered)
    )
    for node in tree.walk():
        if isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count):
            selected = node.parent if isinstance(node.parent, exp.Column) else node
            if outputs is None or not is_plain or selected.parent is not tree:
                return None
            names |= set(outputs)
        if (
            isinstance(node, exp.Columns | exp.Pivot | exp.PositionalColumn | exp.Summarize | exp.Describe)
            or (isinstance(node, exp.Join) and node.method == "NATURAL")
            or (isinstance(node, exp.TableAlias) and node.columns and isinstance(node.parent, exp.Table))
            or (
                isinstance(node, exp.Column) and not node.table and normalise_header(node.name) in tables
            )  # a whole row
            or (isinstance(node, exp.Dot) and normalise_header(node.this.name) in tables)
        ):
            return None
    return sorted(names | {re.sub(r"_\d+$", "", name) for name in names})  # a join's second `id` is `id_1`
