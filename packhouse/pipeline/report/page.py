"""Gathering what the page says, and filling its template."""

import base64
import csv
import io
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined, Template

from packhouse.config import Workspace
from packhouse.core import times
from packhouse.core.files import load_cached
from packhouse.errors import PackhouseError
from packhouse.pipeline.check import freshness, results
from packhouse.pipeline.check.freshness import SlaStatus
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.check.results import CheckResult, ReleaseChecks
from packhouse.pipeline.report import chart_layout, journal_rates, release_profile, run_log
from packhouse.pipeline.report.run_log import RunLog
from packhouse.reader.journal.journal import Journal
from packhouse.reader.live import review_queue
from packhouse.release import manifest as stored
from packhouse.release.manifest import Manifest, Pointer
from packhouse.serving.agent_state import feedback

_NO_JOURNAL = dict.fromkeys(["queued", "doubted", "rates", "measures"], ())


class Sla(NamedTuple):
    sources: list[str]
    reading: SlaStatus
    past: list[tuple[float, float]]


def render(workspace: Workspace, log: RunLog) -> str:
    state, now = workspace.state, times.now()
    pointer = stored.read_pointer(state)
    manifest, held, damage = _read_release(workspace, pointer)
    folder = state.releases / (pointer.release if pointer else "none")
    findings = (
        load_cached(folder / results.FILE, ReleaseChecks) or ReleaseChecks()
    )  # without them, the page says that no check ran
    checkup = log.checkup if pointer and log.checkup and log.checkup.release == pointer.release else None
    last = log.builds[-1] if log.builds else None
    stopped = last if last and last.status in ("refused", "failed") else None
    live = [result for result in (checkup or findings).results if result.suite != "freshness"]
    live = [results.release_files(damage)] if damage else live
    failing = _failing(stopped.results if stopped else [], live)
    hot = next((one.seconds for one in checkup.readings if one.sla == "hot"), None) if checkup else None
    readings = freshness.sla_statuses(workspace.config, pointer, now, hot) if pointer else []
    said = {problem for result in live for problem in result.problems} | {one.problem for one in readings}
    changes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for one in held.changes:
        changes[one.kind, one.subject][one.change] += one.rows
    return _template(workspace).render(
        _from_journal(Journal(state), manifest) if manifest else _NO_JOURNAL,
        name=workspace.config.name,
        now=now,
        pointer=pointer,
        manifest=manifest,
        profile=held,
        findings=findings,
        builds=log.builds,
        last=last,
        stopped=stopped,
        checkup=checkup,
        live=live,
        notes=[warning for warning in last.warnings if warning not in said] if last else [],
        failing=failing,
        export=_export(failing),
        readings=readings,
        slas=_slas(readings, log),
        changes=changes,
        picture=chart_layout.lay_out_graph(held),
        data_docs=[page for page in ("data", "packs", "live") if run_log.data_docs(state, page).exists()],
    )


def _template(workspace: Workspace) -> Template:
    (compiled := workspace.state.cache / "report").mkdir(parents=True, exist_ok=True)
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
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
        "when": lambda at: _when(times.to_datetime(at).astimezone(workspace.config.zone)),
        "source": lambda origin: origin.removeprefix("doc:"),
    }
    return templates.get_template("page.html", globals={"line": chart_layout.line_points, "enumerate": enumerate})


def _from_journal(journal: Journal, manifest: Manifest) -> dict[str, object]:
    redactor = Redactor(manifest.plan)
    return {
        "queued": [(event, redactor.key(event.entity)) for event in review_queue.queued_events(journal)],
        "doubted": [(answer, answer.intent) for answer in feedback.flagged_answers(journal)],
        "rates": journal_rates.citation_rates(journal),
        "measures": journal_rates.compare_canary(journal, manifest) if manifest.canary else [],
    }


def _failing(refused: list[CheckResult], live: list[CheckResult]) -> list[tuple[str, CheckResult]]:
    """Where each failed, with those that stop first. A warning that both share is given once."""
    known = [(one.description, one.keys) for one in live if one.problems]
    found = [("refused build", one) for one in refused if one.stops or (one.description, one.keys) not in known]
    found += [("live release", one) for one in live]
    return sorted(((where, one) for where, one in found if one.problems), key=lambda entry: not entry[1].stops)


def _when(moment: datetime) -> str:
    zone = moment.tzname() or ""
    return f"{moment:%Y-%m-%d %H:%M} {zone if zone.isalpha() else f'UTC{zone}'}"


def _read_release(
    workspace: Workspace, pointer: Pointer | None
) -> tuple[Manifest | None, release_profile.Profile, str]:
    """The live release's manifest and profile, or else the reason why they cannot be read."""
    if pointer is None:
        return None, release_profile.Profile(), ""
    folder = workspace.state.releases / pointer.release
    try:
        manifest = stored.read_manifest(workspace.state, pointer.release)
        stored.verify_files(folder, manifest, content=False)
        return manifest, release_profile.read(folder), ""
    except PackhouseError as error:
        return None, release_profile.Profile(), str(error)


def _slas(readings: list[SlaStatus], log: RunLog) -> list[Sla]:
    found: dict[str, Sla] = {}
    for reading in readings:
        name = run_log.series_name(reading)
        if name not in found:
            past: list[tuple[float, float]] = [(one.at, one.shares[name]) for one in log.points if name in one.shares]
            found[name] = Sla([], reading, past)
        found[name].sources.append(reading.source.removeprefix("doc:"))
    return sorted(found.values(), key=lambda one: ("hot", "warm", "max_age", "cold").index(one.reading.sla))


def _export(failing: list[tuple[str, CheckResult]]) -> str:
    """The failing keys as a CSV file in Base64, or '' with none."""
    rows = [(where, result.suite, result.description, key) for where, result in failing for key in result.keys]
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
        [_as_text(cell) for cell in row] for row in [("where", "suite", "check", "key"), *rows]
    )
    return base64.b64encode(file.getvalue().encode("utf-8-sig", "replace")).decode() if rows else ""


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) or cell.startswith(("\t", "\r")) else cell
