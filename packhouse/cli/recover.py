"""The command that repairs a workspace's stored state."""

from pathlib import Path

import click

from packhouse.cli.options import workspace_option
from packhouse.core.state_paths import StatePaths


@click.command()
@workspace_option
@click.option(
    "--from-release",
    is_flag=True,
    help="Where no copy of the pointer is left, make one from the newest release. That can end a rollback and a "
    "canary, and the next build takes the policies in packhouse.yml as approved.",
)
@click.option("--clock", is_flag=True, help="Move future-dated builds back to when they really ran.")
def recover(root: Path, from_release: bool, clock: bool) -> None:
    """Restore a missing or damaged .packhouse/current.json, or repair a clock in the future."""
    from packhouse.config.loader import FILE, parse
    from packhouse.pipeline.publish.restore_pointer import restore_pointer

    parse(root / FILE)
    if pointer := restore_pointer(StatePaths.of(root), from_release=from_release):
        click.echo(f"The pointer is restored. Release {pointer.release} is live.")
    elif not clock:
        click.echo("The pointer is sound, so it was left as it is.")
    if clock:
        from packhouse.config import Workspace
        from packhouse.core import times
        from packhouse.pipeline.operations.clock_repair import repair_clock

        if pointer := repair_clock(Workspace.open(root)):
            click.echo(f"The last build is now at {times.rfc3339(pointer.at)}. Release {pointer.release} is live.")
        else:
            click.echo("No build is stamped in the future, so nothing was changed.")
