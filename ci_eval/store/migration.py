"""Filling in what an earlier release did not store. Nothing that it did store is changed."""

from collections.abc import Iterator

from msgspec.structs import replace

from ci_eval.model.record import Entry, Gap, TrialRecord
from ci_eval.text import jsontext


def upgraded(record: TrialRecord) -> TrialRecord:
    """Every later release stores a transcript."""
    if record.transcript:
        return record
    turns, gaps = tuple(map(upgraded, record.turns)), record.gaps or tuple(_gaps(record))
    return replace(record, turns=turns, transcript=tuple(_transcript(record)), gaps=gaps)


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
