"""Chooses nodes of a dbt manifest, with the common part of dbt's own `--select` syntax."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from packhouse.errors import ConfigError, suggest

_TERM = re.compile(r"(?P<up>\d*\+)?(?:(?P<method>[\w.]+):)?(?P<value>[^+@]+)(?P<down>\+\d*)?")
_METHODS = ("fqn", "tag", "path", "package", "group", "access", "resource_type", "config.materialized", "config.schema")


def select(manifest: dict[str, Any], selectors: Sequence[str]) -> set[str]:
    """Return the ids of the selected nodes. A space between two terms means "or", and a comma "and"."""
    alternatives = (one.split(",") for selector in selectors for one in selector.split())
    return {name for terms in alternatives for name in set.intersection(*(_matches(manifest, term) for term in terms))}


def _matches(manifest: dict[str, Any], term: str) -> set[str]:
    if not (parts := _TERM.fullmatch(term)):
        raise ConfigError(f"--select: {term!r} is not understood. Write it as tag:agent, orders, +orders or path:DIR.")
    method = parts["method"] or ("path" if "/" in parts["value"] else "fqn")
    if method not in _METHODS:
        raise ConfigError(f"--select: `init` has no method {method!r}. {suggest(method, _METHODS)}")
    found = {
        name
        for name, node in manifest["nodes"].items()
        if any(fnmatchcase(str(one), parts["value"].rstrip("/")) for one in _values(node, method))
    }
    parents = _reachable(found, manifest["parent_map"], parts["up"])
    return found | parents | _reachable(found, manifest["child_map"], parts["down"])


def _values(node: dict[str, Any], method: str) -> list[Any]:
    """Return each value by which a method selects this node."""
    if method == "fqn":
        starts = (names[:end] for names in (node["fqn"], node["fqn"][1:]) for end in range(1, len(names) + 1))
        return [node["name"], *map(".".join, starts)]
    if method == "path":
        folders = re.split(r"[/\\]", node["original_file_path"])
        return ["/".join(folders[:end]) for end in range(1, len(folders) + 1)]
    if method.startswith("config."):
        return [node["config"].get(method.removeprefix("config."))]
    return list(node["tags"]) if method == "tag" else [node.get("package_name" if method == "package" else method)]


def _reachable(start: set[str], edges: dict[str, list[str]], operator: str | None) -> set[str]:
    """Return the nodes that `+` or `2+` adds."""
    found: set[str] = set()
    for _ in range(int(operator.strip("+") or len(edges)) if operator else 0):
        if not (start := {other for name in start for other in edges.get(name, ())} - found):
            break
        found |= start
    return found
