"""Commands that approve pending changes and manage canaries."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import asdict

from packhouse.cli import builds, options
from packhouse.cli.options import at_option, claims_option, json_option, print_json, print_rows, workspace_option
from packhouse.errors import ConfigError

if TYPE_CHECKING:
    from packhouse.pipeline.approval.review import Review

_MAX_SHOWN = 200


def _percentage(context: click.Context, option: click.Parameter, given: str | None) -> float | None:
    try:
        percent = None if given is None else float(given.removesuffix("%"))
    except ValueError:
        percent = 0
    if percent is not None and not 0 < percent < 100:
        raise click.BadParameter("give a percentage above 0 and below 100, such as 1.")
    return percent


@click.command()
@click.argument("names", nargs=-1, metavar="[SOURCE|COLLECTION|policy:NAME|column:SOURCE.NAME]...")
@workspace_option
@at_option
@claims_option
@click.option("--canary", "percent", callback=_percentage, metavar="PERCENT", help="Serve it to this share of callers.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@click.option("--dry-run", is_flag=True, help="Only show the pending changes.")
@json_option
def approve(
    names: tuple[str, ...],
    root: Path,
    at: str | None,
    claims: dict[str, Any],
    percent: float | None,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Show the pending changes and the decision outcomes that they would change, and then publish them."""
    from packhouse.config import Workspace
    from packhouse.pipeline.approval import approve
    from packhouse.pipeline.approval.review import review as show
    from packhouse.pipeline.runner.build import require_later_clock
    from packhouse.release.manifest import read_pointer

    workspace, outcome = Workspace.open(root), None
    clock = options.parse_time(at, workspace.config.zone)
    if clock is not None:
        require_later_clock(clock, read_pointer(workspace.state))
    review = show(workspace, names, claims or workspace.config.gates.claims, canary=bool(percent))
    options.print_lines(_shown(review) or ["Nothing waits for approval."], err=as_json)
    if review.proposals and not dry_run:
        question = f"Serve this to {percent:g}% of callers?" if percent else "Approve and publish this?"
        if not yes:
            click.confirm(question, abort=True, err=True)
        outcome = approve.approve(workspace, review.proposals, percent, clock)
    if as_json:
        print_json({**asdict(review), "outcome": outcome})
    elif outcome:
        builds.print_build_result(outcome)
        if percent:
            click.echo("Next: `packhouse canary` compares the groups, and `canary promote` or `withdraw` ends it.")


def _shown(review: "Review") -> list[str]:
    lines = []
    for proposal in review.proposals:
        share = f" (served to {proposal.waiting.canary:g}% of callers)" if proposal.waiting.canary else ""
        lines.append(f"{proposal.origin.removeprefix('doc:')}: {proposal.waiting.summary}{share}")
        for one in proposal.differences[:_MAX_SHOWN]:
            lines += [f"  {one.kind} {one.id} {one.change}", *(f"    {line}" for line in one.lines)]
        if rest := len(proposal.differences[_MAX_SHOWN:]):
            lines.append(f"  and {rest:,} more, which --json lists")
    if review.flips is not None:
        lines.append("Decisions that would flip, asked now with no inputs:" + ("" if review.flips else " none"))
    lines += [f"  {flip.describe()}" for flip in review.flips or ()]
    if review.not_asked:
        lines.append(f"Not asked, since an OPA server decides them: {', '.join(review.not_asked)}")
    return lines


@click.command()
@click.argument("action", type=click.Choice(["show", "promote", "withdraw"]), default="show")
@workspace_option
@json_option
def canary(action: str, root: Path, as_json: bool) -> None:
    """Compare the canary's callers with the rest, or promote or withdraw its changes."""
    if action == "show":
        _compare(root, as_json)
        return
    from packhouse.config import Workspace
    from packhouse.pipeline.approval import approve

    if action == "promote":
        outcome = approve.promote_canary(Workspace.open(root))
        print_json(outcome) if as_json else builds.print_build_result(outcome)
    else:
        release = approve.withdraw_canary(Workspace.open(root)).release
        said = f"Withdrawn: {release} is live for every caller, and the change waits for `packhouse approve`."
        print_json({"release": release}) if as_json else click.echo(said)


def _compare(root: Path, as_json: bool) -> None:
    from packhouse.core.state_paths import StatePaths
    from packhouse.pipeline.report import journal_rates
    from packhouse.reader.journal.journal import Journal
    from packhouse.release import manifest as stored

    state = StatePaths.of(root)
    manifest = stored.read_manifest(state, stored.require_pointer(state).release)
    if not (served := manifest.canary):
        raise ConfigError(f"Release {manifest.id} has no canary. `packhouse approve --canary 1` starts one.")
    measures, changes = (
        journal_rates.compare_canary(Journal(state), manifest),
        [n.removeprefix("doc:") for n in served.changes],
    )
    if as_json:
        print_json({"percent": served.percent, "changes": changes, "measures": measures})
        return
    click.echo(f"{served.percent:g}% of callers get the change to {', '.join(changes)}.")
    rows = [
        {
            "measure": m.name,
            "canary": journal_rates.format_rate(m.canary),
            "the rest": journal_rates.format_rate(m.control),
            "differs": m.differs,
        }
        for m in measures
    ]
    print_rows(rows, False, "")
