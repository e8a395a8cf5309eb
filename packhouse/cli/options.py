"""Options and output that the commands share."""

from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Any

import click


def _inherit(context: click.Context, _: click.Parameter, given: Path | None) -> Path:
    """Let `-w` come either before or after the command's name."""
    return given or (context.parent.params["root"] if context.parent else Path())


def _claims(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, Any]:
    claims: dict[str, list[str]] = {}
    for claim in given:
        name, _sign, value = claim.partition("=")
        if not name or not value:
            raise click.BadParameter(f"write NAME=VALUE, not {claim!r}")
        claims.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in claims.items()}


workspace_option = click.option(
    "-w",
    "--workspace",
    "root",
    type=click.Path(path_type=Path),
    metavar="DIR",
    callback=_inherit,
    help="The folder with packhouse.yml. By default, this one.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
claims_option = click.option(
    "--claim",
    "claims",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_claims,
    help="A claim of the caller. A repeated name makes a list.",
)
as_of_option = click.option("--as-of", metavar="TIME", help="Answer as of this date or RFC 3339 time.")
at_option = click.option(
    "--at",
    metavar="TIME",
    help="The time to stamp new versions with. It must be after the last build, and not in the future.",
)
budget_option = click.option("--budget", type=click.IntRange(1), help="The most tokens that the text may take.")


def parse_time(text: str | None, zone: tzinfo) -> int | None:
    """Parse a time that was given as an option. A time with no offset is in `zone`."""
    from packhouse.core import times

    try:
        return None if text is None else times.parse(text, zone)
    except ValueError:
        raise click.BadParameter("write a date, or a time such as 2024-05-22T12:00:00Z", param_hint="--at") from None


def print_json(value: object) -> None:
    """Print a value as JSON, with exact decimals."""
    from packhouse.core.decimal_json import encode

    click.echo(encode(value))


def print_lines(lines: Sequence[str], *, err: bool = False) -> None:
    """Print with control characters escaped. Text from the data could otherwise hide a line from its reviewer."""
    for line in lines:
        click.echo("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), err=err)


def print_rows(rows: Sequence[Any], as_json: bool, when_empty: str) -> None:
    """Print structs or dicts as a JSON array, or as aligned columns."""
    import msgspec

    from packhouse.core.decimal_json import encode

    if as_json:
        return print_json(rows)
    records = [row if isinstance(row, dict) else msgspec.structs.asdict(row) for row in rows]
    if not records:
        return click.echo(when_empty)

    def cell(value: object) -> str:
        if isinstance(value, bool) or value in (None, {}):
            return "yes" if value else ""
        if isinstance(value, float):
            return f"{value:.3f}"
        return value if isinstance(value, str) and value.isprintable() else encode(value).decode()

    table = [list(records[0]), *([cell(value) for value in record.values()] for record in records)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        click.echo("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip())
    return None
