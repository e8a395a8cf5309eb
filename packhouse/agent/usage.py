"""How much of what is served gets cited. dbt works it out from a copy of the feedback."""

import msgspec

from packhouse import publish
from packhouse.agent import feedback
from packhouse.build.candidate import Candidate
from packhouse.live.journal import Journal
from packhouse.model import dbt
from packhouse.model import warehouse as house
from packhouse.workspace import Workspace

_COPIES = {
    "answers": (
        "key varchar, intent varchar, served_at_us bigint, tokens bigint",
        "select key, intent, at, tokens from feedback",
    ),
    "served_fragments": (
        "key varchar, source varchar, slot varchar, cited bigint",
        "select key, source, slot, cited from feedback_fragments",
    ),
}
_JUMPS = "select intent, day::text, median_tokens, usual_tokens from pack_sizes where is_jump order by day, intent"


class Rate(msgspec.Struct):
    dimension: str
    name: str
    served: int
    cited: int
    rate: float


class Jump(msgspec.Struct):
    intent: str
    day: str
    median_tokens: float
    usual_tokens: float


class Usage(msgspec.Struct):
    rates: list[Rate]
    jumps: list[Jump]


def usage(workspace: Workspace) -> Usage:
    journal = Journal(workspace.state)
    journal.ensure("feedback", feedback.SCHEMA)
    if not journal.query("select 1 from feedback limit 1"):
        return Usage([], [])
    # dbt keeps its parsed project only while its files stay in one place, so this takes a build's turn and folder.
    with publish.turn(workspace.state), Candidate(workspace, None, 0) as candidate:
        with candidate.opened() as warehouse:
            for table, (columns, query) in _COPIES.items():
                house.create(warehouse, table, columns, journal.query(query))
        dbt.build(workspace.state, candidate.folder, ["usage_rates", "pack_sizes"])
        with candidate.opened() as warehouse:
            rates = warehouse.sql("from usage_rates order by dimension, name").fetchall()
            jumps = warehouse.sql(_JUMPS).fetchall()
    return Usage([Rate(*row) for row in rates], [Jump(*row) for row in jumps])
