"""Filling in what an earlier release did not store. Nothing that it did store is changed."""

from collections.abc import Iterator

from ci_eval.model.record import Entry, Gap, TrialRecord
from ci_eval.model.results import Report
from ci_eval.text import jsontext


def upgrade(report: Report) -> Report:
    for record in _runs(report):
        if not record.transcript:
            record.transcript = tuple(_transcript(record))
        if not record.gaps:
            record.gaps = tuple(_gaps(record))
    return report


def _runs(report: Report) -> Iterator[TrialRecord]:
    for case in report.cases:
        for record in [trial.run for trial in case.trials] + ([case.before.run] if case.before else []):
            yield from record.turns
            yield record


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
        yield Gap("calls", "The stored run does not show all of the agent's tool calls.")
