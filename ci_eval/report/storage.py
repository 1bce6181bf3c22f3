"""The JSON report: writing it, and reading it back."""

from pathlib import Path

import msgspec

from ci_eval import limits
from ci_eval.errors import CannotGate
from ci_eval.model.results import VERSION, Report
from ci_eval.report.migration import upgrade
from ci_eval.system import files


class _Version(msgspec.Struct):
    version: int


def render(report: Report) -> bytes:
    return msgspec.json.encode(report) + b"\n"


def read(path: Path) -> Report:
    return parse(files.read_text(path, limits.REPORT_BYTES), files.shown(path))


def parse(data: str | bytes, name: str) -> Report:
    try:
        version = msgspec.json.decode(data, type=_Version).version
        if version > VERSION:
            raise CannotGate(
                f"{name}: written in format {version} by a newer ci-eval. This one reads format {VERSION}."
            )
        return upgrade(msgspec.json.decode(data, type=Report))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise CannotGate(f"{name}: not a whole ci-eval report, so it may be corrupt: {error}") from None


def require_baseline(report: Report, name: str) -> Report:
    if report.interrupted:
        raise CannotGate(f"{name}: cannot be a baseline, because that run was interrupted.")
    if report.replayed:
        raise CannotGate(f"{name}: cannot be a baseline, because it is a replay: the agent was not run.")
    if report.error:
        raise CannotGate(f"{name}: cannot be a baseline, because that run did not finish: {report.error}")
    return report
