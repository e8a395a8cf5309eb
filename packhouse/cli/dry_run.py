"""Commands that try a change before it goes live."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from packhouse.cli.options import claims_option, json_option, print_json, print_lines, workspace_option

if TYPE_CHECKING:
    from packhouse.pipeline.dry_run.plan_change import PlannedChange
    from packhouse.pipeline.dry_run.visibility import AccessChange

_REFUSED, _NEEDS_REVIEW = 1, 3


@click.command()
@workspace_option
@json_option
def validate(root: Path, as_json: bool) -> None:
    """Check packhouse.yml, its SQL and rules, and your suites. It needs no secret and no data."""
    from packhouse.pipeline.dry_run import validate as validation

    result = validation.validate(root)
    if as_json:
        print_json(result)
        return
    counts = ", ".join(f"{name} {count}" for name, count in result.counts.items())
    click.echo(f"packhouse.yml is valid{': ' if counts else ''}{counts}.")
    click.echo("Column names and types were not checked, since that needs the data: `packhouse plan` checks them.")
    if result.unset_variables:
        click.echo(f"A build also needs these environment variables: {', '.join(result.unset_variables)}.")


@click.command()
@workspace_option
@click.option(
    "--against",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Compare with what this other packhouse.yml builds from the same data, and not with the live release.",
)
@claims_option
@click.option("--pack", "entities", multiple=True, metavar="ID", help="Compare this entity's pack, and not a sample.")
@click.option("--allow-loss", multiple=True, metavar="SOURCE", help="As for `build`.")
@json_option
def plan(
    root: Path,
    against: Path | None,
    claims: dict[str, Any],
    entities: tuple[str, ...],
    allow_loss: tuple[str, ...],
    as_json: bool,
) -> None:
    """Build without publishing, and show what would change.

    Exits with 1 if the build would be refused, and with 3 if a caller gains access, a rule changes or a decision flips.
    """
    from packhouse.config import Workspace
    from packhouse.pipeline.dry_run.plan_change import plan_change

    workspace = Workspace.open(root)
    claims = claims or workspace.config.gates.claims
    change = plan_change(workspace, claims, against=against, entities=entities, allow_loss=allow_loss)
    print_json(change) if as_json else print_lines(_describe(change))
    raise SystemExit(_REFUSED if change.refused else _NEEDS_REVIEW if change.needs_review else 0)


def _describe(change: "PlannedChange") -> list[str]:
    if change.refused:
        return ["A build would be refused:", *(f"- {reason}" for reason in change.refused)]
    sections = {
        "Schema": change.schema,
        "Becomes visible": [*(_access(one) for one in change.gained_access), *change.access_settings],
        "No longer visible": [_access(one) for one in change.lost_access],
        "Rules": change.rules,
        "Decisions that flip, asked with no inputs": [flip.describe() for flip in change.flips],
    }
    lines = [f"Compared with {change.compared_with}." if change.compared_with else "No release is live: all is new."]
    lines += [f"Warning: {warning}" for warning in change.warnings]
    if change.waiting:
        lines.append(f"Not compared, since it would wait for `packhouse approve`: {', '.join(change.waiting)}")
    for heading, items in sections.items():
        lines += [f"{heading}:{'' if items else ' none'}", *(f"  {item}" for item in items)]
    if change.not_asked:
        lines.append(f"Not asked, since an OPA server decides them: {', '.join(change.not_asked)}")
    if change.packs_compared:
        lines.append(f"Packs: {change.packs_changed} of the {change.packs_compared} that were compared differ.")
    else:
        lines.append("Packs: none compared, since this caller can see no entity. Pass a caller with --claim.")
    for pack in change.packs:
        lines += [f"  {pack.entity}", *(f"    {line}" for line in pack.diff())]
    verdict = "Review the changes to access or rules." if change.needs_review else "No review needed."
    return [*lines, f"Nothing was published. {verdict}"]


def _access(change: "AccessChange") -> str:
    return f"{change.what}{f' ({change.count:,})' if change.count > 1 else ''} to {change.callers}"
