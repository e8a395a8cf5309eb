"""Bringing Elasticsearch and Neo4j into line with what is published. This runs only after the pointer has moved."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from packhouse.config.loader import load
from packhouse.config.services import Services
from packhouse.core.state_paths import StatePaths
from packhouse.errors import ConfigError, PackhouseError
from packhouse.integrations.object_storage.ownership import require_latest

log = logging.getLogger(__name__)


def sync_services(services: Services, state: StatePaths) -> dict[str, str]:
    """Sync the services, and return why each one that failed is behind. Call it without the build lock."""
    if not state.pointer.exists() or state.mirrored.exists():
        return {}
    followers: dict[str, Callable[[], object]] = {}
    if services.elasticsearch:
        from packhouse.integrations.elasticsearch.indexing import sync_indices

        followers["Elasticsearch"] = partial(sync_indices, services.elasticsearch, state)
    if services.neo4j:
        from packhouse.integrations.neo4j.sync import sync_graph

        followers["Neo4j"] = partial(sync_graph, services.neo4j, state)
    problems = {}
    for name, follower in followers.items():
        try:
            require_latest(state)  # an older copy would put its own release in the place of the live one
            follower()
        except (PackhouseError, FileNotFoundError) as error:  # an erasure may delete the release meanwhile
            problems[name] = f"{name} is behind the live release. {error}"
    return problems


@contextmanager
def sync_afterwards(state: StatePaths) -> Iterator[None]:
    """Around a change of the pointer, which stands even if a service cannot follow."""
    yield
    try:
        problems = list(sync_services(load(state.folder.parent, Services), state).values())
    except ConfigError as error:
        problems = [f"Elasticsearch and Neo4j, if they are used, were not brought up to date. {error}"]
    for problem in problems:
        log.warning("%s", problem)


@contextmanager
def sync_after_erasure(services: Services, state: StatePaths) -> Iterator[None]:
    """Around the rewriting that follows an erasure, which is not done until the services have followed."""
    try:
        yield
        if behind := sync_services(services, state):
            raise PackhouseError(" ".join(behind.values()))
    except PackhouseError as error:
        raise PackhouseError(f"{error} Readers no longer serve it, but copies remain. Run `erase` again.") from None
