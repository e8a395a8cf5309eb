"""Works out, for the report, the old and new values of the pending changes and the decisions that they would flip."""

import logging
from collections.abc import Iterator

import msgspec

from packhouse.config import Workspace
from packhouse.config.access import Rule
from packhouse.config.schema import Config
from packhouse.core import files, ids, times
from packhouse.core.access_rules import HIDDEN
from packhouse.errors import PackhouseError
from packhouse.pipeline import publish, report
from packhouse.pipeline.approval.review import Proposal, ProposedChange, Review, may_flip_decisions, review
from packhouse.pipeline.report import pending_preview
from packhouse.pipeline.report.pending_preview import PendingPreview, PreviewedChange, PreviewedProposal
from packhouse.reader.journal.journal import Journal
from packhouse.release import manifest as stored
from packhouse.release.plan import Plan

log = logging.getLogger(__name__)
_MAX_CHANGES = 20
_MAX_LINES = 20
_MAX_LINE_LENGTH = 400
_KINDS = ("policy", "column", "entity", "document", "edge", "event")


def save_preview(workspace: Workspace, proposals: list[Proposal] | None) -> None:
    """Store the preview and write the report. `proposals` are those that the build found, if it modelled the data."""
    state, config, problem = workspace.state, workspace.config, ""
    key, erased, found = pending_preview.current_key(state), Journal(state).erasures(), Review(proposals or [])
    if proposals is None or may_flip_decisions(workspace, proposals):
        log.info("Working out what the pending changes would do")
        try:
            found = review(workspace, (), config.gates.claims, reuse=True)
        except PackhouseError as error:  # the build has succeeded, and a change that is held back must not fail it
            problem = str(error)
    with publish.build_lock(state):
        if (key, erased) != (pending_preview.current_key(state), Journal(state).erasures()):
            return
        pointer = stored.require_pointer(state)
        plan = stored.read_manifest(state, pointer.release).plan
        shown = {
            one.origin: _shorten(config, plan, one)
            for one in found.proposals
            if one.origin in pointer.waiting and one.waiting.digest == pointer.waiting[one.origin].digest
        }
        flips = None if found.flips is None else [flip.describe() for flip in found.flips]
        preview = PendingPreview(key, times.now(), shown, flips, found.not_asked, problem)
        files.save_cached(pending_preview.path(state), preview)
        report.try_to_write(workspace.root, config=config)


def _shorten(config: Config, plan: Plan, proposal: Proposal) -> PreviewedProposal:
    changes = []
    for one in sorted(proposal.differences, key=lambda one: _KINDS.index(one.kind))[:_MAX_CHANGES]:
        lines = [
            line if len(line) <= _MAX_LINE_LENGTH else f"{line[:_MAX_LINE_LENGTH]}…"
            for line in _lines(config, plan, one)
        ]
        rest = [f"… and {len(lines) - _MAX_LINES:,} more lines"] if lines[_MAX_LINES:] else []
        changes.append(PreviewedChange(f"{one.kind} {one.id} {one.change}", lines[:_MAX_LINES] + rest))
    return PreviewedProposal(changes, len(proposal.differences))


def _lines(config: Config, plan: Plan, change: ProposedChange) -> list[str]:
    """Return the lines that the report may show. It is passed on, so it shows less than `approve` does."""
    if change.lines and not _may_show(config, plan, change):
        return ["Not shown here, since an access rule or a mask applies."]
    if change.kind == "policy":
        return list(_policy_lines(change.lines))
    if change.kind == "entity" and plan.mask:
        shape = plan.types.get(ids.type_of(change.id))
        columns = (line.partition(": ")[0] for line in change.lines)
        return [
            line if shape and column in shape.columns and column not in shape.free_text else f"{column}: {HIDDEN}"
            for column, line in zip(columns, change.lines, strict=True)
        ]
    return change.lines


def _may_show(config: Config, plan: Plan, change: ProposedChange) -> bool:
    """Return False for a document or policy with a rule of its own, and for an entity that needs a further label."""
    default = config.access.default

    def is_ordinary(rule: Rule | None) -> bool:
        return rule is None or rule.everyone or rule == default

    if change.kind == "policy":
        return all(is_ordinary(one.access) for one in config.policies if one.name == change.id)
    if change.kind == "document":
        collection = config.documents.get(change.id.removeprefix("doc:").partition("/")[0])
        return bool(collection and is_ordinary(collection.access) and not collection.source and not plan.mask)
    if change.kind == "entity":
        entity = config.entities.get(ids.type_of(change.id))  # None where its key is restricted
        return bool(entity and set((entity.access or default).all) <= set(default.all))
    return True


def _policy_lines(lines: list[str]) -> Iterator[str]:
    """Yield `key: old -> new` where one version replaces another, and otherwise the versions as they are."""
    if [line[0] for line in lines] != ["-", "+"]:
        yield from lines
        return
    old, new = (msgspec.json.decode(line[1:], type=dict[str, msgspec.Raw]) for line in lines)
    for key in sorted(old | new):
        before, after = (bytes(side.get(key, b"null")).decode() for side in (old, new))
        if before != after:
            yield f"{key}: {before} -> {after}"
