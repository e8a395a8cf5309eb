"""Decisions, blast radius and answer checks, without a server."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from packhouse.cli.options import (
    as_of_option,
    budget_option,
    claims_option,
    json_option,
    print_json,
    print_rows,
    workspace_option,
)
from packhouse.cli.packs import identity_option, messages_option, pack_options, print_pack


def _inputs(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, Any]:
    import msgspec

    from packhouse.core.decimal_json import decode

    inputs = {}
    for name, sign, value in (text.partition("=") for text in given):
        if not name or not sign or name in inputs:
            raise click.BadParameter(f"write NAME=VALUE, with each name once, not {name + sign + value!r}")
        try:
            inputs[name] = decode(value)
        except msgspec.DecodeError:
            inputs[name] = value
        except (ArithmeticError, RecursionError, UnicodeError):
            raise click.BadParameter(f"{name!r} is out of range, nested too deep or not UTF-8") from None
    return inputs


@click.command()
@click.argument("name")
@click.argument("entity", metavar="[ID]", required=False)
@workspace_option
@claims_option
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_inputs,
    help="An input of the rules. The value is JSON, or else text.",
)
@as_of_option
@json_option
def decide(root: Path, claims: dict[str, Any], as_json: bool, **asked: Any) -> None:
    """Print the outcome of a decision or entitlement, with the policies and facts that it used."""
    from packhouse.reader import Caller, Reader
    from packhouse.release.rendering import format_value, quote_if_needed
    from packhouse.serving import api

    verdict = api.decide(Reader(root).release(), Caller(claims), **asked, logged=False)
    if as_json:
        print_json(verdict)
        return
    click.echo(f"{verdict.outcome}{' (simulated)' if verdict.simulated else ''}: {verdict.reason}")
    for policy in verdict.policies:
        click.echo(f"  {policy.id} = {format_value(policy.value)}")
    for fact in verdict.evidence:
        origin = f"{fact.source} {fact.updated_at[:16]}Z{', stale' if fact.stale else ''}"
        click.echo(f"  {quote_if_needed(fact.id)} {fact.field} = {format_value(fact.value)} ({origin})")


@click.command()
@click.argument("entity", metavar="ID")
@pack_options
@click.option("--max-hops", type=click.IntRange(1, 100), help="Override impact.max_hops.")
@click.option("--threshold", type=click.FloatRange(0), help="Override impact.threshold.")
@click.option("--limit", type=click.IntRange(1), help="List only this many, the highest scores first.")
@click.option("--pack", "as_pack", is_flag=True, help="Print the enriched pack. Any option for packs implies it.")
@identity_option
@messages_option
def impact(entity: str, limit: int | None, as_pack: bool, **given: Any) -> None:
    """Print what depends on an entity, with the score of each and the path to it."""
    from packhouse.reader import Caller, Reader
    from packhouse.serving import api

    if math.isnan(given["threshold"] or 0):
        raise click.BadParameter("write a number", param_hint="--threshold")
    if as_pack or any(given[name] for name in ("budget", "audience", "identity", "as_messages")):
        if limit:
            raise click.UsageError("--limit applies to the list. A pack takes --budget.")
        print_pack("impact", entity, **given)
        return
    release, caller = Reader(given["root"]).release(), Caller(given["claims"])
    bounds = api.ImpactLimits(max_hops=given["max_hops"], threshold=given["threshold"])
    radius = api.list_dependants(release, caller, entity, bounds, limit, given["as_of"])
    if given["as_json"]:
        print_json(radius)
        return
    rows = [
        {"id": one.id, "hops": one.hops, "score": one.score, "path": " < ".join(one.path)} for one in radius.affected
    ]
    print_rows(rows, False, "Nothing that this caller may see depends on it.")
    if radius.omitted:
        click.echo(f"and {radius.omitted} more")


@click.command()
@click.argument("entity", metavar="ID")
@click.argument("answer")
@workspace_option
@claims_option
@click.option("--question", default="", help="The question that was answered.")
@budget_option
@as_of_option
@json_option
def verify(
    entity: str,
    answer: str,
    root: Path,
    claims: dict[str, Any],
    question: str,
    budget: int | None,
    as_of: str | None,
    as_json: bool,
) -> None:
    """Check an answer against an entity's pack. The exit status is 1 if anything is flagged."""
    from packhouse.reader import Caller, Reader
    from packhouse.serving import api

    release = Reader(root).release()
    report = api.verify_against_entity(release, Caller(claims), entity, answer, question, budget=budget, as_of=as_of)
    if as_json:
        print_json(report)
    else:
        print_rows(report.flags, False, "Nothing is flagged.")
        for sentence in report.sentences:
            if sentence.verdict == "unchecked":
                click.echo(f"Not checked: {sentence.text}")
    click.get_current_context().exit(0 if report.ok else 1)
