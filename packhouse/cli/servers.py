"""Commands that run the reader and what it depends on."""

import os
import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from packhouse.cli.builds import print_build_result
from packhouse.cli.options import claims_option, workspace_option
from packhouse.errors import ConfigError, PackhouseError

if TYPE_CHECKING:
    from packhouse_online.explorer import ExampleCallers

port_option = click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))


@click.command()
@workspace_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@port_option
@click.option(
    "--workers", default=1, show_default=True, type=click.IntRange(1), help="Worker processes. Use one for each core."
)
@click.option("--mirror", "mirroring", is_flag=True, help="Take releases from `store`, on a host that does not build.")
@click.option("--log-requests", is_flag=True, help="Print a line of JSON for each request.")
def serve(root: Path, host: str, port: int, workers: int, mirroring: bool, log_requests: bool) -> None:
    """Run the HTTP reader. It picks up each new release by itself."""
    from packhouse.core.state_paths import StatePaths
    from packhouse.integrations.object_storage.mirror import Mirror
    from packhouse_online.monitoring import REQUEST_LOG
    from packhouse_online.server import in_background_process

    if log_requests:
        os.environ[REQUEST_LOG] = "1"
    if not mirroring and not StatePaths.of(root).mirrored.exists():
        return _serve(root, host, port, workers)
    Mirror(root)  # so that a wrong setting is said here
    with in_background_process(partial(_mirror, root.resolve())):
        return _serve(root, host, port, workers)


def _mirror(root: Path) -> None:
    from packhouse.integrations.object_storage.mirror import Mirror

    Mirror(root).run()


@click.command()
@workspace_option
def mirror(root: Path) -> None:
    """Keep downloading new releases from `store`, as a sidecar for a reader on this host."""
    _mirror(root)


@click.command()
@workspace_option
@click.option("--move", is_flag=True, help="Copy journal.sqlite to `journal.url`, and delete the file.")
@click.option(
    "--start-anew",
    is_flag=True,
    help="Start an empty journal, if no backup has all of the lost one. Its sessions and the live events since the "
    "last build are gone, and a source that still holds an erased id brings it back: erase those again.",
)
def journal(root: Path, move: bool, start_anew: bool) -> None:
    """Check the journal, move it to PostgreSQL, or replace a lost one with an empty one."""
    from packhouse.config.loader import FILE, parse
    from packhouse.core.state_paths import StatePaths
    from packhouse.pipeline import publish
    from packhouse.reader.journal import setup
    from packhouse.reader.journal.journal import Journal

    parse(root / FILE)
    state = StatePaths.of(root)
    state.create()
    if move or start_anew:
        with publish.publishing_lock(state):
            if move:
                click.echo(f"Moved {setup.move_to_postgresql(state)} rows. Restart the readers of this workspace.")
            else:
                setup.start_anew(state)
                click.echo("The journal was started anew. Restart the readers of this workspace.")
    found = Journal(state)
    where = setup.configured_database(state)[0].name
    click.echo(f"The journal {where} is at entry {found.position()}, with {len(found.erasures())} erasures.")


def _serve(root: Path, host: str, port: int, workers: int, example_callers: "ExampleCallers | None" = None) -> None:
    from packhouse.serving.bearer_tokens import configured_auth
    from packhouse_online import create_app, server

    configured_auth(root)  # so that a wrong setting is said once here, and not by workers that keep restarting
    _require_free(host, port)
    click.echo(f"Serving on http://{host}:{port}", err=True)
    server.run(partial(create_app, root.resolve(), example_callers), host, port, workers)


def _require_free(host: str, port: int) -> None:
    """Fail if the port is in use. granian would share it with another granian, and each would get half the requests."""
    import socket

    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise PackhouseError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from None


@click.command()
@workspace_option
@claims_option
@click.option("--hours", default=12.0, show_default=True, help="How long the token is valid.")
def token(root: Path, claims: dict[str, Any], hours: float) -> None:
    """Print a development token, signed with the workspace's own key."""
    from packhouse.core.state_paths import StatePaths
    from packhouse.serving import bearer_tokens

    if bearer_tokens.configured_auth(root):
        raise ConfigError("This workspace sets `auth`, so its reader accepts only tokens from that issuer.")
    click.echo(bearer_tokens.sign_development_token(StatePaths.of(root), claims, hours * 3600))


@click.command()
@click.option(
    "-w",
    "--workspace",
    "root",
    type=click.Path(path_type=Path),
    default="packhouse-demo",
    show_default=True,
    metavar="DIR",
    help="Where to put the example.",
)
@port_option
@click.option("--serve/--no-serve", "serving", default=True, help="Whether to serve it once it is built.")
def demo(root: Path, port: int, serving: bool) -> None:
    """Build the bundled example shop, print a pack and a link to the explorer, and serve."""
    from packhouse.cli import example
    from packhouse.config import Workspace
    from packhouse.pipeline import example_history
    from packhouse.pipeline.runner.build import build
    from packhouse.reader import Caller, Reader
    from packhouse.reader.trace_tokens import PackRequest
    from packhouse.release.manifest import read_pointer
    from packhouse.serving import api, bearer_tokens

    if serving:
        _require_free("127.0.0.1", port)
    example.unpack(root)
    workspace = Workspace.open(root)
    if read_pointer(workspace.state) is None:
        click.echo("Building the shop as it was a week ago, and then as it is today.", err=True)
        example_history.record_last_week(workspace)
    print_build_result(build(workspace))
    click.echo(f"\nThe workspace is {workspace.root}. This is the pack of {example.ANCHOR} for a support agent:\n")
    click.echo(api.get_pack(Reader(root).release(), Caller(example.CLAIMS), PackRequest("pack", example.ANCHOR)).text())
    header = f"Authorization: Bearer {bearer_tokens.sign_development_token(workspace.state, example.CLAIMS, 12 * 3600)}"
    url = f"http://127.0.0.1:{port}/v1/packs/{example.ANCHOR.replace(':', '/')}?format=text"
    click.echo(shlex.join(["curl", "-H", header, url]) + "\n")
    if serving:
        click.echo(f"Explore it as any of {', '.join(example.CALLERS)}: http://127.0.0.1:{port}/explorer\n")
        _serve(root, "127.0.0.1", port, 1, example.CALLERS)
