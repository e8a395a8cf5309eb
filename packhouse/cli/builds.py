"""Commands that run builds, directly or on Airflow."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from packhouse.cli.options import at_option, json_option, parse_time, print_json, workspace_option
from packhouse.core.stages import STAGES

if TYPE_CHECKING:
    from packhouse.config import Workspace
    from packhouse.pipeline.runner.build import BuildResult


@click.command()
@workspace_option
@at_option
@click.option("--allow-loss", multiple=True, metavar="SOURCE", help="This source's missing rows were deleted.")
@click.option(
    "--new-history",
    is_flag=True,
    help="Start again if history is lost for good. The release in `store` is replaced, with no `max_loss` check.",
)
@json_option
def build(root: Path, at: str | None, allow_loss: tuple[str, ...], new_history: bool, as_json: bool) -> None:
    """Build a release from the sources, and publish it if the checks pass."""
    from packhouse.config import Workspace
    from packhouse.pipeline.report import recording_failure
    from packhouse.pipeline.runner import build as stages

    with recording_failure(root):
        workspace = Workspace.open(root)
        clock = parse_time(at, workspace.config.zone)
    outcome = stages.build(workspace, at=clock, allow_loss=allow_loss, new_history=new_history)
    if as_json:
        print_json(outcome)
    else:
        print_build_result(outcome)
        click.echo(f"Report: {outcome.report}")
        if outcome.published:
            click.echo(_next(workspace, root, outcome))


def _next(workspace: "Workspace", root: Path, outcome: "BuildResult") -> str:
    access, where = workspace.config.access, [] if root == Path() else ["-w", str(root)]
    ruled = ((name, entity.access or access.default) for name, entity in workspace.config.entities.items())
    name, rule = next((pair for pair in ruled if not pair[1].like), ("", access.default))
    fixed = [label for label in rule.any if "{" not in label] or rule.any
    labels = [*access.always, *rule.all, *fixed[:1]]
    claims = [part for label in labels for part in ("--claim", label.replace(":", "=", 1))]
    reading = ["pack", f"{name}:KEY"] if name and outcome.counts["entities"] else ["ask", "TEXT"]
    return (
        f"Next: `packhouse {shlex.join([*reading, *claims, *where])}`, or `packhouse {shlex.join(['serve', *where])}`."
    )


def print_build_result(outcome: "BuildResult") -> None:
    """Print a build's warnings and pending changes, and what it published."""
    click.echo("\n".join(outcome.describe()))


@click.command()
@workspace_option
@click.option("--port", type=click.IntRange(1, 65535), default=8080, show_default=True)
@click.option("--dag-file", is_flag=True, help="Only print the file that adds the DAGs to your own Airflow.")
def airflow(root: Path, port: int, dag_file: bool) -> None:
    """Run the workspace's DAGs on a local Airflow, which only this machine can reach."""
    from packhouse.airflow import local_server
    from packhouse.config import Workspace

    workspace = Workspace.open(root)
    if dag_file:
        click.echo(local_server.dag_file(workspace), nl=False)
    else:
        local_server.serve(workspace, port)


@click.command(hidden=True)
@click.argument("name", type=click.Choice([*STAGES, "embed", "health", "fold", "prune"]))
@workspace_option
@at_option
@click.option("--allow-loss", multiple=True)
@click.option("--scheduled", is_flag=True)
@click.option("--result", type=click.Path(path_type=Path), required=True)
def task(name: str, root: Path, at: str | None, allow_loss: tuple[str, ...], scheduled: bool, result: Path) -> None:
    """Run one stage on behalf of an Airflow task."""
    import msgspec

    from packhouse.airflow.tasks import run_task

    result.write_bytes(msgspec.json.encode(run_task(root, name, scheduled=scheduled, at=at, allow_loss=allow_loss)))
