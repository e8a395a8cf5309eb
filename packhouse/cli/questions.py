"""Asking questions without a server, and scoring the answers."""

import textwrap
from pathlib import Path
from typing import Any

import click

from packhouse.cli.options import as_of_option, claims_option, json_option, print_json, print_rows, workspace_option
from packhouse.cli.packs import identity_option, messages_option, pack_options

archive_option = click.option("--archive", is_flag=True, help="Search archive collections too.")
tags_option = click.option(
    "--tag", "tags", multiple=True, metavar="TAG", help="Only passages tagged rule, procedure or definition."
)


@click.command()
@click.argument("query", metavar="TEXT")
@pack_options
@click.option("--anchor", "anchors", multiple=True, metavar="ID", help="An entity or document that the user is on.")
@click.option("--session", metavar="ID", help="Add this session's state. `--claim sub=…` says whose it is.")
@click.option("--scene", help="Add the caller's memories, from this scene first.")
@click.option("--planner", is_flag=True, help="Let the model under `planner` in packhouse.yml help to read it.")
@archive_option
@tags_option
@identity_option
@messages_option
@click.option("--explain", is_flag=True, help="Print how the pack was chosen, as JSON, in place of the pack.")
def ask(root: Path, claims: dict[str, Any], as_json: bool, as_messages: bool, explain: bool, **question: Any) -> None:
    """Print the pack for a question, as a caller with these claims gets it."""
    from packhouse.reader import Caller, Reader
    from packhouse.serving import api

    question["identity"] &= not (as_json or as_messages)
    request = api.QuestionRequest(**question)
    caller = Caller(api.DEVELOPER | claims if request.session or request.scene else claims)
    found = api.ask(Reader(root).release(), caller, request)
    answer = found.answer
    if explain or (as_json and not as_messages):
        print_json(answer.record if explain else found.body())
        return
    if as_messages:
        print_json(found.messages(request.query))
    else:
        click.echo(found.text(), nl=False)
    if answer.assembly.status == "insufficient":
        click.echo("insufficient: nothing that this caller may see answers the question.", err=True)
    for one in answer.ambiguous:
        click.echo(f"{one.name!r} may mean {', '.join(one.candidates)}. Choose with --anchor.", err=True)


@click.command()
@click.argument("query", metavar="TEXT")
@workspace_option
@claims_option
@click.option("-k", "--k", default=10, show_default=True, help="How many passages.")
@as_of_option
@archive_option
@tags_option
@json_option
def search(root: Path, claims: dict[str, Any], k: int, as_json: bool, **question: Any) -> None:
    """Print the passages that best match a text."""
    from packhouse.reader import Caller, Reader
    from packhouse.serving import api

    found = api.search(Reader(root).release(), Caller(claims), api.Question(**question), k)
    if as_json:
        print_json(found)
        return
    for result in found.results:
        click.echo(f"{result.score:.3f}  {result.id}\n{textwrap.indent(result.text, '       ')}")
    if not found.results:
        click.echo("No passage that this caller may see matches.")


@click.command("eval")
@click.argument("questions", type=click.Path(path_type=Path))
@workspace_option
@claims_option
@json_option
def evaluate(questions: Path, root: Path, claims: dict[str, Any], as_json: bool) -> None:
    """Score a question set: a BEIR folder, or a YAML, JSON or JSONL file of questions and their expected fragments."""
    from packhouse.reader import Caller, Reader
    from packhouse.serving import api

    result = api.evaluate(Reader(root).release(), Caller(claims), questions)
    if as_json:
        print_json(result)
        return
    print_rows(result.scores, False, "No question expects a fragment.")
    click.echo(
        f"Insufficient: {result.answerable_refused} of {result.answerable} answerable questions, and "
        f"{result.off_topic_refused} of {result.off_topic} off-topic ones. "
        f"Packs that are not as expected: {len(result.misses)}. --json lists them."
    )
