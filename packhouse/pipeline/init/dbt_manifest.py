"""Reads what a dbt project declares about its models: keys, relations, descriptions and personal columns."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packhouse.core.headers import normalise_header
from packhouse.errors import ConfigError, suggest
from packhouse.pipeline.documents.file_listing import abbreviate_names
from packhouse.pipeline.init import dbt_selection
from packhouse.pipeline.init.draft_types import ForeignKey, FoundTable

_Node = dict[str, Any]
_TABLE_KINDS = ("model", "seed", "snapshot")
_PERSONAL_FLAGS = ("pii", "contains_pii", "is_pii", "phi", "personal", "personal_data", "sensitive", "is_sensitive")
_CLASS_KEYS = ("classification", "data_classification", "sensitivity")
_PERSONAL_CLASSES = (*_PERSONAL_FLAGS, "confidential", "restricted", "high")


def declared_tables(file: Path, selectors: Sequence[str]) -> tuple[list[FoundTable], list[str]]:
    """Return the selected models, each with its `table` as `schema.name`, and remarks on those left out."""
    try:
        return _tables(json.loads(file.read_bytes()), selectors)
    except OSError as error:
        raise ConfigError(f"--dbt: {file} cannot be read: {error.strerror}. `dbt parse` writes it.") from None
    except (ValueError, KeyError, TypeError):
        raise ConfigError(f"--dbt: {file} is not a dbt manifest. Name the project's target/manifest.json.") from None


def _tables(manifest: _Node, selectors: Sequence[str]) -> tuple[list[FoundTable], list[str]]:
    nodes = {name: node for name, node in manifest["nodes"].items() if node["resource_type"] in _TABLE_KINDS}
    selected = dbt_selection.select(manifest, selectors or ["resource_type:model"])
    chosen = {name: node for name, node in sorted(nodes.items()) if name in selected}
    left_out = {
        "ephemeral, so that no table holds their rows": [
            name for name, node in chosen.items() if node["config"]["materialized"] == "ephemeral"
        ],
        "not their model's latest version": [
            name for name, node in chosen.items() if str(node.get("version")) != str(node.get("latest_version"))
        ],
    }
    kept = {name: node for name, node in chosen.items() if not any(name in names for names in left_out.values())}
    if not kept:
        known = [one for node in nodes.values() for one in (node["name"], *(f"tag:{tag}" for tag in node["tags"]))]
        wanted = " ".join(selectors)
        raise ConfigError(f"--select {wanted}: no model with a table matches. {suggest(wanted, dict.fromkeys(known))}")
    if len(databases := {str(node["database"]) for node in kept.values()}) > 1:
        raise ConfigError(f"--select: the models are in the databases {abbreviate_names(sorted(databases))}. Pick one.")
    tables = {name: _table(node) for name, node in kept.items()}
    _add_tests(tables, manifest)
    remarks = [
        f"Left out, as {why}: {abbreviate_names([name.split('.', 2)[2] for name in names])}."
        for why, names in left_out.items()
        if names
    ]
    for name, table in tables.items():
        if _is_personal(kept[name]) and not any(table.personal.values()):
            remarks.append(f"dbt marks {table.title} as personal, but none of its columns. Give its type an `access`.")
    return list(tables.values()), remarks


def _table(node: _Node) -> FoundTable:
    columns = {_bare(name): column for name, column in node["columns"].items()}
    table = FoundTable(node["name"], {"table": _table_name(node)}, description=node["description"])
    for name, column in columns.items():
        table.descriptions[normalise_header(name)] = column["description"]
        if (personal := _is_personal(column)) is not None:
            table.personal[normalise_header(name)] = personal
    constraints = [one | {"columns": [name]} for name in columns for one in columns[name].get("constraints") or ()]
    for constraint in (*(node.get("constraints") or ()), *constraints):
        if constraint["type"] == "primary_key":
            table.primary_key = tuple(map(_bare, constraint["columns"]))
    return table


def _add_tests(tables: dict[str, FoundTable], manifest: _Node) -> None:
    """Take relations from `relationships` tests, and each key from the likeliest of the table's `unique` tests."""
    unique: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    required, referred = set(), set()
    for test in manifest["nodes"].values():
        if (owner := test.get("attached_node")) not in tables or not test.get("test_metadata"):
            continue
        kind, arguments = test["test_metadata"]["name"], test["test_metadata"]["kwargs"]
        column = _bare(test.get("column_name") or arguments.get("column_name") or "")
        if kind in ("relationships", "relationships_where"):
            target = next((name for name in test["depends_on"]["nodes"] if name != owner), owner)
            key = (_bare(arguments["field"]),)
            referred.add((target, key))
            node = manifest["nodes"].get(target) or manifest["sources"][target]
            tables[owner].foreign_keys.append(ForeignKey((column,), _table_name(node), key))
        elif test["config"].get("where"):  # it holds for only some of the rows
            continue
        elif kind == "not_null":
            required.add((owner, (column,)))
        elif kind == "unique":
            unique[owner].append((column,))
        elif kind == "unique_combination_of_columns":
            unique[owner].append(tuple(map(_bare, arguments["combination_of_columns"])))
    for name, keys in unique.items():
        table = tables[name]
        unlikely = {
            key: (
                any(table.personal.get(normalise_header(part)) for part in key),  # a key cannot be hidden
                (name, key) not in referred,
                (name, key) not in required,
                not key[0].lower().endswith(("id", "key")),
            )
            for key in keys
        }
        table.primary_key = table.primary_key or min(keys, key=unlikely.__getitem__)


def _is_personal(item: _Node) -> bool | None:
    """Return what a model's or a column's `meta` and tags say, or None if they say nothing."""
    config = item.get("config") or {}
    meta = {str(key).lower(): str(value).lower() for one in (item, config) for key, value in _pairs(one.get("meta"))}
    flags = [meta[key] not in ("false", "no", "none", "0") for key in _PERSONAL_FLAGS if key in meta]
    classes = [*map(meta.get, _CLASS_KEYS), *(str(tag).lower() for one in (item, config) for tag in _tags(one))]
    if any(flags) or any(one in _PERSONAL_CLASSES for one in classes):
        return True
    return False if flags else None


def _pairs(meta: _Node | None) -> list[tuple[str, Any]]:
    return [(key, value) for key, value in (meta or {}).items() if value is not None]


def _tags(item: _Node) -> list[str]:
    return [tags] if isinstance(tags := item.get("tags") or [], str) else list(tags)


def _table_name(node: _Node) -> str:
    return f"{node['schema']}.{node.get('alias') or node['identifier']}"


def _bare(column: str) -> str:
    return column.strip('"`')
