"""Runs that are known to be well formed, and a short form of them for tables."""

import json

import msgspec
from support import reading

from ci_eval.model.record import TrialRecord


def read(*arguments, **options):
    """The run must survive a report, and say in words why it has a gap or an error."""
    run = reading.read(*arguments, **options)
    stored = msgspec.json.decode(msgspec.json.encode(run), type=TrialRecord)
    assert stored.gaps == run.gaps and (run.status != "error" or run.error)
    assert all(gap.reason and "None" not in gap.reason for gap in run.gaps)
    assert run.error not in ("", "failed", "null")
    return run


def view(run):
    """Such as `Hi | refund#1 {"n": 1} -> "ok" | ~a thought | [truncated] | [calls]`.

    The user's first message is left out, and so is a gap that `calls_complete: true` would close.
    """
    lines = [_line(entry, run) for place, entry in enumerate(run.transcript) if place or entry.role != "user"]
    if run.status != "completed":
        lines.append("[malformed]" if "malformed (" in (run.error or "") else f"[{run.status}]")
    return " | ".join(lines + sorted({f"[{gap.kind}]" for gap in run.gaps if not gap.waivable}))


def _line(entry, run):
    if entry.call is None:
        return {"user": ">", "thought": "~"}.get(entry.role, "") + entry.text
    call = run.tool_calls[entry.call]
    parts = [
        call.name + ("" if call.id is None else f"#{call.id}"),
        call.arguments is not None and json.dumps(call.arguments),
        call.result is not None and f"-> {json.dumps(call.result)}",
        call.error is not None and f"! {call.error}",
        call.pending and "?",
    ]
    return " ".join(filter(None, parts))
