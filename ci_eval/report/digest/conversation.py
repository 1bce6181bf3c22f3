"""A trial's record as one list of events, in order."""

from collections.abc import Iterator
from textwrap import dedent
from typing import Literal, NamedTuple

from ci_eval.model.record import ToolCall, TrialRecord
from ci_eval.text import jsontext

Kind = Literal["user", "assistant", "thought", "tool", "gap", "status", "error", "log", "metadata"]


class Event(NamedTuple):
    kind: Kind
    # Counted from 1.
    turn: int
    text: str = ""
    call: ToolCall | None = None
    # The sub-agent that it came from.
    agent: str | None = None


def events(record: TrialRecord) -> list[Event]:
    """Where one response holds a whole conversation, each message of the user's starts a turn."""
    found: list[Event] = []
    for number, turn in enumerate(record.each_turn, 1):
        found += _exchange(turn, number, counts_messages=not record.turns)
        found += _ending(turn, found[-1].turn if found and not record.turns else number)
    if record.turns:
        # A world or a simulated user can end a conversation whose turns all went well.
        told = {(event.kind, event.text) for event in found}
        found += [event for event in _ending(record, len(record.turns)) if (event.kind, event.text) not in told]
    return found


def _exchange(record: TrialRecord, turn: int, *, counts_messages: bool) -> Iterator[Event]:
    unshown = dict(enumerate(record.tool_calls))
    was_answered = False
    for entry in record.transcript:
        is_users = entry.role == "user" and entry.agent is None
        if is_users and was_answered and counts_messages:
            turn += 1
        was_answered = not is_users
        if entry.role != "tool":
            yield Event(entry.role, turn, entry.text, agent=entry.agent)
        elif entry.call in unshown:
            call = unshown.pop(entry.call)
            yield Event("tool", turn, call=call, agent=entry.agent or call.agent or None)
    for call in unshown.values():
        yield Event("tool", turn, call=call, agent=call.agent or None)


def _ending(record: TrialRecord, turn: int) -> Iterator[Event]:
    for text in dict.fromkeys(f"{gap.reason}\n{gap.part}" if gap.part else gap.reason for gap in record.gaps):
        yield Event("gap", turn, text)
    if record.error:
        yield Event("error", turn, record.error)
    if record.status != "completed" and not (record.status == "error" and record.error):
        yield Event("status", turn, record.status)
    if record.log:
        yield Event("log", turn, record.log)
    if record.metadata:
        yield Event("metadata", turn, jsontext.dump(record.metadata))


def frames_of(record: TrialRecord) -> str:
    """Where in the user's own code it crashed."""
    return dedent(record.frames or "").strip("\n")


def said_earlier(record: TrialRecord) -> list[str]:
    """What the agent said on the way to its reply."""
    return [text for turn in record.each_turn for text in (turn.said[:-1] if turn.reply else turn.said)]
