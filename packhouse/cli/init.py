"""Drafting a first `packhouse.yml`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from packhouse.cli.options import json_option, print_json, workspace_option


@click.command()
@click.argument("data", metavar="[DATA]", required=False)
@workspace_option
@click.option("--dbt", type=click.Path(path_type=Path), metavar="MANIFEST", help="A dbt project's manifest.json.")
@click.option("--select", "selectors", multiple=True, help="With --dbt: the models to take, such as tag:agent.")
@click.option("--schema", "schemas", multiple=True, help="Read only this schema of a database, with its views.")
@click.option("--views", is_flag=True, help="Also read a database's views and materialised views.")
@click.option("--option", "options", multiple=True, metavar="NAME=VALUE", help="An option of an address's file system.")
@click.option("--timezone", metavar="ZONE", help="The zone of times that carry no offset. By default, UTC.")
@click.option("--encoding", metavar="NAME", help="The encoding of the files that are not UTF-8, such as gbk.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates such as 01/02/2024.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, for numbers such as 1,234.")
@json_option
@click.pass_context
def init(context: click.Context, /, data: str | None, root: Path, as_json: bool, **given: Any) -> None:
    """Draft packhouse.yml from a folder, an address such as s3://bucket/shop, a database or a dbt project.

    The file is written beside the data, or to the folder given with -w.
    """
    from packhouse.pipeline.init import FormatHints, Selection, draft_config

    chosen = ParameterSource.COMMANDLINE in (one.get_parameter_source("root") for one in (context, context.find_root()))
    wanted = Selection(*map(given.pop, Selection._fields))
    drafted = draft_config(
        data or (None if wanted.dbt else str(root)), root if chosen else None, FormatHints(**given), wanted
    )
    if as_json:
        print_json(drafted)
        return
    click.echo(f"Wrote {drafted.file}: {drafted.summary}.")
    for heading, lines in (("Check these, which the file marks too:", drafted.unsure), ("Next:", drafted.next)):
        if lines:
            click.echo("\n".join(["", heading, *(f"  {line}" for line in lines)]))
