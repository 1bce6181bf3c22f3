"""Filling in what an earlier release did not store. Nothing that it did store is changed."""

from collections.abc import Iterator

from ci_eval.model.results import Report
from ci_eval.model.run import Entry, Gap, Run
from ci_eval.text import jsontext


def upgrade(report: Report) -> Report:
    for run in _runs(report):
        if not run.transcript:
            run.transcript = tuple(_transcript(run))
        if not run.gaps:
            run.gaps = tuple(_gaps(run))
    return report


def _runs(report: Report) -> Iterator[Run]:
    for case in report.cases:
        for run in [trial.run for trial in case.trials] + ([case.before.run] if case.before else []):
            yield from run.turns
            yield run


def _transcript(run: Run) -> Iterator[Entry]:
    """Of what was said, such a report has only each turn's input and reply."""
    calls = iter(range(len(run.tool_calls)))
    for turn in run.each_turn:
        yield Entry("user", jsontext.as_text(turn.input))
        yield from (Entry("tool", call=index) for _, index in zip(turn.tool_calls, calls, strict=False))
        if turn.reply:
            yield Entry("assistant", turn.reply)


def _gaps(run: Run) -> Iterator[Gap]:
    if run.crashed:
        yield Gap("response", "The agent gave no response.")
    if run.unread:
        yield Gap("text", "The response could not be read.")
    if not run.calls_complete:
        yield Gap("calls", "The stored run does not show all of the agent's tool calls.")
