"""Shows the pending changes, and the decision outcomes that they would alter. It publishes nothing."""

import difflib
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from packhouse.config import Workspace
from packhouse.config.search import Embedding, Search
from packhouse.core import ids, times
from packhouse.core.access_rules import HIDDEN
from packhouse.core.decimal_json import decode_record, encode
from packhouse.errors import ConfigError, suggest
from packhouse.pipeline import publish
from packhouse.pipeline.approval import decision_diff, policy_changes
from packhouse.pipeline.approval.decision_diff import ChangedDecision
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.land import new_columns
from packhouse.pipeline.land.new_columns import COLUMN
from packhouse.pipeline.runner.candidate import Candidate
from packhouse.pipeline.runner.inputs import BuildInputs, delete_landed_inputs, read_inputs
from packhouse.pipeline.runner.model_step import model_from_sources
from packhouse.reader.journal.journal import Journal
from packhouse.reader.open_release import OpenRelease
from packhouse.release import manifest as stored
from packhouse.release.manifest import POLICY_PREFIX, PendingChange, Pointer
from packhouse.release.plan import Plan

# What no decision reads is not worth a preview's time.
_NO_SEARCH = {"embedding": Embedding(model=None), "search": Search(), "elasticsearch": None}


class ProposedChange(msgspec.Struct):
    """One row, document, policy or column that would change."""

    kind: str
    id: str
    change: str
    lines: list[str]
    """Each field before and after, or a text's lines as a unified diff. A restricted value shows as ***."""


class Proposal(msgspec.Struct):
    """The pending changes of one source, collection, policy or column."""

    origin: str
    waiting: PendingChange
    differences: list[ProposedChange]

    @property
    def has_rows(self) -> bool:
        """Whether it changes entities, edges or events."""
        return any(one.kind not in ("document", "policy", "column") for one in self.differences)

    @property
    def fits_a_canary(self) -> bool:
        """Whether it can be served to a canary, which only documents and policies can."""
        return not (self.has_rows or self.origin.startswith(COLUMN))


class Review(msgspec.Struct):
    """What `packhouse approve` shows before it asks."""

    proposals: list[Proposal]
    flips: list[ChangedDecision] | None = None
    """The decision outcomes that all the proposals together would change. None if no decision can be affected."""
    not_asked: list[str] = []
    """The entitlements that an OPA server decides, which `flips` does not cover."""


def review(
    workspace: Workspace,
    names: Collection[str],
    claims: dict[str, object],
    *,
    canary: bool = False,
    reuse: bool = False,
) -> Review:
    """Read the sources and return the pending changes in `names`, or all.

    For a `canary`, rows and columns are skipped. With `reuse`, the sources that were last landed are used again.
    """
    config, state = workspace.config, workspace.state
    known = [*config.sources, *config.documents, *(POLICY_PREFIX + policy.name for policy in config.policies)]
    for name in (name for name in names if name not in known and not name.startswith(COLUMN)):
        raise ConfigError(f"There is no source, collection or policy {name!r}. {suggest(name, known)}")
    with publish.publishing_lock(state):
        pointer = stored.require_pointer(state)
        pointer = replace(pointer, waiting={n: replace(one, approved_at=None) for n, one in pointer.waiting.items()})
        clock = max(times.now(), pointer.at + 1)
        try:
            inputs = read_inputs(workspace, reuse_tables=reuse, reuse_documents=reuse)
            with _preview(workspace, inputs, pointer, clock) as candidate:
                found = proposals_of(workspace, inputs, candidate, names)
                found = _for_a_canary(found, named=bool(names)) if canary else found
                if not may_flip_decisions(workspace, found):
                    return Review(found)
                before = _outcomes(candidate, claims)
            with _preview(workspace, inputs, with_approvals(pointer, found, None), clock) as candidate:
                flipped = decision_diff.changed_decisions(
                    before, _outcomes(candidate, claims), Redactor(candidate.plan)
                )
            return Review(found, flipped, [name for name, one in config.entitlements.items() if one.opa])
        finally:
            if Journal(state).erasures():
                delete_landed_inputs(workspace)


def proposals_of(
    workspace: Workspace, inputs: BuildInputs, candidate: Candidate, names: Collection[str] = ()
) -> list[Proposal]:
    """Return the changes that a modelled candidate has held back: those in `names`, or all."""
    return [
        *_of_data(candidate, names),
        *_of_policies(workspace, candidate, names),
        *_of_columns(workspace, inputs, candidate, names),
    ]


def may_flip_decisions(workspace: Workspace, proposals: list[Proposal]) -> bool:
    """Return whether any decision or entitlement could read what these proposals change."""
    touched = any(one.has_rows or one.origin.startswith(POLICY_PREFIX) for one in proposals)
    return touched and bool(workspace.config.decisions or workspace.config.entitlements)


def with_approvals(pointer: Pointer, shown: list[Proposal], percent: float | None) -> Pointer:
    """Return the pointer with these changes approved. There is only one canary, so `percent` applies to all of it."""
    if percent is None:
        approved = {one.origin: replace(one.waiting, approved_at=times.now()) for one in shown}
    else:
        tried = {n: one for n, one in pointer.waiting.items() if one.canary} | {p.origin: p.waiting for p in shown}
        approved = {name: replace(one, canary=percent) for name, one in tried.items()}
    return replace(pointer, waiting=pointer.waiting | approved)


@contextmanager
def _preview(workspace: Workspace, inputs: BuildInputs, pointer: Pointer, clock: int) -> Iterator[Candidate]:
    held = policy_changes.hold_policy_changes(workspace.config.model_copy(update=_NO_SEARCH), pointer, clock)
    with Candidate(Workspace(workspace.root, held.config), pointer, clock) as candidate:
        model_from_sources(candidate, inputs, held)
        yield candidate


def _outcomes(candidate: Candidate, claims: dict[str, object]) -> decision_diff.Outcomes:
    with candidate.opened() as warehouse:  # the weights may be of other rules, and no decision reads them
        warehouse.execute("delete from history.relearnings")
    candidate.compile()
    return decision_diff.all_outcomes(OpenRelease(candidate.state, str(candidate.release), thorough=False), claims)


def _for_a_canary(found: list[Proposal], *, named: bool) -> list[Proposal]:
    fitting = [one for one in found if one.fits_a_canary]
    rows = ", ".join(one.origin for one in found if not one.fits_a_canary)
    if rows and (named or not fitting):
        raise ConfigError(f"The change to {rows} holds rows, and a canary takes policies and documents. Drop --canary.")
    return fitting


def _of_data(candidate: Candidate, names: Collection[str]) -> Iterator[Proposal]:
    plan, redactor = candidate.plan, Redactor(candidate.plan)
    asked = {made for name in names for origin in (name, f"doc:{name}") for made in plan.made_from(origin)}
    asked |= {source for name in names if (own := plan.origins.get(f"doc:{name}")) for source in own.inputs}
    query = "select * exclude (source) from proposed where list_contains(?, source) order by all"
    with candidate.opened() as warehouse:
        for origin, waiting in candidate.progress.waiting.items():
            if not origin.startswith((POLICY_PREFIX, COLUMN)) and (origin in asked or not names):
                rows = warehouse.execute(query, [plan.made_from(origin)]).fetchall()
                yield Proposal(origin, waiting, [_describe(plan, redactor, *row) for row in rows])


def _of_columns(
    workspace: Workspace, inputs: BuildInputs, candidate: Candidate, names: Collection[str]
) -> list[Proposal]:
    """Return the proposals for new columns. They show no values, since no access rule covers those yet."""
    found = {}
    for source, column, places in new_columns.columns_to_approve(workspace.config, inputs.landed):
        origin = new_columns.pending_change_name(source.name, column)
        lines = [f"type: {source.columns[column]}", f"would show in: {', '.join(places)}"]
        proposed = ProposedChange("column", origin.removeprefix(COLUMN), "added", lines)
        found[origin] = source.name, Proposal(origin, candidate.progress.waiting[origin], [proposed])
    for name in (name for name in names if name.startswith(COLUMN) and name not in found):
        raise ConfigError(f"No {name} waits for approval. {suggest(name, found) if found else ''}".strip())
    return [one for source, one in found.values() if not names or source in names or one.origin in names]


def _of_policies(workspace: Workspace, candidate: Candidate, names: Collection[str]) -> Iterator[Proposal]:
    for origin, waiting in candidate.progress.waiting.items():
        if origin.startswith(POLICY_PREFIX) and (origin in names or not names):
            name = origin.removeprefix(POLICY_PREFIX)
            before = [text for text, _ in candidate.progress.policies[name]]
            after = [
                policy_changes.policy_json(version)
                for version in policy_changes.by_name(workspace.config.policies)[name]
            ]
            lines = [f"-{text}" for text in before if text not in after]
            lines += [f"+{text}" for text in after if text not in before]
            yield Proposal(origin, waiting, [ProposedChange("policy", name, "changed", lines)])


def _describe(
    plan: Plan, redactor: Redactor, kind: str, name: str, before: str | None, after: str | None
) -> ProposedChange:
    change, lines = "added" if before is None else "removed" if after is None else "changed", []
    if kind == "document":
        if redactor.key(name) == name:
            sides = ((text or "").splitlines() for text in (before, after))
            lines = list(difflib.unified_diff(next(sides), next(sides), lineterm="", n=1))[2:]
    elif kind == "entity" and (shape := plan.types.get(ids.type_of(name))):
        old, new = decode_record(before or "{}"), decode_record(after or "{}")
        for column in (column for column in shape.columns if old.get(column) != new.get(column)):
            shown = column in shape.fields and column not in shape.secret_of
            values = [encode(side.get(column)).decode() if shown else HIDDEN for side in (old, new) if side]
            lines.append(f"{column}: {' -> '.join(values)}")
    return ProposedChange(kind, redactor.key(name) if kind == "document" else redactor.examples(name), change, lines)
