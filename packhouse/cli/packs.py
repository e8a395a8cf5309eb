"""The packs that are asked for by id, without a server."""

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
    """Those of every command that prints a pack."""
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
    **asked: Any,
) -> None:
    """`asked` are the other fields of a `Request`."""
    from packhouse.prompt.messages import messages
    from packhouse.reader import Caller, Reader
    from packhouse.reader.trace_tokens import PackRequest
    from packhouse.serving.pack_by_id import answer_by_id

    as_text = not (as_json or as_messages)
    request = PackRequest(kind, subject, identity=identity and as_text, **asked)
    assembly, trace = answer_by_id(Reader(root).release(), Caller(claims), request, as_of)
    if as_text:
        click.echo(assembly.text(), nl=False)
    else:
        whole = messages(assembly) if as_messages else assembly.pack()
        whole.trace = trace
        print_json(whole)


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
