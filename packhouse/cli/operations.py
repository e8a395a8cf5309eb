"""Commands that inspect, undo and erase published data."""

from pathlib import Path

import click

from packhouse.cli.options import at_option, json_option, parse_time, print_json, print_rows, workspace_option
from packhouse.core.state_paths import StatePaths
from packhouse.errors import ConfigError

_LISTED_IDS = 20


@click.command()
@workspace_option
@json_option
def releases(root: Path, as_json: bool) -> None:
    """List the releases that are kept, newest first."""
    from packhouse.core import times
    from packhouse.pipeline import publish
    from packhouse.release import manifest as stored

    state, rows = StatePaths.of(root), []
    if pointer := stored.read_pointer(state):
        for manifest in publish.published_releases(state, pointer):
            row = {"id": manifest.id, "live": manifest.id == pointer.release, "at": times.rfc3339(manifest.data_at)}
            rows.append(row | {name: manifest.counts[name] for name in ("entities", "edges", "events", "passages")})
    print_rows(rows, as_json, "Nothing is published yet. Run `packhouse build`.")


@click.command()
@workspace_option
@json_option
def check(root: Path, as_json: bool) -> None:
    """Check the live release and the freshness SLAs. The exit status is 1 if a check fails or an SLA is breached."""
    from packhouse.config import Workspace
    from packhouse.pipeline.check import refusal_reasons, warnings_of
    from packhouse.pipeline.check.health import check_live_release
    from packhouse.pipeline.check.results import count_passed

    checkup = check_live_release(Workspace.open(root))
    failures = refusal_reasons(checkup.results)
    if as_json:
        found = {"checks": checkup.results, "slas": checkup.readings}
        print_json({"release": checkup.release, "ok": not failures, **found})
    else:
        for label, problems in (("Failed", failures), ("Warning", warnings_of(checkup.results))):
            for problem in problems:
                click.echo(f"{label}: {problem}")
        click.echo(f"Release {checkup.release}: {count_passed(checkup.results)}.")
    click.get_current_context().exit(1 if failures else 0)


@click.command()
@workspace_option
@json_option
def report(root: Path, as_json: bool) -> None:
    """Write the HTML report, and print its path last."""
    from packhouse.config import Workspace
    from packhouse.pipeline.report import write
    from packhouse.release.manifest import read_pointer

    workspace = Workspace.open(root)
    read_pointer(workspace.state)  # a damaged pointer is an error here, as in every other command
    page = write(root, config=workspace.config)
    print_json({"report": str(page)}) if as_json else click.echo(page)


@click.command()
@click.argument("release", required=False)
@workspace_option
@json_option
def rollback(release: str | None, root: Path, as_json: bool) -> None:
    """Serve an earlier release, by default the previous one, until an input changes.

    Access rules and retractions stay as they are today. `rollback latest` ends a rollback.
    """
    from packhouse.pipeline.operations import undo
    from packhouse.pipeline.report import release_profile

    target, pointer = undo.rollback(root, release)
    kept = release_profile.read(StatePaths.of(root).releases / pointer.release).kept
    if as_json:
        rows = {"kept": {"counts": kept.counts, "ids": kept.ids}} if kept.counts else {}
        print_json({"release": pointer.release, "data_of": target, **rows})
        return
    if target == pointer.release:
        click.echo(f"Release {target} is live.")
    else:
        click.echo(
            f"The data of {target} is live as {pointer.release}, compiled again under today's access and retractions."
        )
    if kept.counts:
        more = [f"and {len(kept.ids) - _LISTED_IDS:,} more in the report"] if kept.ids[_LISTED_IDS:] else []
        click.echo("\n  ".join([kept.describe(), *kept.ids[:_LISTED_IDS], *more]))
        for warning in kept.warnings:
            click.echo(f"Warning: {warning.problems[0]}")


@click.command()
@click.argument("old", required=False)
@click.argument("new", required=False)
@workspace_option
@json_option
def diff(old: str | None, new: str | None, root: Path, as_json: bool) -> None:
    """List the differences between two releases: by default, the live one and the previous one."""
    from packhouse.pipeline.operations import release_diff

    print_rows(release_diff.diff(StatePaths.of(root), old, new), as_json, "Their data is the same.")


@click.command()
@workspace_option
@json_option
def batches(root: Path, as_json: bool) -> None:
    """List the batches, which are what each source changed in each build. `retract` can undo one."""
    from packhouse.pipeline.operations import undo

    print_rows(undo.batches(StatePaths.of(root)), as_json, "The workspace has no sources.")


@click.command()
@click.argument("name", metavar="BATCH_OR_EVENT")
@workspace_option
@at_option
@json_option
def retract(name: str, root: Path, at: str | None, as_json: bool) -> None:
    """Undo what one batch or live event changed. This adds a new version, and keeps later changes."""
    from packhouse.config import Workspace
    from packhouse.pipeline.operations import undo

    workspace = Workspace.open(root)
    release = undo.retract(workspace, name, parse_time(at, workspace.config.zone)).release
    said = f"Retracted {name}. {release} is live."
    print_json({"retracted": name, "release": release}) if as_json else click.echo(said)


@click.command()
@click.argument("identifier", metavar="ID")
@workspace_option
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
def erase(identifier: str, root: Path, yes: bool, as_json: bool) -> None:
    """Remove an entity or a document from every answer and from all stored history, for good."""
    from packhouse.config import Workspace
    from packhouse.pipeline.erasure import erase
    from packhouse.pipeline.erasure.result import describe

    workspace = Workspace.open(root)
    if not yes:
        question = f"Erase {identifier} and all that is made from its row for good, and delete every earlier release?"
        click.confirm(question, abort=True, err=True)
    erased = erase.erase(workspace, identifier)
    print_json(erased) if as_json else click.echo(describe(erased))


@click.command()
@click.argument("verdict", type=click.Choice(["list", "accept", "reject"]), default="list")
@click.argument("event_ids", nargs=-1, metavar="[EVENT]...")
@workspace_option
@json_option
def review(verdict: str, event_ids: tuple[str, ...], root: Path, as_json: bool) -> None:
    """List the live events that are queued for review, or accept or reject some of them."""
    from packhouse.reader import Reader
    from packhouse.serving import api

    reader = Reader(root)
    if verdict == "list":
        print_rows(api.list_queued_events(reader.release()), as_json, "No event is waiting.")
        if flagged := api.list_flagged_answers(reader.release()):
            click.echo(f"Poor answers that wait for review: {len(flagged)}. `packhouse feedback` lists them.", err=True)
    elif not event_ids:
        raise ConfigError(f"Name the events to {verdict}. `packhouse review` lists them.")
    else:
        print_rows(api.review_events(reader, event_ids, accept=verdict == "accept"), as_json, "")


@click.command()
@workspace_option
@click.option("--history", "every_night", is_flag=True, help="Show every past run, not only the latest.")
@json_option
def causes(root: Path, every_night: bool, as_json: bool) -> None:
    """List how often one step has followed another. These are observed rates, not proof of cause."""
    from packhouse.pipeline.model import weight_history
    from packhouse.release import manifest as stored

    state = StatePaths.of(root)
    rows = weight_history.weights_report(state.history / stored.require_pointer(state).history, every_night=every_night)
    print_rows(rows, as_json, "No weights. Add `causes` to packhouse.yml, and build.")
