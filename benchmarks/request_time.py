"""The baseline: the same pack, assembled for each request from the plain graph in ladybug.

It shares the walk, the rendering and the budgeting with Packhouse, and differs in where they get their data. It is
given every advantage that a graph database can have: prepared statements, `like` rules resolved in advance, degrees and
steps stored on each node, one query for all of a node's small relations, no history and no live updates.
"""

import json
import threading
from pathlib import Path
from types import SimpleNamespace

import duckdb
import ladybug
from flask import Flask

from packhouse.core import times
from packhouse.core.decimal_json import decode_record, encode
from packhouse.core.state_paths import StatePaths
from packhouse.packs.assemble import assemble_pack
from packhouse.packs.graph_walk import walk
from packhouse.reader import Reader
from packhouse.release import rendering
from packhouse.release.manifest import read_manifest, require_pointer
from packhouse.serving.authentication import Authenticator
from packhouse_online.request_io import authorization

FIELDS = "b.id, b.record, b.updated_at, b.ways, b.degrees, b.steps"
VISIBLE = "(b.open OR (b.staff AND $staff) OR b.region = $region OR b.customer = $customer)"
NEIGHBOURS = f"MATCH (a:Entity {{id: $id}})-[l:Link]->(b:Entity) WHERE {VISIBLE} AND"
QUERIES = {
    "anchor": f"MATCH (b:Entity {{id: $id}}) WHERE {VISIBLE} RETURN {FIELDS}",
    "small": f"{NEIGHBOURS} l.small RETURN l.way, b.recent, {FIELDS}",
    "large": f"{NEIGHBOURS} l.way = $way RETURN {FIELDS} ORDER BY b.recent DESC LIMIT 10",
    "count": f"{NEIGHBOURS} l.way = $way RETURN count(*)",
}
SMALL = 30


def load(root: Path) -> None:
    state = StatePaths.of(root)
    pointer = require_pointer(state)
    plan = read_manifest(state, pointer.release).plan
    ways = ", ".join(f"('{name}', {plan.link_type_id('facts', name)})" for name in plan.relation_types)
    with duckdb.connect() as db:
        db.execute(f"""
            attach '{state.history / pointer.history}' as history (read_only);
            create view edges as from history.edge_versions
                join (values {ways}) as ways (relation, way) using (relation)
                where valid_to is null;
            create view entities as from history.entity_versions where valid_to is null;
            create table links as
                select *, count(*) over (partition by start_id, way) <= {SMALL} as small
                from (select start_id, end_id, way from edges union all select end_id, start_id, way + 1 from edges);
            copy links to '{root}/links.parquet';
            copy (
                select e.id, e.record, coalesce(e.updated_at, epoch_us(e.valid_from)) as updated_at,
                    row_number() over (
                        order by coalesce(e.updated_at, epoch_us(e.valid_from)), split_part(e.id, ':', 2)::bigint
                    ) as recent,
                    coalesce(ways, []) as ways, coalesce(degrees, []) as degrees, coalesce(steps, '[]') as steps,
                    e.type = 'Product' as open, true as staff,
                    coalesce(owner.record, e.record) ->> 'region' as region,
                    coalesce(owner.record, e.record) ->> if(e.type = 'Customer', 'id', 'customer') as customer
                from entities as e
                left join entities as owner on owner.id = 'Order:' || (e.record ->> 'order_id')
                left join (
                    select start_id as id, list(way order by way) as ways, list(degree order by way) as degrees
                    from (select start_id, way, count(*) as degree from links group by all) group by all
                ) as d on d.id = e.id
                left join (
                    select entity_id as id,
                        to_json(list([activity::text, happened_at::text] order by happened_at desc))::text as steps
                    from history.event_versions where valid_to is null group by all
                ) as s on s.id = e.id
            ) to '{root}/entities.parquet';
        """)
    database = ladybug.Database(root / "plain.lbug")
    connection = ladybug.Connection(database)
    connection.execute(f"""
        CREATE NODE TABLE Entity (id STRING PRIMARY KEY, record STRING, updated_at INT64, recent INT64, ways INT32[],
            degrees INT64[], steps STRING, open BOOL, staff BOOL, region STRING, customer STRING);
        CREATE REL TABLE Link (FROM Entity TO Entity, way INT32, small BOOL);
        COPY Entity FROM '{root}/entities.parquet';
        COPY Link FROM '{root}/links.parquet';
    """)
    connection.close()
    database.close()


class Assembler:
    def __init__(self, root: Path) -> None:
        self.reader = Reader(root)
        self.release = self.reader.release()  # for its mapping and its tokenizer
        self.plan = self.release.manifest.plan
        self.writers = {name: rendering.EntityRenderer(self.plan, plan) for name, plan in self.plan.types.items()}
        self.database = ladybug.Database(root / "plain.lbug", read_only=True, max_num_threads=1)
        self.local = threading.local()

    def query(self, name: str, **parameters: object) -> list[list]:
        if not hasattr(self.local, "connection"):
            self.local.connection = ladybug.Connection(self.database)
            self.local.prepared = {
                name: ladybug.PreparedStatement(self.local.connection, q) for name, q in QUERIES.items()
            }
        return self.local.connection.execute(self.local.prepared[name], parameters).get_all()

    def pack(self, caller, entity: str):
        view = View(self, caller.claims)
        [anchor] = view.remember(self.query("anchor", id=entity, **view.access))
        return assemble_pack(self.release, caller, view, walk(view, [anchor]), None)


class View:
    """What the walk asks of a view, answered by queries."""

    def __init__(self, assembler: Assembler, claims: dict) -> None:
        self.assembler, self.rows, self.small = assembler, {}, {}
        self.at, self.clock, self.stale_after = times.LATEST, times.now(), {}
        self.access = {"staff": "roles" in claims, **{name: claims.get(name, "") for name in ("region", "customer")}}
        manifest = assembler.release.manifest
        self.graph = SimpleNamespace(
            plan=manifest.plan,
            manifest=manifest,
            rates={},
            groups=self.groups,
            step=self.step,
            summary=lambda _: None,
        )

    def remember(self, rows: list[list]) -> list[str]:
        self.rows.update((row[0], row) for row in rows)
        return [row[0] for row in rows]

    def groups(self, entity: str) -> list[tuple[int, object]]:
        _, _, _, ways, degrees, steps = self.rows[entity]
        groups = [(way, (entity, way, degree)) for way, degree in zip(ways, degrees, strict=True)]
        return [*groups, (self.graph.plan.link_type_id("process", "steps"), json.loads(steps))]

    def entities(self, group: tuple[str, int, int], most: int) -> tuple[list[str], int]:
        entity, way, degree = group
        if degree > SMALL:
            rows = self.assembler.query("large", id=entity, way=way, **self.access)
            if not self.access["staff"]:
                [[degree]] = self.assembler.query("count", id=entity, way=way, **self.access)
            return self.remember(rows), degree - len(rows)
        if entity not in self.small:
            rows = self.assembler.query("small", id=entity, **self.access)
            self.small[entity] = sorted(rows, key=lambda row: -row[1])
        rows = [row[2:] for row in self.small[entity] if row[0] == way]
        return self.remember(rows[:most]), len(rows[most:])

    def steps(self, steps: list, most: int) -> tuple[list, int]:
        return steps[:most], len(steps[most:])

    def step(self, item: list[str]):
        step = rendering.render_step(item[0], int(item[1]), False, {})
        rendering.count_step_tokens([step], self.assembler.release.graph.count)
        return step

    def fragment(self, entity: str):
        _, record, updated_at, *_ = self.rows[entity]
        writer = self.assembler.writers[entity.partition(":")[0]]
        fragment = writer.fragment(entity, decode_record(record), updated_at, False)
        rendering.count_fragment_tokens([fragment], self.assembler.release.graph.count)
        return fragment


def create_app(root: Path) -> Flask:
    app, assembler = Flask(__name__), Assembler(root)
    authenticator = Authenticator(root, assembler.reader)

    @app.get("/v1/packs/<type_name>/<key>")
    def pack(type_name: str, key: str):
        return app.response_class(
            encode(assembler.pack(authenticator.authenticate(authorization()), f"{type_name}:{key}").pack())
        )

    return app
