"""The options that several commands take, and how they print."""

import math
import os

import click

from ci_eval import limits
from ci_eval.report.escaping import for_log, one_line
from ci_eval.text import masking

FILE = click.Path(readable=False)


def refuse_nan(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    """No range keeps it out."""
    if value is not None and math.isnan(value):
        raise click.UsageError(f"{option.opts[0]} must be a number.")
    return value


concurrency = click.option(
    "--concurrency", type=click.IntRange(1, limits.CONCURRENCY), metavar="N", help="Trials at once."
)
max_calls = click.option("--max-calls", type=click.IntRange(1), metavar="N", help="Make no more calls than this.")
max_cost = click.option(
    "--max-cost",
    type=click.FloatRange(0, min_open=True),
    callback=refuse_nan,
    metavar="X",
    help="Start no trial past this cost.",
)


def say(message: str) -> None:
    click.echo(for_log(one_line(masking.mask(message))), err=True)


def show(text: str, *, on_stderr: bool) -> None:
    """Text with colour codes."""
    click.echo(text, err=on_stderr, color=False if os.environ.get("NO_COLOR") else None)
