"""The JSON report: writing it, and reading it back. Each case has a line, so neither needs it all in memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from ci_eval import limits
from ci_eval.errors import RunError
from ci_eval.model.results import VERSION, Report
from ci_eval.store import shelf
from ci_eval.store.migration import upgrade
from ci_eval.system import files

_OPEN, _CLOSE = b'"cases":[\n', b"]}\n"


class _Version(msgspec.Struct):
    version: int


def render(report: Report) -> Iterator[bytes]:
    yield msgspec.json.encode(replace(report, cases=[])).removesuffix(b"]}") + b"\n"
    for case in report.cases[:-1]:
        yield shelf.encode_case(case) + b",\n"
    yield from (shelf.encode_case(case) + b"\n" for case in report.cases[-1:])
    yield _CLOSE


def read(path: Path) -> Report:
    with files.opened(path) as file:
        return parse(file, files.shown(path))


def parse(file: IO[bytes], name: str) -> Report:
    try:
        head = file.readline(limits.FILE_BYTES)
        is_in_lines = head.startswith(b'{"version"') and head.endswith(_OPEN)
        return _from_lines(head, file, name) if is_in_lines else _from_any_layout(head, file, name)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RunError(f"{name}: not a whole ci-eval report, so it may be corrupt: {error}") from None


def _from_lines(head: bytes, file: IO[bytes], name: str) -> Report:
    report = _decoded(head + _CLOSE, name)
    for number, line in enumerate(file, 2):
        if line.strip() == _CLOSE.strip() and not file.read(limits.MIB).strip():
            return report
        try:
            report.cases.append(shelf.decode_case(line.rstrip(b",\r\n")))
        except msgspec.DecodeError as error:
            raise msgspec.DecodeError(f"line {number}: {error}") from None
    raise msgspec.DecodeError("it was cut short")


def _from_any_layout(head: bytes, file: IO[bytes], name: str) -> Report:
    """Such as one that an editor or `jq` has saved."""
    data = files.rest_of(file, name, limits.REPORT_BYTES, head)
    report = upgrade(_decoded(files.as_text(data, name), name))
    for case in report.cases:
        for trial in case.trials:
            shelf.put(trial)
    return report


def _decoded(data: str | bytes, name: str) -> Report:
    version = msgspec.json.decode(data, type=_Version).version
    if version > VERSION:
        raise RunError(f"{name}: written in format {version} by a newer ci-eval. This one reads format {VERSION}.")
    return msgspec.json.decode(data, type=Report)


def require_baseline(report: Report, name: str) -> Report:
    if report.interrupted:
        raise RunError(f"{name}: cannot be a baseline, because that run was interrupted.")
    if report.replayed:
        raise RunError(f"{name}: cannot be a baseline, because it is a replay: the agent was not run.")
    if report.error:
        raise RunError(f"{name}: cannot be a baseline, because that run did not finish: {report.error}")
    return report
