"""The `process` slot: what has happened to an entity, and what usually follows."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from packhouse.core import times
from packhouse.packs import markup
from packhouse.reader.graph_view import GraphView
from packhouse.release.fragments import CauseRate, Fragment, Step

_MAX_EXPECTATIONS = 3


class Timeline(msgspec.Struct):
    log: str
    steps: list[Step]
    """The latest that the caller can see, oldest first."""
    earlier: int


def timeline_fragment(view: GraphView, entity: str, timeline: Timeline) -> Fragment:
    source, steps = view.graph.plan.logs[timeline.log].source, timeline.steps
    head, tail = markup.earlier_steps_note(timeline.earlier) if timeline.earlier else "", markup.timeline_source(source)
    text = head + "".join([step.text for step in steps]) + tail
    tokens = sum([step.tokens for step in steps]) + markup.tokens(view.graph.manifest.glue, head + tail)
    at = steps[-1].at
    return Fragment(f"timeline:{timeline.log}/{entity}", text[1:-1], source, source, at, times.rfc3339(at), b"", tokens)


def expected_steps(view: GraphView, entity: str, timeline: Timeline) -> Iterator[tuple[Fragment, bool]]:
    """The rates whose cause has happened and whose effect has not since, and whether each is overdue.

    A pair that the user named applies to any step. One that was discovered applies to the latest step alone: a case
    that has moved on by another branch is not waiting for anything from an earlier one.
    """
    if not view.graph.rates:
        return
    latest = {step.activity: step for step in timeline.steps}
    pending: dict[tuple[str, str, int], tuple[CauseRate, Step]] = {}
    for step in latest.values():
        for rate in view.graph.rates.get((timeline.log, step.activity), ()):
            if (
                view.visibility_mask[rate.guard]
                and rate.learned_at <= view.at
                and (rate.named or step.at == timeline.steps[-1].at)
                and (not rate.by or step.attributes.get(rate.by) == rate.value)
                and (rate.effect not in latest or latest[rate.effect].at < step.at)
                and (rate.by or (rate.cause, rate.effect, rate.within) not in pending)
            ):
                pending[rate.cause, rate.effect, rate.within] = rate, step
    ranked = sorted(pending.values(), key=lambda item: (not item[0].named, -item[0].weight))
    for rate, step in ranked[:_MAX_EXPECTATIONS]:
        fragment = replace(rate.fragment, id=f"{rate.fragment.id}/{entity}")
        yield fragment, rate.expected and view.clock > step.at + rate.within
