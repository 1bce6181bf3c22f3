"""Filling in what an earlier release did not store. Nothing that it did store is changed."""

from collections.abc import Iterator

from msgspec.structs import replace

from ci_eval.model.record import Entry, Gap, TrialRecord
from ci_eval.model.report import Report
from ci_eval.text import jsontext


def upgraded(record: TrialRecord) -> TrialRecord:
    if record.sources:
        return record
    # Releases that stored no sources did not say what traffic leaves unproved.
    calls = [replace(call, unproved="success") if call.source == "observed" else call for call in record.tool_calls]
    record = replace(record, turns=tuple(map(upgraded, record.turns)), tool_calls=tuple(calls))
    if record.transcript:
        return record
    return replace(record, transcript=tuple(_transcript(record)), gaps=record.gaps or tuple(_gaps(record)))


def with_counted(report: Report) -> Report:
    """Earlier releases did not say which trials an early stop chose. It never chose the first."""
    if report.summary.pass_k:
        return report
    cases = (replace(c, counted=1) if c.pass_rate is None and ", and needs " in c.reason else c for c in report.cases)
    return replace(report, cases=list(cases))


def _transcript(record: TrialRecord) -> Iterator[Entry]:
    """Of what was said, such a report has only each turn's input and reply."""
    calls = iter(range(len(record.tool_calls)))
    for turn in record.each_turn:
        yield Entry("user", jsontext.as_text(turn.input))
        yield from (Entry("tool", call=index) for _, index in zip(turn.tool_calls, calls, strict=False))
        if turn.reply:
            yield Entry("assistant", turn.reply)


def _gaps(record: TrialRecord) -> Iterator[Gap]:
    if record.crashed:
        yield Gap("response", "The agent gave no response.")
    if record.unread:
        yield Gap("text", "The response could not be read.")
    if not record.calls_complete:
        yield Gap("calls", "The stored record does not show all of the agent's tool calls.")
