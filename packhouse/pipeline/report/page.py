"""Gathers what the page says, and fills its template."""

import base64
import csv
import io
from collections import Counter, defaultdict
from datetime import UTC, tzinfo
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined, Template

from packhouse.config.schema import Config
from packhouse.core import ids, times
from packhouse.core.files import load_cached
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError
from packhouse.pipeline.check import freshness, results
from packhouse.pipeline.check.freshness import SlaStatus
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.check.results import CheckResult, FailingRows, ReleaseChecks
from packhouse.pipeline.report import (
    chart_layout,
    data_docs_pages,
    journal_rates,
    live_changes,
    pending_preview,
    release_profile,
    run_log,
    source_freshness,
    trend_chart,
)
from packhouse.pipeline.report.release_profile import Change, Profile, Reading
from packhouse.pipeline.report.run_log import RunLog
from packhouse.reader.journal.journal import Journal
from packhouse.reader.live import review_queue
from packhouse.release import manifest as stored
from packhouse.release.manifest import Manifest, Pointer
from packhouse.serving.agent_state import feedback

_NO_JOURNAL: dict[str, object] = {"queued": (), "doubted": (), "rates": (), "measures": (), "journal_error": ""}


class _Live(NamedTuple):
    """What can be read of the live release."""

    pointer: Pointer | None
    manifest: Manifest | None
    profile: Profile
    findings: ReleaseChecks
    damage: str = ""


def render(state: StatePaths, config: Config | None, log: RunLog) -> str:
    """Return the page. `config` is None if packhouse.yml cannot be read."""
    pointer, manifest, profile, findings, damage = _read_live(state)
    now, release = times.now(), pointer.release if pointer else None
    checkup = log.checkup if log.checkup and log.checkup.release == release else None
    last = log.builds[-1] if log.builds else None
    stopped = last if last and last.status in ("refused", "failed") else None
    refused = stopped.results if stopped else []
    hot = next((one.seconds for one in checkup.readings if one.sla == "hot"), None) if checkup else None
    readings = freshness.sla_statuses(config, pointer, now, hot) if config and pointer else []
    zone = config.zone if config else manifest.plan.zone if manifest else UTC
    sources = (
        source_freshness.source_rows(config, pointer, manifest.plan, profile, readings, now)
        if pointer and manifest
        else []
    )
    late = [one.problem for one in readings if one.breached]
    if not config:  # the limits are unknown, but the pointer has the deadlines
        late = [
            f"{one.name.removeprefix('doc:')}: it has been past its freshness SLA since {_when(one.deadline, zone)}."
            for one in sources
            if one.state == "stale" and one.deadline is not None
        ]
    checked = checkup.results if checkup else results.with_warnings(findings.results, profile.kept.warnings)
    live = _live_results(checked, late, damage, has_pointer=bool(pointer))
    failing = _failing(refused, live)
    # A build's notes are about the sources that it read, so they hold only while that data is live.
    is_live = last and pointer and last.release == release and pointer.restore_to is None
    said = {problem for result in live for problem in result.problems}
    moved = live_changes.read(state, release) if release else None
    return _template(state, zone).render(
        _from_journal(state, manifest) if manifest else _NO_JOURNAL,
        name=log.name or state.folder.parent.name,
        has_config=bool(config),
        now=now,
        pointer=pointer,
        damage=damage,
        manifest=manifest,
        profile=profile,
        findings=findings,
        builds=log.builds,
        last=last,
        stopped=stopped,
        checkup=checkup,
        live=live,
        notes=[warning for warning in last.warnings if warning not in said] if last and is_live else [],
        failing=failing,
        export=_export(failing),
        readings=readings,
        sources=sources,
        preview=pending_preview.read_or_delete(state, pointer, manifest.plan) if pointer and manifest else None,
        sla_trends=_sla_trends(readings, log),
        moved=moved,
        changes=_by_subject(moved.changes if moved else profile.changes),
        picture=chart_layout.lay_out_graph(profile),
        data_docs=_data_docs(state, live, checked, refused),
    )


def _template(state: StatePaths, zone: tzinfo) -> Template:
    (compiled := state.cache / "report").mkdir(parents=True, exist_ok=True)
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        bytecode_cache=FileSystemBytecodeCache(str(compiled)),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "count": "{:,}".format,
        "share": journal_rates.format_rate,
        "about": freshness.format_seconds,
        "when": lambda at: _when(at, zone),
        "source": lambda origin: origin.removeprefix("doc:"),
        "passed": results.count_passed,
        "failing_rows": _failing_rows,
        "by_type": _by_type,
    }
    templates.globals["plot"] = trend_chart
    return templates.get_template("page.html")


def _read_live(state: StatePaths) -> _Live:
    pointer = None
    try:
        if (pointer := stored.read_pointer(state)) is None:
            return _Live(None, None, Profile(), ReleaseChecks())
        folder, manifest = state.releases / pointer.release, stored.read_manifest(state, pointer.release)
        stored.verify_files(folder, manifest, content=False)
        findings = load_cached(folder / results.FILE, ReleaseChecks) or ReleaseChecks()  # none: no check has run
        return _Live(pointer, manifest, release_profile.read(folder), findings)
    except PackhouseError as error:
        return _Live(pointer, None, Profile(), ReleaseChecks(), str(error))


def _live_results(checked: list[CheckResult], late: list[str], damage: str, *, has_pointer: bool) -> list[CheckResult]:
    """Return the live release's results, with the SLAs as they stand now rather than at the last check."""
    if damage:
        no_pointer = CheckResult(
            "release", "The pointer can be read.", True, [damage], failure="The pointer is damaged."
        )
        return [results.release_files(damage) if has_pointer else no_pointer]
    found = [result for result in checked if result.suite != "freshness"]
    if late:
        description, failure = "Every source meets its freshness SLA.", "A source is past its freshness SLA."
        found.append(CheckResult("freshness", description, True, late, rows=len(late), failure=failure))
    return found


def _from_journal(state: StatePaths, manifest: Manifest) -> dict[str, object]:
    redactor = Redactor(manifest.plan)
    try:
        journal = Journal(state)
        return _NO_JOURNAL | {
            "queued": [(event, redactor.key(event.entity)) for event in review_queue.queued_events(journal)],
            "doubted": [(answer, answer.intent) for answer in feedback.flagged_answers(journal)],
            "rates": journal_rates.citation_rates(journal),
            "measures": journal_rates.compare_canary(journal, manifest) if manifest.canary else [],
        }
    except PackhouseError as error:
        return _NO_JOURNAL | {"journal_error": str(error)}


def _failing(refused: list[CheckResult], live: list[CheckResult]) -> list[tuple[str, CheckResult]]:
    """Return each failure with where it happened, those that stop first. A warning that both share is given once."""
    known = [(one.problems, one.keys) for one in live if one.problems]
    found = [("refused build", one) for one in refused if one.stops or (one.problems, one.keys) not in known]
    found += [("live release", one) for one in live]
    return sorted(((where, one) for where, one in found if one.problems), key=lambda entry: not entry[1].stops)


def _failing_rows(result: CheckResult) -> list[FailingRows]:
    """Return each problem with its keys. What 0.2.0 stored has one list of keys, which goes with the last problem."""
    last = len(result.problems) - 1
    return result.failing_rows or [
        FailingRows(problem, "", "", result.keys if place == last else [])
        for place, problem in enumerate(result.problems)
    ]


def _by_type(keys: list[str]) -> list[tuple[str, list[str]]]:
    """Group entity ids by their type."""
    groups = defaultdict(list)
    for key in keys:
        groups[ids.type_of(key)].append(key)
    return list(groups.items())


def _by_subject(changes: list[Change]) -> list[tuple[str, str, Counter[str]]]:
    counted: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for one in sorted(changes, key=lambda one: one.kind != "entity"):
        counted[one.kind, one.subject][one.change] += one.rows
    return [(kind, subject, counts) for (kind, subject), counts in counted.items()]


def _sla_trends(readings: list[SlaStatus], log: RunLog) -> list[tuple[SlaStatus, list[Reading]]]:
    """Return each SLA that has been timed, with the share of its limit that it had used at each build and check."""
    found = [
        (reading, [Reading(one.at, one.shares[name]) for one in log.points if name in one.shares])
        for name, reading in {run_log.series_name(one): one for one in readings}.items()
    ]
    return [(reading, past) for reading, past in found if past]


def _data_docs(
    state: StatePaths, live: list[CheckResult], checked: list[CheckResult], refused: list[CheckResult]
) -> list[tuple[str, str, str]]:
    """Return each Data Docs page, whose results it shows, and its content in Base64."""
    was_late, is_late = (any(one.suite == "freshness" and one.problems for one in some) for some in (checked, live))
    if was_late != is_late:  # the last health check is out of date
        live = [one for one in live if not one.data_docs.startswith("live")]
    of_live = {one.data_docs for one in live}
    return [
        (page, "live release" if name in of_live else "refused build", base64.b64encode(content).decode())
        for page, (name, content) in data_docs_pages.select(state, [*live, *refused]).items()
    ]


def _when(at: int, zone: tzinfo) -> str:
    moment = times.to_datetime(at).astimezone(zone)
    name = moment.tzname() or ""
    return f"{moment:%Y-%m-%d %H:%M} {name if name.isalpha() else f'UTC{name}'}"


def _export(failing: list[tuple[str, CheckResult]]) -> str:
    """Return the failing keys as a CSV file in Base64, or '' if there are none."""
    rows = [
        (where, result.suite, result.description, key, one.source, one.column)
        for where, result in failing
        for one in _failing_rows(result)
        for key in one.keys
    ]
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
        [_as_text(cell) for cell in row] for row in [("where", "suite", "check", "key", "source", "column"), *rows]
    )
    return base64.b64encode(file.getvalue().encode("utf-8-sig", "replace")).decode() if rows else ""


def _as_text(cell: str) -> str:
    """Quote a cell that starts like a formula, which a spreadsheet would run."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) or cell.startswith(("\t", "\r")) else cell
