"""The command line. Each command is a module, loaded only when it is run."""

import importlib
import os
from typing import Any

import click

from ci_eval import __version__
from ci_eval.errors import RunError
from ci_eval.system import streams
from ci_eval.text import masking

_COMMANDS = ("init", "draft", "check", "compare", "publish", "schema", "action")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """The one place where a failure outside a report becomes a message and an exit code."""
        try:
            return super().invoke(ctx)
        except (RunError, RecursionError, MemoryError) as error:
            from ci_eval.report.escaping import for_log

            click.echo(for_log(masking.mask(str(error) or "Out of memory.")), err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="ci-eval")
def cli() -> None:
    """A pull request gate for AI agents.

    \b
    Example:
      ci-eval init && ci-eval check
    """


def main() -> None:
    streams.take_over()
    masking.add_environment(os.environ)
    cli(prog_name="ci-eval")
