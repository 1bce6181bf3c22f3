"""ci-eval compare"""

import os
from pathlib import Path

import click

from ci_eval.cli.common import FILE, show
from ci_eval.report.compare import forms
from ci_eval.report.compare.findings import compare
from ci_eval.report.compare.runs import Source
from ci_eval.report.escaping import for_log
from ci_eval.store import report_files
from ci_eval.store.masked_reports import redact
from ci_eval.system import files

_FORMS = {"markdown": forms.markdown, "html": forms.html, "json": forms.json}


@click.command("compare", short_help="Set runs of one suite side by side.")
@click.argument("reports", nargs=-1, required=True, type=FILE, metavar="REPORT REPORT...")
@click.option("--markdown", type=FILE, metavar="FILE", help="Write Markdown. For each of these, - is stdout.")
@click.option("--html", type=FILE, metavar="FILE", help="Write a page that works offline.")
@click.option("--json", type=FILE, metavar="FILE", help="Write the figures as JSON.")
def command(reports: tuple[str, ...], **flags: str | None) -> None:
    """Compare the JSON reports of two or more runs, such as one for each model, with the first.

    The shards of a run are joined. It exits 0 whichever run is better, and 2 if the reports cannot be compared.

    \b
    Example:
      ci-eval compare today.json cheaper.json --html compare.html
    """
    outputs = {form: path for form, path in flags.items() if path is not None}
    if len(reports) < 2:
        raise click.UsageError("Give at least two reports. `ci-eval check --json FILE` writes one.")
    _check_outputs(list(outputs.values()), reports)
    columns = compare([Source(path, redact(report_files.read(Path(path)))) for path in reports])
    for form, path in outputs.items():
        text = _FORMS[form](columns)
        if path == "-":
            click.echo((for_log(text) if form == "markdown" else text).encode(), nl=False)
        else:
            files.write_atomically(Path(path), text.encode())
    show(forms.terminal(columns), on_stderr="-" in outputs.values())


def _check_outputs(paths: list[str], reports: tuple[str, ...]) -> None:
    places = [path if path == "-" else os.path.realpath(path) for path in paths]
    if len(set(places)) < len(places):
        raise click.UsageError("Two outputs would be written to the same place.")
    if set(places).intersection(map(os.path.realpath, reports)):
        raise click.UsageError("An output would overwrite one of the reports. Give it another name.")
    for path in paths:
        if path != "-":
            files.check_writable(Path(path))
