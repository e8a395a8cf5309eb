"""Read the rows of a Cypher query as a source."""

from packhouse.errors import ConfigError
from packhouse.integrations.neo4j.connection import session
from packhouse.pipeline.land.python_rows import add_rows
from packhouse.pipeline.land.raw_table import RawTable


def read(raw: RawTable) -> None:
    """Run the source's Cypher query, and append its rows to `raw`."""
    settings, key = raw.job.source.neo4j, raw.job.setting("neo4j")
    assert settings
    raw.begin("Neo4j")
    with session(settings, key, "READ") as opened:
        from neo4j import graph, spatial, time, vector

        def plain(value: object) -> object:
            """Convert the driver's own types, at any depth, to values that JSON or a table can hold."""
            if isinstance(value, graph.Entity | graph.Path):
                raise ConfigError(
                    f"{key}.query: this returns whole nodes, relationships or paths. Return their properties, "
                    "as in RETURN s.name AS name."
                )
            if isinstance(value, spatial.Point):
                axes = ("longitude", "latitude", "height") if isinstance(value, spatial.WGS84Point) else "xyz"
                return dict(zip(axes, value, strict=False))
            if isinstance(value, time.Duration):
                return value.iso_format()
            if isinstance(value, list):
                return [plain(item) for item in value]
            if isinstance(value, dict):
                return {name: plain(item) for name, item in value.items()}
            has_native_form = isinstance(value, time.Date | time.DateTime | time.Time | vector.Vector)
            return value.to_native() if has_native_form else value  # type: ignore[attr-defined]

        work = opened.begin_transaction()
        try:
            rows = work.run(settings.query)
            if not rows.keys():
                raise ConfigError(f"{key}.query: this returns no columns. End it with RETURN.")
            add_rows(raw, rows.keys(), ([plain(value) for value in row] for row in rows))
        finally:
            work.close()  # a rollback, since read mode is a matter of routing and need not forbid a write
