"""The `packhouse` command. Each command imports what it needs when it runs, so that all of them start quickly."""

import logging
import sys
from importlib import import_module
from pkgutil import iter_modules

import click

from packhouse import __version__, bundled
from packhouse.cli.options import workspace_option
from packhouse.errors import ConfigError, PackhouseError, RequestError

_IN_READER_INSTALL = (
    *("ask", "decide", "eval", "events", "expand", "feedback", "impact", "ingest", "journal", "lookup", "mcp"),
    *("mirror", "pack", "query", "releases", "review", "schema", "search", "serve", "token", "trace", "verify"),
)
_BY_ID = ("pack", "impact", "verify")
_HIDDEN_OR_MISSING = "Write the id as Type:key. What the caller may not see answers the same, so check each --claim."


class _Commands(click.Group):
    """The group of all commands, which prints Packhouse's errors as messages instead of tracebacks."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except Exception as raised:
            from packhouse.pipeline.publish.failures import explain

            error = explain(raised) or raised
            if not isinstance(error, PackhouseError | OSError):
                raise
            click.echo(str(error), err=True)
            if isinstance(error, RequestError) and error.status == 404 and ctx.invoked_subcommand in _BY_ID:
                click.echo(_HIDDEN_OR_MISSING, err=True)
            ctx.exit(error.exit_status if isinstance(error, PackhouseError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
@workspace_option
def main(root: object) -> None:
    """Cited, budgeted, permission-aware context packs for AI agents."""
    command = click.get_current_context().invoked_subcommand
    if command not in _IN_READER_INSTALL and not bundled("spark_jobs").is_dir():  # before it changes anything
        raise ConfigError(f"`packhouse-reader` only serves. For `{command}`, use the full install: `pip install .`")
    log = logging.getLogger("packhouse")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)


for _module in iter_modules(__path__):
    for _command in vars(import_module(f"{__name__}.{_module.name}")).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
