"""A trial's content for the page. Every value becomes text here, since a browser would round a large integer."""

from collections.abc import Sequence
from typing import Any

from msgspec import UNSET, Struct

from ci_eval.model.record import Difference, TrialRecord
from ci_eval.model.results import CheckResult
from ci_eval.report import digest
from ci_eval.report.digest import shortened
from ci_eval.report.digest.calls import turn_text, value_text
from ci_eval.text import jsontext
from ci_eval.text.wording import count, shared_start

_OUTLINE_LENGTH, _OUTLINE_MISSES = 400, 3


class _Event(Struct, omit_defaults=True):
    kind: str
    turn: int
    # For a call, its arguments.
    text: str = ""
    agent: str | None = None
    name: str | None = None
    outcome: tuple[str, str] | None = None


class _Check(Struct, omit_defaults=True):
    title: str
    verdict: str
    score: str = ""
    message: str = ""


def whole(record: TrialRecord, checks: Sequence[CheckResult] = ()) -> dict[str, Any]:
    content: dict[str, Any] = {"checks": _checks(checks), "events": list(map(_event, digest.events(record)))}
    if frames := digest.frames_of(record):
        content["frames"] = frames
    if isinstance(record.changes, list):
        content["changes"] = list(map(_change, record.changes))
        if left_out := digest.count_changes(record) - len(record.changes):
            content["changes"].append((f"{count(left_out, 'change')} too large to store", None, None))
    if record.state is not UNSET:
        content["state"] = jsontext.dump(record.state)
    return content


def outline(record: TrialRecord, checks: Sequence[CheckResult]) -> dict[str, Any]:
    """The first misses, and how it began and ended."""
    misses = _checks([check for check in checks if not check.passed])[:_OUTLINE_MISSES]
    for miss in misses:
        miss.message = shortened(miss.message, _OUTLINE_LENGTH)
    opening = next((entry.text for entry in record.transcript if entry.role == "user"), "")
    ends = {"user": opening, "assistant": record.reply, "error": record.error}
    events = [_Event(kind, 1, shortened(text, _OUTLINE_LENGTH)) for kind, text in ends.items() if text]
    return {"checks": misses, "events": events, "isOutline": True}


def _change(change: Difference) -> tuple[str, str | None, str | None]:
    """Of a text with many lines, such as a file, only the stretch that differs."""
    before, after = change.before, change.after
    if isinstance(before, str) and isinstance(after, str):
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
        start = shared_start(old, new)
        end = shared_start(old[start:][::-1], new[start:][::-1])
        if start or end:
            before, after = ("".join(lines[start : len(lines) - end]) or None for lines in (old, new))
            return f"{change.path}, from line {start + 1:,}{turn_text(change)}", before, after
    return (change.path or "the state") + turn_text(change), value_text(before), value_text(after)


def _event(event: digest.Event) -> _Event:
    if not (call := event.call):
        return _Event(event.kind, event.turn, event.text, event.agent)
    arguments = "" if call.arguments is None else jsontext.as_text(call.arguments)
    return _Event("tool", event.turn, arguments, event.agent, call.name, digest.outcome_of(call))


def _checks(checks: Sequence[CheckResult]) -> list[_Check]:
    """Gates that missed come first."""
    return [
        _Check(digest.title(check), _verdict(check), _score(check), check.message)
        for check in sorted(checks, key=lambda check: (check.passed, check.severity))
    ]


def _verdict(check: CheckResult) -> str:
    return (
        "passed" if check.passed else "warned" if check.severity == "soft" else "errored" if check.error else "failed"
    )


def _score(check: CheckResult) -> str:
    return f"{check.score:.2f}" if check.is_scored and not check.error else ""
