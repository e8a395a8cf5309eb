"""The two groups of a canary. Each is a label, so the filter that applies access also chooses between two versions."""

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
    """The caller's label, or none where no canary runs. Raising the share moves nobody out of the canary."""
    if (canary := manifest.canary) is None:
        return frozenset()
    place = int.from_bytes(owner_of(claims, manifest.plan, canary.seed).key[:6]) / 2**48
    return frozenset({CANARY if 100 * place < canary.percent else CONTROL})


def cohort_name(manifest: Manifest, labels: frozenset[str]) -> str:
    """What a decision or feedback is recorded under: the group, and which canary it is of. Empty with none."""
    return f"{CANARY if CANARY in labels else CONTROL}@{manifest.canary.since}" if manifest.canary else ""


def limit_to_group(audience: Audience, group: str) -> Audience:
    return access_rules.intersect(audience, frozenset({frozenset({group})}))


def is_limited_to_group(audience: Audience, group: str) -> bool:
    return any(group in grant for grant in audience)


def without_group(audience: Audience) -> Audience:
    return frozenset(grant - {CANARY, CONTROL} for grant in audience)


def audiences_of(graph: StoredGraph, group: str) -> NDArray[np.int32]:
    """The numbers of those that belong to this group alone, for whatever reads the graph as no caller."""
    own = graph.rules[graph.first_passage : graph.first_passage + len(graph.passages)] if graph.manifest.canary else []
    return np.array([n for n in np.unique(own).tolist() if is_limited_to_group(graph.audiences[n], group)], np.int32)
