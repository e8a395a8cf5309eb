"""How much of what is served gets cited. dbt works it out from a copy of the feedback."""

import msgspec

from packhouse.config import Workspace
from packhouse.pipeline import publish
from packhouse.pipeline.model import dbt
from packhouse.pipeline.model import warehouse as house
from packhouse.pipeline.runner.candidate import Candidate
from packhouse.reader.journal.journal import Journal
from packhouse.serving.agent_state import feedback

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


class CitationRate(msgspec.Struct):
    dimension: str
    name: str
    served: int
    cited: int
    rate: float


class PackSizeJump(msgspec.Struct):
    intent: str
    day: str
    median_tokens: float
    usual_tokens: float


class Usage(msgspec.Struct):
    rates: list[CitationRate]
    jumps: list[PackSizeJump]


def compute_usage(workspace: Workspace) -> Usage:
    journal = Journal(workspace.state)
    journal.ensure("feedback", feedback.SCHEMA)
    if not journal.query("select 1 from feedback limit 1"):
        return Usage([], [])
    # dbt reuses its parsed project only from the same path, so this takes the build lock and uses the build's folder.
    with publish.publishing_lock(workspace.state), Candidate(workspace, None, 0) as candidate:
        with candidate.opened() as warehouse:
            for table, (columns, query) in _COPIES.items():
                house.create_table(warehouse, table, columns, journal.query(query))
        dbt.build(workspace.state, candidate.folder, ["usage_rates", "pack_sizes"])
        with candidate.opened() as warehouse:
            rates = warehouse.sql("from usage_rates order by dimension, name").fetchall()
            jumps = warehouse.sql(_JUMPS).fetchall()
    return Usage([CitationRate(*row) for row in rates], [PackSizeJump(*row) for row in jumps])
