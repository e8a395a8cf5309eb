"""Applying a stream of changes, and listing those that were applied."""

from collections.abc import Sequence
from io import BufferedIOBase
from pathlib import Path

import click

from packhouse.cli.options import json_option, print_json, print_rows, workspace_option


def _tables(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    pairs = [text.partition("=")[::2] for text in given]
    if not all(source and table for source, table in pairs):
        raise click.BadParameter("write SOURCE=TABLE, such as orders=sales.orders")
    return dict(pairs)


def _units(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    units = dict(text.rpartition("=")[::2] for text in given)
    if not set(units.values()) <= {"ms", "us", "ns"}:
        raise click.BadParameter("write ms, us or ns, alone or as COLUMN=UNIT")
    return units


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@workspace_option
@click.option(
    "--table",
    "tables",
    multiple=True,
    metavar="SOURCE=TABLE",
    callback=_tables,
    help="The table whose change events feed a source. By default, its `table` or its name.",
)
@click.option(
    "--time-unit",
    "units",
    multiple=True,
    metavar="[COLUMN=]UNIT",
    callback=_units,
    help="The unit of timestamps in change events with no schema: ms, us or ns.",
)
@click.option(
    "--decimal-strings", is_flag=True, help="Read decimals in change events with no schema as digits, not base64."
)
@click.option(
    "--nulls-kept",
    is_flag=True,
    help="Kafka's converter has replace.null.with.default=false, so a column's default does not stand for NULL.",
)
@json_option
def ingest(
    file: BufferedIOBase,
    root: Path,
    tables: dict[str, str],
    units: dict[str, str],
    decimal_strings: bool,
    nulls_kept: bool,
    as_json: bool,
) -> None:
    """Apply JSON Lines of live events or Debezium change events, from a file or standard input."""
    from packhouse.core.headers import normalise_header
    from packhouse.integrations.change_streams.debezium import ValueFormats
    from packhouse.integrations.change_streams.ingestion import Ingestion

    formats = ValueFormats({normalise_header(name): unit for name, unit in units.items()}, decimal_strings, nulls_kept)
    ingestion = Ingestion(root, formats, tables)
    try:
        ingestion.run(file)
    finally:  # Ctrl-C is how an endless pipe is left
        if as_json:
            print_json(ingestion.counts)
        else:
            click.echo(", ".join(f"{count:,} {status}" for status, count in ingestion.counts.items()))
    if ingestion.counts["rejected"]:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("entity")
@workspace_option
@json_option
def events(entity: str, root: Path, as_json: bool) -> None:
    """List an entity's live events, oldest first: who sent each, and what it changed. Values are left out."""
    from packhouse.reader import Reader
    from packhouse.serving import api

    print_rows(api.list_entity_events(Reader(root).release(), entity), as_json, f"{entity} has no live events.")
