"""The JSON report: writing it, and reading it back. Each case has a line, so neither needs it all in memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from ci_eval import limits
from ci_eval.errors import RunError
from ci_eval.model.answers import Answer
from ci_eval.model.large_values import LargeValues
from ci_eval.model.record import TrialRecord
from ci_eval.model.report import VERSION, Report
from ci_eval.model.results import Before, CaseResult, Trial, as_type
from ci_eval.store import migration, trials
from ci_eval.system import files

_OPEN, _CLOSE = b'"cases":[\n', b"]}\n"


class _Version(msgspec.Struct):
    version: int


class _Kind(msgspec.Struct):
    as_baseline: bool = False
    error: str | None = None

    @property
    def is_baseline(self) -> bool:
        return self.as_baseline and not self.error


class _StoredBefore(Before, frozen=True):
    run: TrialRecord  # type: ignore[assignment]


class _StoredCase(CaseResult, frozen=True):
    trials: list[Trial]  # type: ignore[assignment]
    before: _StoredBefore | None = None


class _StoredReport(Report, frozen=True):
    cases: list[msgspec.Raw]  # type: ignore[assignment]


def render(report: Report) -> Iterator[bytes]:
    yield msgspec.json.encode(replace(report, cases=[])).removesuffix(b"]}") + b"\n"
    large = LargeValues()
    for case in report.cases[:-1]:
        yield trials.encode_case(case, large) + b",\n"
    yield from (trials.encode_case(case, large) + b"\n" for case in report.cases[-1:])
    yield _CLOSE


def read(path: Path) -> Report:
    with files.opened(path) as file:
        return parse(file, files.shown(path))


def parse(file: IO[bytes], name: str) -> Report:
    try:
        head = file.readline(limits.FILE_BYTES)
        is_in_lines = head.startswith(b'{"version"') and head.endswith(_OPEN)
        report = _from_lines(head, file, name) if is_in_lines else _from_any_layout(head, file, name)
        return migration.with_counted(report)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RunError(f"{name}: not a whole ci-eval report, so it may be corrupt: {error}") from None


def _from_lines(head: bytes, file: IO[bytes], name: str) -> Report:
    report, cases = _decoded(head + _CLOSE, name), list[CaseResult]()
    large = LargeValues(trials.temporary().keep_line)
    for number, line in enumerate(file, 2):
        if line.strip() == _CLOSE.strip() and not file.read(limits.MIB).strip():
            return as_type(Report, report, cases=cases)
        try:
            cases.append(_case(line.rstrip(b",\r\n"), large))
        except msgspec.DecodeError as error:
            raise msgspec.DecodeError(f"line {number}: {error}") from None
    raise msgspec.DecodeError("it was cut short")


def _from_any_layout(head: bytes, file: IO[bytes], name: str) -> Report:
    """Such as one that an editor or `jq` has saved."""
    data = files.rest_of(file, name, limits.REPORT_BYTES, head)
    report = _decoded(files.as_text(data, name), name)
    large = LargeValues(trials.temporary().keep_line)
    return as_type(Report, report, cases=[_case(case, large) for case in report.cases])


def _case(json: bytes | msgspec.Raw, large: LargeValues) -> CaseResult:
    """Its records go to the store."""
    case, store = msgspec.json.decode(json, type=_StoredCase), trials.temporary()
    large.begin_case()
    summaries = [
        store.add_unmasked(replace(trial, run=migration.upgraded(trial.run), answers=_restored(trial, large)))
        for trial in case.trials
    ]
    old = case.before
    before = as_type(Before, old, run=store.add_record(migration.upgraded(old.run))) if old else None
    return as_type(CaseResult, case, trials=summaries, before=before)


def _restored(trial: Trial, large: LargeValues) -> list[Answer]:
    try:
        return list(map(large.restored, trial.answers))
    except ValueError as error:
        raise msgspec.DecodeError(str(error)) from None


def _decoded(data: str | bytes, name: str) -> _StoredReport:
    version = msgspec.json.decode(data, type=_Version).version
    if version > VERSION:
        raise RunError(f"{name}: written in format {version} by a newer ci-eval. This one reads format {VERSION}.")
    return msgspec.json.decode(data, type=_StoredReport)


def holds_baseline(path: Path) -> bool:
    with suppress(OSError, RunError, msgspec.DecodeError, UnicodeError, RecursionError), path.open("rb") as file:
        head = file.readline(limits.FILE_BYTES)
        if head.endswith(_OPEN):
            return msgspec.json.decode(head + _CLOSE, type=_Kind).is_baseline
        if head.lstrip().startswith(b"{"):
            return msgspec.json.decode(files.rest_of(file, "", limits.REPORT_BYTES, head), type=_Kind).is_baseline
    return False


def require_baseline(report: Report, name: str) -> Report:
    if report.interrupted:
        raise RunError(f"{name}: cannot be a baseline, because that run was interrupted.")
    if report.replayed:
        raise RunError(f"{name}: cannot be a baseline, because it is a replay: the agent was not run.")
    if report.error:
        raise RunError(f"{name}: cannot be a baseline, because that run did not finish: {report.error}")
    return report
