"""How to run the failures again. It is all of them, never the first few."""

import re
import shlex
from typing import NamedTuple

from ci_eval.model.report import Report
from ci_eval.model.results import BLOCKING

_MOST_FILTERS = 10


class Rerun(NamedTuple):
    # Our own words, which lead up to the command.
    advice: str
    command: str


def rerun_here(report: Report) -> Rerun | None:
    """For the terminal in which the run was made."""
    if not (ids := _failed(report)):
        return None
    if len(ids) <= _MOST_FILTERS:
        return Rerun("Run the failures again", _command(report, _filters(ids)))
    if report.json_file:
        return Rerun("Run the failures again", _command(report, ["--failed", report.json_file]))
    advice = f"To run only the {len(ids):,} failures, save a run with --json report.json, and then"
    return Rerun(advice, _command(report, ["--failed", "report.json"]))


def rerun_elsewhere(report: Report) -> Rerun | None:
    """For a reader at the root of their own copy of the repository."""
    if not (ids := _failed(report)):
        return None
    folder = f"cd {shlex.quote(report.directory)} && " if report.directory != "." else ""
    if len(ids) <= _MOST_FILTERS:
        return Rerun("Run the failures locally", folder + _command(report, _filters(ids)))
    advice = f"To run the {len(ids):,} failures locally, download report.json from the run's artifact, and then"
    return Rerun(advice, folder + _command(report, ["--failed", "report.json"]))


def _failed(report: Report) -> list[str]:
    return [case.id for case in report.cases if case.verdict in BLOCKING]


def _filters(ids: list[str]) -> list[str]:
    # A filter is a glob, so ? stands for a character that a shell or a log would not take as it is.
    globs = [re.sub(r"[\[#]|(?<=:):", "?", "".join(c if c.isprintable() else "?" for c in name)) for name in ids]
    return [word for glob in globs for word in ("--filter", glob if len(glob) <= 200 else glob[:200] + "*")]


def _command(report: Report, selection: list[str]) -> str:
    return shlex.join(["ci-eval", "check", *report.arguments, *selection])
