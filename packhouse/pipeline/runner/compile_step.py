"""The compile stage: turns a candidate's dbt marts into a release, with its rules, profile and manifest."""

from typing import TYPE_CHECKING

from packhouse.core.files import code_digest, digest
from packhouse.errors import PackhouseError
from packhouse.integrations.neo4j.fingerprints import save_fingerprints
from packhouse.packs import markup
from packhouse.pipeline.approval import canary_copies
from packhouse.pipeline.compile import compile_release, impact, reuse_rulebook, tokenizer, type_layouts
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.compile.rulebook import compile_rulebook
from packhouse.pipeline.model import dbt_inputs, weight_history
from packhouse.pipeline.model import warehouse as house
from packhouse.pipeline.report import kept_rows, release_profile, write_profile
from packhouse.release import manifest as stored
from packhouse.release import rulebook
from packhouse.release.manifest import Manifest, release_id
from packhouse.release.token_counter import load_token_counter

if TYPE_CHECKING:
    from packhouse.pipeline.runner.candidate import Candidate


def compile_candidate(candidate: "Candidate") -> Manifest:
    """Write the candidate's release files, and return their manifest."""
    workspace, plan, progress, release = candidate.workspace, candidate.plan, candidate.progress, candidate.release
    counted_by = tokenizer.ensure_tokenizer(workspace)
    with candidate.opened() as warehouse:
        served = canary_copies.add_canary_view(warehouse, progress.canary, progress.restore_to)
        job = CompileJob(
            workspace, plan, warehouse, release, load_token_counter(counted_by), digest(code_digest(), counted_by.name)
        )
        encoder = compile_release(job, weight_history.latest_weights(warehouse))
        if candidate.base and progress.rules_of:
            newest, earlier = (candidate.state.releases / name for name in (candidate.base.newest, progress.rules_of))
            reuse_rulebook.reuse_rulebook(newest, None if progress.restore_to is None else earlier, release)
            kept_rules = stored.read_manifest(candidate.state, candidate.base.newest).layouts
        else:
            compile_rulebook(job, progress.tried_policies)
            kept_rules = None
        layouts = type_layouts.compile_layouts(job, kept_rules)
        if settings := rulebook.read(release).impact:
            impact.save(job, settings)
        progress.embedded_texts = job.embedded_texts if progress.erased else []
        first_build, access_changed_in = dbt_inputs.first_build(warehouse), _access_changed_in(candidate, warehouse)
        kept = kept_rows.find(warehouse, plan, candidate.state, candidate.base)
        write_profile.write(warehouse, plan, progress.changes, progress.arrivals, release, kept)
    if workspace.config.neo4j:
        save_fingerprints(release, plan, progress.clock)
    job.counts["passages"] -= job.counts.pop("twins")  # the canary's copies
    files = sorted(path for path in release.rglob("*") if path.is_file())
    manifest = Manifest(
        id=release_id(candidate.number),
        number=candidate.number,
        at=progress.clock,
        first_build=first_build,
        restore_to=progress.restore_to,
        access_changed_in=access_changed_in,
        journal_position=progress.journal_position,
        plan=plan,
        glue=markup.count_markup_tokens(plan, layouts, job.count),
        tokenizer=counted_by.name,
        encoder=encoder,
        counts=dict(sorted(job.counts.items())),  # threads fill it in any order
        changes=release_profile.total_changes(progress.changes),
        files={path.relative_to(release).as_posix(): (path.stat().st_size, stored.checksum(path)) for path in files},
        embedding=workspace.config.embedding.model_dump_json(),
        canary=served,
        layouts=layouts,
    )
    stored.write(release / stored.FILE, manifest)
    return manifest


def _access_changed_in(candidate: "Candidate", warehouse: house.Connection) -> int:
    """Return the number of the last release that changed access.

    A change to a canary counts, so no rollback restores it.
    """
    base, progress = candidate.base, candidate.progress
    by_data: int = house.fetch_value(warehouse, "select coalesce(max(changed_at), 0) from access_changes")
    try:
        before = stored.read_manifest(candidate.state, base.newest) if base else None
    except PackhouseError:
        before = None
    if not (base and before) or progress.retracted or base.canary not in (None, progress.canary):
        return candidate.number
    same = before.plan.access == candidate.plan.access and by_data <= before.at
    return before.access_changed_in if same else candidate.number
