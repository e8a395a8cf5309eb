"""Give every entity, restricted field, edge and step the number of its audience, by today's rules."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from packhouse.core import access_rules, ids
from packhouse.core.decimal_json import decode_record
from packhouse.core.sql_quoting import literal
from packhouse.core.times import FOREVER
from packhouse.pipeline.compile.job import CompileJob, for_each_distinct
from packhouse.pipeline.model.dbt_inputs import json_pointer
from packhouse.release import mapped_arrays
from packhouse.release.audiences import NOBODY
from packhouse.release.plan import TypePlan

Rules = NDArray[np.int32]


class AccessInputs(NamedTuple):
    """The values that one rule of a type is filled from, for each of its entities."""

    place: int
    """0 for the type's own guard, and then its `secrets`."""
    guard: access_rules.RuleTemplates
    names: list[str]
    rows: pa.Table
    """`node`, and as `row` the values of `names` in a JSON array."""


def access_inputs(job: CompileJob) -> list[AccessInputs]:
    found = []
    for plan in job.plan.types.values():
        for place, guard in enumerate((plan.guard, *plan.secrets)):
            names = [name for name in access_rules.columns_of(guard) if name in plan.access_columns]
            pointers = ", ".join(literal(json_pointer(name)) for name in names)
            values = f"to_json(json_extract_string(record, [{pointers}]))::varchar" if names else "'[]'"
            rows = job.table(f"select node, {values} as row from latest where type = ? order by node", plan.name)
            found.append(AccessInputs(place, guard, names, rows))
    return found


def row_audiences(job: CompileJob, given: list[AccessInputs], entities: int) -> Rules:
    """Return audience numbers, a row for each entity and a column for each rule.

    It runs no SQL, so SQL can run beside it.
    """
    numbers = np.full((entities, 1 + max((one.place for one in given), default=0)), NOBODY, np.int32)
    for place, guard, names, rows in given:
        numbers[rows["node"].to_numpy(), place] = for_each_distinct(rows["row"], partial(_number, job, guard, names))
    mapped_arrays.save(job.folder, "secret_rules", numbers[:, 1:], np.int32)
    return numbers[:, 0].copy()


def _number(job: CompileJob, guard: access_rules.RuleTemplates, names: list[str], values: str) -> int:
    return job.audiences.number(
        access_rules.audience_for_row(guard, dict(zip(names, msgspec.json.decode(values), strict=True)))
    )


def entity_audiences(job: CompileJob, numbers: Rules) -> tuple[Rules, Rules]:
    """Apply `like` to `row_audiences`. Return each entity's audience, and the same with nobody for deleted entities."""
    for plan in job.plan.types.values():
        if job.plan.restricted:
            numbers[_nodes_with_old_key(job, plan)] = NOBODY
        if plan.like:
            _inherit_audiences(job, plan, numbers)
    present = np.zeros(len(numbers), bool)
    present[job.table(f"select node from latest where valid_to = {FOREVER}")["node"].to_numpy()] = True
    return numbers, np.where(present, numbers, NOBODY).astype(np.int32)


def _nodes_with_old_key(job: CompileJob, plan: TypePlan) -> NDArray[Any]:
    """Find entities from before the type's key was changed. Their ids may come from a column that is now restricted."""
    table = job.table(
        f"select node, id, record from latest where type = ? and (valid_to < {FOREVER} or exists "
        "(from inputs.build where restore_to is not null))",
        plan.name,
    )
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True) if plan.key else ()
    nodes = [node for node, name, record in rows if ids.entity_id(plan.name, plan.key, decode_record(record)) != name]
    return np.array(nodes, np.int64)


def _inherit_audiences(job: CompileJob, plan: TypePlan, numbers: Rules) -> None:
    """Apply `like`. An entity inherits through the edges and entities that lasted as long as it did.

    `LiveGraph` does the same for live changes, and `tests/reader/live/test_same_as_sql.py` checks that they agree.
    """
    job.warehouse.register("ruled", pa.table({"node": np.arange(len(numbers), dtype=np.int32), "rule": numbers}))
    table = job.table(
        """
        with borrowers as (select node, valid_to, rule from latest inner join ruled using (node) where type = $1),
        ends as (
            select start as node, "end" as other, valid_to from links where relation = $2
            union all select "end", start, valid_to from links where relation = $2
        ),
        lent as (
            select borrowers.node, list_sort(list(distinct ruled.rule)) as lenders
            from borrowers
            inner join ends on ends.node = borrowers.node and ends.valid_to >= borrowers.valid_to
            inner join latest on latest.node = ends.other and latest.valid_to >= borrowers.valid_to
            inner join ruled on ruled.node = ends.other
            group by borrowers.node
        )
        select node, list_prepend(rule, coalesce(lenders, []))::varchar as rules
        from borrowers left join lent using (node) order by node
        """,
        plan.name,
        plan.like,
    )

    def number(text: str) -> int:
        own, *lenders = (job.audiences.audiences[number] for number in msgspec.json.decode(text))
        return job.audiences.number(access_rules.inherited_audience(own, lenders))

    numbers[table["node"].to_numpy()] = for_each_distinct(table["rules"], number)


def add_link_audiences(job: CompileJob) -> None:
    """Create the views `guarded_steps` and `guarded_links`, which add a `guard` to each row."""
    _guard(job, "steps", "log", "node, log, activity, happened_at", job.plan.step_guard)
    _guard(job, "links", "relation", 'relation, start, "end"', job.plan.edge_guard)


def _guard(
    job: CompileJob, table: str, kind: str, identity: str, guard: Callable[[str, str], access_rules.RuleTemplates]
) -> None:
    job.warehouse.execute(f"""
        create temp view todays_{table} as
        select *, record as access from {table} where record = '{{}}'
        union all
        select *, arg_max(record, valid_to) over (partition by {identity}) from {table} where record != '{{}}'
    """)
    distinct = job.table(f"select distinct {kind}, origin, access from todays_{table} order by all")
    numbers = [
        job.audiences.number(access_rules.audience_for_row(guard(name, origin), msgspec.json.decode(record)))
        for name, origin, record in zip(*(column.to_pylist() for column in distinct.columns), strict=True)
    ]
    job.warehouse.register(f"{table}_guards", distinct.append_column("guard", pa.array(numbers, pa.int32())))
    job.warehouse.execute(
        f"create temp view guarded_{table} as "
        f"from todays_{table} inner join {table}_guards using ({kind}, origin, access)"
    )
