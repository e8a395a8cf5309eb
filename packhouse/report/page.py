"""Gathering what the page says, and filling its template."""

import base64
import csv
import io
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined

from packhouse import times
from packhouse.agent import feedback
from packhouse.check import freshness, results
from packhouse.check.discretion import Discretion
from packhouse.check.freshness import Reading
from packhouse.check.results import Findings, Result
from packhouse.errors import PackhouseError
from packhouse.files import recall
from packhouse.live import queue
from packhouse.live.journal import Journal
from packhouse.release import manifest as stored
from packhouse.release.manifest import Manifest, Pointer
from packhouse.report import citations, drawing, groups, profile, runs
from packhouse.report.runs import Log
from packhouse.workspace import Workspace


class Sla(NamedTuple):
    sources: list[str]
    reading: Reading
    past: list[tuple[float, float]]


def render(workspace: Workspace, log: Log) -> str:
    state, config, now = workspace.state, workspace.config, times.now()
    pointer = stored.current(state)
    manifest = _manifest(workspace, pointer)
    folder = state.releases / (pointer.release if pointer else "none")
    findings, held = recall(folder / results.FILE, Findings) or Findings(), profile.read(folder)
    checkup = log.checkup if pointer and log.checkup and log.checkup.release == pointer.release else None
    last = log.builds[-1] if log.builds else None
    stopped = last if last and last.status in ("refused", "failed") else None
    live = [result for result in (checkup or findings).results if result.suite != "freshness"]
    hot = next((one.seconds for one in checkup.readings if one.sla == "hot"), None) if checkup else None
    readings = freshness.readings(config, pointer, now, hot) if pointer else []
    failing = [("refused build", result) for result in (stopped.results if stopped else []) if result.problems]
    known = [(result.description, result.keys) for result in live if result.problems]
    failing = [(where, one) for where, one in failing if one.stops or (one.description, one.keys) not in known]
    failing += [("live release", result) for result in live if result.problems]
    failing.sort(key=lambda entry: not entry[1].stops)
    said = {problem for result in live for problem in result.problems} | {one.problem for one in readings}
    changes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for kind, subject, change, count in held.changes:
        changes[kind, subject][change] += count
    queued, doubted, rates, measures = [], [], [], []
    if manifest:
        journal, discretion = Journal(state), Discretion(manifest.plan)
        queued = [(one, discretion.key(one.entity)) for one in queue.waiting(journal)]
        doubted, rates = feedback.waiting(journal), citations.rates(journal)
        measures = groups.compare(journal, manifest) if manifest.canary else []

    (state.cache / "report").mkdir(parents=True, exist_ok=True)
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        bytecode_cache=FileSystemBytecodeCache(str(state.cache / "report")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "count": "{:,}".format,
        "share": groups.said,
        "about": freshness.about,
        "when": lambda at: _when(times.moment(at).astimezone(config.zone)),
        "source": lambda origin: origin.removeprefix("doc:"),
    }
    return templates.get_template("page.html").render(
        name=config.name,
        now=now,
        pointer=pointer,
        manifest=manifest,
        profile=held,
        findings=findings,
        samples=findings.packs or (checkup.packs if checkup else []),
        builds=log.builds,
        last=last,
        stopped=stopped,
        checkup=checkup,
        live=live,
        notes=[warning for warning in last.warnings if warning not in said] if last else [],
        failing=failing,
        export=_export(failing),
        slas=_slas(readings, log),
        late=[one for one in readings if one.breached],
        changes=changes,
        queued=queued,
        doubted=doubted,
        rates=rates,
        measures=measures,
        budget=manifest.plan.budget if manifest else {},
        picture=drawing.graph(held),
        line=drawing.line,
        indexed=lambda values: list(enumerate(values)),
        data_docs=[page for page in ("data", "packs", "live") if runs.data_docs(state, page).exists()],
    )


def _when(moment: datetime) -> str:
    zone = moment.tzname() or ""
    return f"{moment:%Y-%m-%d %H:%M} {zone if zone.isalpha() else f'UTC{zone}'}"


def _manifest(workspace: Workspace, pointer: Pointer | None) -> Manifest | None:
    try:
        return stored.manifest_of(workspace.state, pointer.release) if pointer else None
    except PackhouseError:  # the page says that the release is damaged
        return None


def _slas(readings: list[Reading], log: Log) -> list[Sla]:
    found: dict[str, Sla] = {}
    for reading in readings:
        name = runs.series(reading)
        if name not in found:
            past: list[tuple[float, float]] = [(one.at, one.shares[name]) for one in log.points if name in one.shares]
            found[name] = Sla([], reading, past)
        found[name].sources.append(reading.source.removeprefix("doc:"))
    return sorted(found.values(), key=lambda one: ("hot", "warm", "max_age", "cold").index(one.reading.sla))


def _export(failing: list[tuple[str, Result]]) -> str:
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
