"""A tool call or a change of state, as one line. The text has been masked already."""

from typing import Any

from msgspec import UNSET

from ci_eval.model.record import Difference, ToolCall, TrialRecord
from ci_eval.text import jsontext
from ci_eval.text.wording import clip, contrast


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length].rstrip() + "…"


def call_text(call: ToolCall, length: int) -> str:
    arguments = call.arguments
    if isinstance(arguments, dict):
        arguments = ", ".join(f"{key}={jsontext.dump(value)}" for key, value in arguments.items())
    state = " [failed]" if call.error is not None else " [pending]" if call.pending else ""
    return f"{clip(call.name, 80)}({shortened(jsontext.as_text(arguments or ''), length)}){state}"


def outcome_of(call: ToolCall) -> tuple[str, str]:
    """Whether it has a "result" or an "error", or is "pending" or "unknown", and the text to show for that."""
    if call.error is not None:
        return "error", call.error
    if call.result is not None:
        return "result", jsontext.as_text(call.result)
    return ("pending", "It has not run yet.") if call.pending else ("unknown", "No result was recorded.")


def no_calls(record: TrialRecord) -> str:
    return "none" if record.calls_complete else "none shown"


def change_text(change: Difference, length: int) -> str:
    before, after = contrast(change.before, change.after, length)
    return f"{shortened(change.path, length) or 'the state'}: {before} → {after}{turn_text(change)}"


def turn_text(change: Difference) -> str:
    return f" (turn {change.turn})" if change.turn else ""


def count_changes(record: TrialRecord) -> int:
    """With those that were too large to store."""
    return len(record.changes or ()) + (record.state_notes.left_out if record.state_notes else 0)


def value_text(value: Any) -> str | None:
    return None if value is UNSET else jsontext.dump(value)
