"""The model stage: filling a candidate's warehouse from the sources, or from history alone."""

import logging
from collections.abc import Collection

from packhouse.core import times
from packhouse.pipeline.approval import canary_copies, column_changes, pending_changes, source_changes
from packhouse.pipeline.approval.policy_changes import HeldPolicies, changes
from packhouse.pipeline.check import warehouse_frames
from packhouse.pipeline.model import dbt, dbt_inputs, document_rows, erase_history, extract_times, fold_live_events
from packhouse.pipeline.model import warehouse as house
from packhouse.pipeline.model.resolve_mapping import make_plan
from packhouse.pipeline.report import write_profile
from packhouse.pipeline.runner.candidate import Candidate
from packhouse.pipeline.runner.inputs import BuildInputs
from packhouse.reader.live.graph_patch import GraphPatch
from packhouse.release.plan import Plan

log = logging.getLogger(__name__)


def model_from_sources(
    candidate: Candidate,
    given: BuildInputs,
    policies: HeldPolicies,
    allow_loss: Collection[str] = (),
    prepared: Collection[str] | None = None,
) -> None:
    """Run dbt on the landed inputs.

    With `prepared`, a document whose text is not in that list keeps its old version.
    """
    config, base, progress = candidate.workspace.config, candidate.base, candidate.progress
    if progress.plan:
        return
    log.info("Modelling with dbt")
    plan, first = make_plan(policies.whole, given.landed), ["staging", "resource_type:snapshot", "served"]
    warehouse_frames.require_known_names(config, plan)
    _start(candidate, plan, base.at if base else -times.FOREVER, times.LATEST)
    with candidate.opened() as warehouse:
        dbt_inputs.load_sources(warehouse, config, plan, given.landed, given.documents, candidate.number, allow_loss)
        extract_times.record(warehouse, plan, given.landed, given.read_at)
        document_rows.add_rule_columns(warehouse, config, plan, given.landed, given.documents.file)
        warehouse_frames.load_limits(warehouse, config, plan)
        arrived = source_changes.content_digests(warehouse, config, given.landed)
        gated = source_changes.unapproved_sources(config, base, arrived)
        progress.held = _made_from(plan, gated)
        # Whoever approved a change was shown the rows that it removes.
        meant = sorted(_made_from(plan, source_changes.approved_sources(base, arrived)))
        warehouse.execute("update inputs.sources set max_loss = 1 where list_contains(?::varchar[], source)", [meant])
        if gated or prepared is not None:
            pending_changes.mark_held_sources(warehouse, progress.held)
            progress.deferred = pending_changes.hold_documents(warehouse, prepared)
        tried = _made_from(plan, [name for name in gated if base and base.share_of(name, arrived[name])])
        rules = canary_copies.save_canary_documents(warehouse, tried)
    if not progress.held.isdisjoint(config.sources):
        first.append("held")
    _transform(candidate, first, ["marts", "quality"])
    with candidate.opened() as warehouse:
        warehouse_frames.save_empty_rates(warehouse, progress.clock)
        waiting = source_changes.pending_sources(warehouse, plan, base, arrived, gated, progress.clock) if base else {}
        progress.arrivals = source_changes.loaded_sources(
            warehouse, base, arrived, _made_from(plan, waiting), progress.clock
        )
    progress.arrivals = column_changes.with_columns(config, progress.arrivals, given.landed)
    waiting |= column_changes.pending_columns(policies.whole, base, given.landed, progress.clock)
    progress.waiting, progress.policies = waiting | policies.waiting, policies.stated
    progress.changes += changes(base.policies, policies.stated) if base else []
    progress.tried_policies = [one.model_dump_json(exclude_defaults=True) for one in policies.tried]
    progress.canary = canary_copies.canary_of(candidate, rules)
    progress.embedding = config.embedding.model_dump_json()


def model_from_history(
    candidate: Candidate, plan: Plan, restore_to: int | None, between: tuple[int, int] | None
) -> None:
    """Build the marts from history and the journal alone, so that no source has to be readable."""
    base, progress = candidate.base, candidate.progress
    assert base
    progress.restore_to, progress.snapshot_at, progress.embedding = restore_to, base.snapshot_at, base.embedding
    progress.arrivals, progress.waiting = base.arrivals, base.waiting
    progress.policies, progress.canary, progress.causes = base.policies, base.canary, base.causes
    progress.relearned = base.relearned and candidate.journal.position() <= base.journal_position
    _start(candidate, plan, *(between or (base.at, times.LATEST)))
    _transform(candidate, ["served"], ["marts"])


def is_unchanged(candidate: Candidate) -> bool:
    """Return whether the sources hold the same data as history, even though their files differ."""
    base, progress = candidate.base, candidate.progress
    assert base
    with candidate.opened() as warehouse:
        touched = dbt_inputs.has_new_versions(warehouse, progress.clock)
        learned = house.fetch_value(warehouse, "select count(*) from history.relearnings where clock > ?", base.at)
    touched |= column_changes.any_approved(base)  # the fields change, also of a type with no rows
    folded = progress.journal_position > base.journal_position
    return not touched and progress.canary == base.canary and not ((folded or learned) and base.restore_to is None)


def _made_from(plan: Plan, origins: Collection[str]) -> set[str]:
    return {made for name in origins for made in plan.made_from(name)}


def _start(candidate: Candidate, plan: Plan, compare_from: int, compare_to: int) -> None:
    base, progress, journal = candidate.base, candidate.progress, candidate.journal
    progress.plan = plan
    house.create_candidate_files(candidate.folder, candidate.state.history / base.history if base else None)
    with candidate.opened() as warehouse:
        clocks = dbt_inputs.Clocks(progress.clock, compare_from, compare_to, progress.restore_to)
        dbt_inputs.load_plan(warehouse, plan, clocks, journal.salt)
        folded = base.journal_position if base else 0
        progress.journal_position, kinds = dbt_inputs.load_journal(warehouse, journal, folded, progress.clock)
        fold_live_events.write_patch(warehouse, plan, GraphPatch())
        canary_copies.create_canary_table(warehouse)
    progress.retracted, progress.erased = "retraction" in kinds, "erasure" in kinds
    if progress.erased and base:
        erase_history.erase_from_history(candidate.folder)


def _transform(candidate: Candidate, before_folding: list[str], after_folding: list[str]) -> None:
    state, folder = candidate.state, candidate.folder
    with candidate.opened() as warehouse:
        fold = fold_live_events.is_needed(warehouse)
    if fold:
        dbt.build(state, folder, before_folding)
        with candidate.opened() as warehouse:
            fold_live_events.fold_live_events(warehouse, candidate.plan, dbt_inputs.first_build(warehouse))
    dbt.build(state, folder, after_folding if fold else before_folding + after_folding)
    with candidate.opened() as warehouse:
        candidate.progress.changes = write_profile.changes(warehouse)
