"""Drafting a first `packhouse.yml`."""

from pathlib import Path

import click
from click.core import ParameterSource

from packhouse.cli.options import json_option, print_json, workspace_option


@click.command()
@click.argument("data", metavar="[DIR]", required=False)
@workspace_option
@click.option("--timezone", metavar="ZONE", help="The zone of times that carry no offset. By default, UTC.")
@click.option("--encoding", metavar="NAME", help="The encoding of the files that are not UTF-8, such as gbk.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates such as 01/02/2024.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, for numbers such as 1,234.")
@json_option
@click.pass_context
def init(context: click.Context, /, data: str | None, root: Path, as_json: bool, **hints: str | None) -> None:
    """Draft packhouse.yml from a folder, a database file or a database URL.

    The file is written beside the data, or to the folder given with -w.
    """
    from packhouse.pipeline.init import FormatHints, draft_config

    chosen = ParameterSource.COMMANDLINE in (one.get_parameter_source("root") for one in (context, context.find_root()))
    drafted = draft_config(data or str(root), root if chosen else None, FormatHints(**hints))
    if as_json:
        print_json(drafted)
        return
    click.echo(f"Wrote {drafted.file}: {drafted.summary}.")
    for heading, lines in (("Check these, which the file marks too:", drafted.unsure), ("Next:", drafted.next)):
        if lines:
            click.echo("\n".join(["", heading, *(f"  {line}" for line in lines)]))
