"""Bring Neo4j up to date with the live release: finds what may have changed, and has that compared."""

import logging
from collections import Counter
from contextlib import suppress
from typing import Any

from packhouse.config.services import Neo4j
from packhouse.core.files import digest, file_digest, file_lock
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError
from packhouse.integrations.neo4j.change_set import ChangeSet, changes_between
from packhouse.integrations.neo4j.connection import session
from packhouse.integrations.neo4j.cypher import Statements
from packhouse.integrations.neo4j.graph_copy import GraphCopy
from packhouse.integrations.neo4j.graph_export import GraphExport
from packhouse.reader.open_release import OpenRelease
from packhouse.release import manifest as stored

log = logging.getLogger(__name__)


def sync_graph(settings: Neo4j, state: StatePaths) -> Counter[str]:
    """Return how many nodes and relationships were written and deleted."""
    # The release is opened under the lock, so that a slow sync cannot write back what a later one has erased.
    with (
        file_lock(state.folder / "neo4j.lock"),
        session(settings, "neo4j", "WRITE") as opened,
        GraphCopy(opened, Statements(settings.label)) as copy,
    ):
        release = OpenRelease(state, stored.require_pointer(state).release, thorough=False)
        marker = copy.claim(release.journal.keyed_hash("neo4j")[:10])
        # In two steps, so that `touched` has all that the last sync saw changed, even where that was since undone.
        release.graph.catch_up(until=marker.get("journal_position", 0))
        release.graph.catch_up()
        export = GraphExport(release, restricted=settings.restricted)
        if changes := _change_set(settings, release, export, marker, copy):
            copy.compare(
                list(export.nodes(changes.entities, changes.documents)),
                export.links(changes.entities, changes.documents),
                changes.ids,
            )
        else:
            copy.compare(export.nodes(None, None), export.links(None, None), None)
        copy.mark_complete(
            release=release.manifest.id,
            journal_position=release.graph.position,
            _clock=export.clock,
            _basis=_basis(export, release),
        )
    if copy.changes:
        log.info("Neo4j: %s", ", ".join(f"{count:,} {what}" for what, count in copy.changes.items()))
    return copy.changes


def _basis(export: GraphExport, release: OpenRelease) -> str:
    return digest(export.basis(), file_digest(release.folder / stored.FILE))


def _change_set(
    settings: Neo4j, release: OpenRelease, export: GraphExport, marker: dict[str, Any], copy: GraphCopy
) -> ChangeSet | None:
    """Return None if the state that the last sync left cannot be rebuilt, so that everything has to be compared."""
    if not copy.is_as_marked(marker) or marker["journal_position"] > release.graph.position:
        return None
    synced = release if marker["release"] == release.manifest.id else _reopen(release.state, marker)
    if synced is None or marker["_basis"] != _basis(export, synced):
        return None
    before = export if synced is release else GraphExport(synced, restricted=settings.restricted)
    changes = changes_between(before, export, marker["_clock"])
    # When an entity comes or goes, so do the relationships to it, which belong to nodes that may not have changed.
    held = copy.digests(changes.entities)
    came_or_went = [entity for entity in changes.entities if export.shows(entity) != (entity in held)]
    changes.add(export, {node for entity in came_or_went for node in export.linking_to(entity)})
    return changes


def _reopen(state: StatePaths, marker: dict[str, Any]) -> OpenRelease | None:
    """Open the release of the last sync as that sync saw it, unless it has been pruned or is damaged."""
    with suppress(PackhouseError, FileNotFoundError):
        release = OpenRelease(state, marker["release"], thorough=False)
        release.graph.catch_up(until=marker["journal_position"])
        return release
    return None
