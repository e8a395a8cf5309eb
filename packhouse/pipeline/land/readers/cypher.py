"""A source that is the rows of a Cypher query."""

from packhouse.errors import ConfigError
from packhouse.integrations.neo4j.connection import session
from packhouse.pipeline.land.python_rows import add_rows
from packhouse.pipeline.land.raw_table import RawTable


def read(raw: RawTable) -> None:
    settings, key = raw.job.source.neo4j, raw.job.setting("neo4j")
    assert settings
    raw.begin("Neo4j")
    with session(settings, key, "READ") as opened:
        from neo4j import graph, time

        def plain(value: object) -> object:
            if isinstance(value, graph.Entity | graph.Path):
                raise ConfigError(
                    f"{key}.query: this returns whole nodes, relationships or paths. Return their properties, "
                    "as in RETURN s.name AS name."
                )
            if isinstance(value, list):
                return [plain(item) for item in value]
            if isinstance(value, dict):
                return {name: plain(item) for name, item in value.items()}
            return value.to_native() if isinstance(value, time.Date | time.DateTime | time.Time) else value

        work = opened.begin_transaction()
        try:
            rows = work.run(settings.query)
            if not rows.keys():
                raise ConfigError(f"{key}.query: this returns no columns. End it with RETURN.")
            add_rows(raw, rows.keys(), ([plain(value) for value in row] for row in rows))
        finally:
            work.close()  # a rollback, since read mode is a matter of routing and need not forbid a write
