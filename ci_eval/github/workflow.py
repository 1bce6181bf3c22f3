"""Talking to the runner: annotations, step outputs and the job summary."""

import os
import posixpath

import click

from ci_eval.model.report import Report
from ci_eval.model.results import BLOCKING
from ci_eval.report import digest
from ci_eval.report.escaping import for_log
from ci_eval.text import masking

# The runner shows no more of each level for a step.
_MOST_ANNOTATIONS = 10
_MOST_CAUSES = 5
SUMMARY_BYTES = 1_048_576


def say(level: str, message: str, **properties: object) -> None:
    pairs = ",".join(
        f"{name}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}" for name, value in properties.items()
    )
    click.echo(f"::{level}{' ' if pairs else ''}{pairs}::{_escape(digest.shortened(masking.mask(message), 2000))}")


def _escape(text: str) -> str:
    return for_log(text).replace("%", "%25").replace("\n", "%0A")


def annotate(report: Report) -> None:
    def place(file: str) -> str:
        return posixpath.normpath(posixpath.join(report.directory, file))

    located = report.problems[:_MOST_ANNOTATIONS]
    for problem in located:
        say("error", problem.message, file=place(problem.file), line=problem.line, title="ci-eval")
    if report.error and not located:
        say("error", report.error, title="ci-eval")
    if decline := digest.decline(report):
        say("error", decline, title="ci-eval")
    causes = [(breakage, cause) for breakage in digest.breakages(report) for cause in breakage.causes if cause.file]
    for breakage, cause in causes[:_MOST_CAUSES]:
        message = "\n".join([breakage.sentence, *digest.diff_lines(cause, 200)])
        say("error", message, file=place(cause.file or ""), line=cause.line or 1, title="This edit broke a case")
    used = len(located) + bool(decline) + len(causes[:_MOST_CAUSES])
    room = {"error": max(_MOST_ANNOTATIONS - used, 0), "warning": _MOST_ANNOTATIONS}
    for case in report.cases:
        level = "error" if case.verdict in BLOCKING else "warning"
        if case.verdict not in ("passed", "skipped") and room[level]:
            room[level] -= 1
            found = digest.findings(case.telling_trial)
            message = "\n".join([case.reason, *(f"{finding.title}: {finding.message}" for finding in found)])
            line = next((finding.line for finding in found if finding.line), case.line)
            say(level, message, file=place(case.file), line=line, title=digest.shortened(case.id, 200))


def set_outputs(**outputs: str) -> None:
    delimiter = os.urandom(16).hex()
    lines = (
        f"{name}<<{delimiter}\n{value}\n{delimiter}\n" if "\n" in value or "\r" in value else f"{name}={value}\n"
        for name, value in outputs.items()
    )
    append("GITHUB_OUTPUT", "".join(lines))


def size_of(variable: str) -> int:
    path = os.environ.get(variable, "")
    return os.path.getsize(path) if os.path.isfile(path) else 0


def append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        try:
            with open(path, "ab") as file:
                file.write(text.encode(errors="replace"))
        except OSError as error:
            say("warning", f"Could not write to {variable}: {error.strerror}")
