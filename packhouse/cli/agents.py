"""Commands for those who run agents: traces, feedback and the MCP server."""

import os
import re
from pathlib import Path
from typing import Any

import click

from packhouse.cli.options import claims_option, json_option, print_json, print_rows, workspace_option
from packhouse.errors import ConfigError, PackhouseError, RequestError


@click.command()
@click.argument("identifier", metavar="ID")
@workspace_option
@click.option("--session", "is_session", is_flag=True, help="ID is a session: replay each of its questions.")
@json_option
def trace(identifier: str, root: Path, is_session: bool, as_json: bool) -> None:
    """Replay a trace: print the pack that its caller got, without anything that they may no longer see."""
    from packhouse.reader import Reader
    from packhouse.serving import api

    release, traces = Reader(root).release(), []
    names = api.list_all_session_traces(release, identifier) if is_session else [identifier]
    for name in names:
        try:
            traces.append(api.replay_any_trace(release, name).body())
        except RequestError as error:
            if not is_session:
                raise
            click.echo(f"{name}: {error}", err=True)
    if not traces:
        raise PackhouseError(f"The session {identifier!r} has no trace that can be replayed.")
    if as_json:
        print_json(traces if is_session else traces[0])
        return
    for one in traces:
        narrowed = "" if one.exact else ". Access has narrowed, so this is not the text as it was"
        click.echo(f"# {one.kind} at {one.at}, release {one.release}{narrowed}", err=True)
        click.echo(one.text, nl=False)


@click.command()
@click.argument("action", type=click.Choice(["list", "close"]), default="list")
@click.argument("keys", nargs=-1, metavar="[ID]...")
@workspace_option
@json_option
def feedback(action: str, keys: tuple[str, ...], root: Path, as_json: bool) -> None:
    """List the answers that feedback has flagged for review, or close some of them."""
    from packhouse.reader import Reader
    from packhouse.serving import api

    release = Reader(root).release()
    if action == "close":
        if not keys:
            raise ConfigError("Name the answers to close. `packhouse feedback` lists them.")
        api.close_flagged_answers(release, keys)
    print_rows(api.list_flagged_answers(release), as_json, "No answer is waiting.")


@click.command()
@workspace_option
@json_option
def usage(root: Path, as_json: bool) -> None:
    """Print the share of served fragments that answers cited, by source, slot and intent.

    Also flag sudden changes in pack size.
    """
    from packhouse.config import Workspace
    from packhouse.pipeline.report.usage import compute_usage

    measured = compute_usage(Workspace.open(root))
    if as_json:
        print_json(measured)
        return
    print_rows(measured.rates, False, "No feedback has been given yet.")
    print_rows(measured.jumps, False, "Pack sizes show no jump.")


@click.command()
@workspace_option
@json_option
def learn(root: Path, as_json: bool) -> None:
    """Run the nightly jobs for agents: extract memories (if enabled), tune search weights and
    delete expired records.
    """
    from packhouse.config import Workspace
    from packhouse.pipeline.upkeep.agent_state import run_nightly

    print_rows(run_nightly(Workspace.open(root)), as_json, "No feedback cites a passage yet, so no weight was tried.")


def _public_url(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    if given and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.~-]+)*/?", given, re.ASCII):
        raise click.BadParameter("write an address such as https://agents.example.com/mcp")
    return given and given.rstrip("/")


def _scopes(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in given):  # the characters that RFC 6749 allows
        raise click.BadParameter("give each scope its own --scope, in ASCII with no space or quote")
    return given


@click.command()
@workspace_option
@claims_option
@click.option("--http", "over_http", is_flag=True, help="Serve streamable HTTP at /mcp in place of stdio.")
@click.option("--host", default="127.0.0.1", show_default=True, help="With --http: the address to listen on.")
@click.option("--port", default=8001, show_default=True, type=click.IntRange(1, 65535), help="The port for --http.")
@click.option(
    "--url",
    "public_url",
    metavar="URL",
    callback=_public_url,
    help="With --http: the address that hosts use, if a proxy changes the path or sends no X-Forwarded headers.",
)
@click.option(
    "--scope",
    "scopes",
    multiple=True,
    metavar="SCOPE",
    callback=_scopes,
    help="With --http: a scope that a host should ask the issuer for when it signs in.",
)
def mcp(
    root: Path,
    claims: dict[str, Any],
    over_http: bool,
    host: str,
    port: int,
    public_url: str | None,
    scopes: tuple[str, ...],
) -> None:
    """Serve MCP. On stdio the caller is given by --claim or PACKHOUSE_TOKEN, and over HTTP by each bearer token."""
    token = os.environ.get("PACKHOUSE_TOKEN", "")
    if over_http and claims:
        raise ConfigError("Over HTTP each request brings its own token, so --claim does not apply.")
    if not over_http and bool(claims) == bool(token):
        raise ConfigError("Say who the caller is: give either --claim NAME=VALUE or a token in PACKHOUSE_TOKEN.")
    if not over_http and (public_url or scopes):
        raise ConfigError("--url and --scope apply only with --http.")
    from packhouse.mcp import transports

    if over_http:
        transports.serve_http(root, host, port, public_url, scopes)
    else:
        transports.serve_stdio(root, claims, token)
