"""Queries, and the schema that they are written against, without a server."""

import sys
from pathlib import Path
from typing import Any

import click

from packhouse.cli.options import as_of_option, claims_option, json_option, print_json, workspace_option
from packhouse.errors import ConfigError


@click.command()
@click.argument("text", metavar="QUERY")
@workspace_option
@claims_option
@as_of_option
@click.option("--cursor", help="The cursor from the previous page.")
@json_option
def query(text: str, root: Path, claims: dict[str, Any], as_of: str | None, cursor: str | None, as_json: bool) -> None:
    """Filter, group, count and total entities. QUERY is the JSON that /v1/query takes, or - to read it from stdin."""
    from msgspec.structs import replace

    from packhouse.core import query_schemas
    from packhouse.core.decimal_json import decoder
    from packhouse.reader import Caller, Reader
    from packhouse.serving import api

    try:
        given = decoder(query_schemas.Query)(sys.stdin.buffer.read() if text == "-" else text)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise ConfigError(f'Bad query: {error}. Give JSON such as {{"type": "Order", "limit": 5}}.') from None
    given = replace(given, as_of=as_of or given.as_of, cursor=cursor or given.cursor)
    answered = api.run_query(Reader(root).release(), Caller(claims), given)
    if as_json:
        print_json(answered.body())
    else:
        click.echo(api.query_text(answered), nl=False)


@click.command()
@workspace_option
@claims_option
@json_option
def schema(root: Path, claims: dict[str, Any], as_json: bool) -> None:
    """Print the types, fields, relations, collections and decisions that a caller with these claims can use."""
    from packhouse.reader import Caller, Reader
    from packhouse.serving import api

    found = api.get_schema(Reader(root).release(), Caller(claims))
    if as_json:
        print_json(found)
    else:
        click.echo(api.schema_text(found), nl=False)


@click.command()
@click.argument("name")
@click.option("--type", "type_name", help="Only entities of this type.")
@click.option("--limit", default=10, show_default=True, help="The most entities to list.")
@workspace_option
@claims_option
@as_of_option
@json_option
def lookup(
    name: str, type_name: str | None, limit: int, root: Path, claims: dict[str, Any], as_of: str | None, as_json: bool
) -> None:
    """Find entities by a name, key, email address or phone number as it was typed, the closest first."""
    from packhouse.serving import api

    found = api.look_up(api.Reader(root).release(), api.Caller(claims), name, type_name, limit, as_of)
    if as_json:
        print_json(found)
    elif found.results:
        click.echo(api.found_text(found), nl=False)
    else:
        click.echo("No entity that this caller can see fits that name.", err=True)
