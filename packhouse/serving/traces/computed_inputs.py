"""Checking that a caller may still see the rows behind the computed facts of a question's pack."""

from contextlib import suppress
from typing import NamedTuple

from packhouse.core.query_schemas import Query
from packhouse.errors import RequestError
from packhouse.questions.retrieval_snapshot import RetrievalSnapshot
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.query.engine import evaluate, run
from packhouse.serving import query_answer
from packhouse.serving.traces.recheck_access import PackInputs


class ComputedInputs(NamedTuple):
    query: Query
    digest: str
    sources: PackInputs | None
    """None where there are too many rows to check one by one."""

    def are_visible(self, live: OpenRelease, caller: Caller) -> bool:
        if self.sources is not None:
            return query_answer.are_visible(self.sources, live, caller)
        with suppress(RequestError):  # the rules no longer allow the query
            snapshot, plan, _ = query_answer.prepare(live, caller, self.query)
            return query_answer.digest_of(run(snapshot, plan)) == self.digest
        return False


def computed_inputs(view: GraphView, snapshot: RetrievalSnapshot | None) -> list[ComputedInputs]:
    """List what each computed fact was made from."""
    results = [evaluate(view, one.query) for one in snapshot.computations.values()] if snapshot else []
    return [
        ComputedInputs(one.plan.query, query_answer.digest_of(one), query_answer.sources_of(one)) for one in results
    ]
