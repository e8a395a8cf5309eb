"""Commands that print a pack by its id."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import click

from packhouse.cli.options import as_of_option, budget_option, claims_option, json_option, print_json, workspace_option

audience_option = click.option(
    "--audience", metavar="NAME", help="Leave out what is not trusted enough for this audience, such as `outside`."
)
identity_option = click.option("--identity", is_flag=True, help="Open the text with the caller's identity block.")
messages_option = click.option("--messages", "as_messages", is_flag=True, help="Print a whole prompt, as JSON.")


def pack_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that every command which prints a pack takes."""
    for option in (json_option, audience_option, as_of_option, budget_option, claims_option, workspace_option):
        command = option(command)
    return command


def print_pack(
    kind: Literal["pack", "impact", "expand"],
    subject: str,
    root: Path,
    claims: dict[str, Any],
    as_of: str | None,
    as_json: bool,
    as_messages: bool = False,
    identity: bool = False,
    **request_fields: Any,
) -> None:
    """Print a pack as text, JSON or messages. `request_fields` are the other fields of a `PackRequest`."""
    from packhouse.reader import Caller, Reader
    from packhouse.serving import api

    as_text = not (as_json or as_messages)
    request = api.PackRequest(kind, subject, identity=identity and as_text, **request_fields)
    pack = api.get_pack(Reader(root).release(), Caller(claims), request, as_of)
    if as_text:
        click.echo(pack.text(), nl=False)
    else:
        print_json(pack.messages() if as_messages else pack.body())


@click.command()
@click.argument("subject", metavar="ID")
@pack_options
@identity_option
@messages_option
def pack(**options: Any) -> None:
    """Print an entity's pack, as a caller with these claims gets it."""
    print_pack("pack", **options)


@click.command()
@click.argument("subject", metavar="ID")
@pack_options
def expand(**options: Any) -> None:
    """Print what lies one level below a fragment, such as the text behind a summary."""
    print_pack("expand", **options)
