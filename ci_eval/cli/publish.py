"""ci-eval publish"""

from collections.abc import Sequence
from pathlib import Path

import click

from ci_eval.github import workflow
from ci_eval.github.context import Context
from ci_eval.github.keys import default_key
from ci_eval.github.publish import publish, with_conclusion
from ci_eval.model.report import Report
from ci_eval.report import digest
from ci_eval.report.merging import merge
from ci_eval.store import report_files
from ci_eval.store.masked_reports import redact


def merged(paths: Sequence[Path]) -> Report:
    return redact(merge([report_files.read(path) for path in paths]))


@click.command("publish", short_help="Post JSON reports to GitHub.")
@click.argument(
    "reports", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path), metavar="REPORT..."
)
@click.option("--key", metavar="KEY", help="There is one comment for each key. By default, the workflow and job.")
def command(reports: tuple[Path, ...], key: str | None) -> None:
    """Write the pull request comment, job summary, annotations and step outputs. Several reports are merged.

    It reads GITHUB_TOKEN and the standard GITHUB_* variables. It exits 0 even if GitHub refuses, and 2 if a report
    cannot be read.

    \b
    Example:
      ci-eval publish shard-1.json shard-2.json --key support
    """
    context = Context()
    report = with_conclusion(merged(reports), context)
    publish(report, context, key or default_key())
    workflow.set_outputs(report=str(reports[0].absolute()))
    click.echo(digest.headline(report))
