"""Assign callers to a canary's two groups. Each is a label, so the access filter also chooses between the versions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from packhouse.core import access_rules
from packhouse.core.access_rules import Audience
from packhouse.release.graph import StoredGraph
from packhouse.release.manifest import Manifest
from packhouse.release.owners import owner_of

# Every label that a claim or a rule can make holds a colon, so no token can bring one of these.
CANARY, CONTROL = "canary", "control"


def group_of(manifest: Manifest, claims: Mapping[str, Any]) -> frozenset[str]:
    """Return the caller's group label, or none if no canary runs. Raising the share moves nobody out of the canary."""
    if (canary := manifest.canary) is None:
        return frozenset()
    place = int.from_bytes(owner_of(claims, manifest.plan, canary.seed).key[:6]) / 2**48
    return frozenset({CANARY if 100 * place < canary.percent else CONTROL})


def cohort_name(manifest: Manifest, labels: frozenset[str]) -> str:
    """Return the name that decisions and feedback are recorded under: the group and its canary. Empty if none runs."""
    return f"{CANARY if CANARY in labels else CONTROL}@{manifest.canary.since}" if manifest.canary else ""


def limit_to_group(audience: Audience, group: str) -> Audience:
    return access_rules.intersect(audience, frozenset({frozenset({group})}))


def is_limited_to_group(audience: Audience, group: str) -> bool:
    return any(group in grant for grant in audience)


def without_group(audience: Audience) -> Audience:
    return frozenset(grant - {CANARY, CONTROL} for grant in audience)


def audiences_of(graph: StoredGraph, group: str) -> NDArray[np.int32]:
    """Return the numbers of the audiences that only this group is in, for code that reads without a caller."""
    own = graph.rules[graph.first_passage : graph.first_passage + len(graph.passages)] if graph.manifest.canary else []
    return np.array([n for n in np.unique(own).tolist() if is_limited_to_group(graph.audiences[n], group)], np.int32)
