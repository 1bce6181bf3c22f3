"""A trial's content for the page. Every value becomes text here, since a browser would round a large integer."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import UNSET, Struct

from ci_eval.model.record import Difference, TrialRecord
from ci_eval.model.results import CheckResult
from ci_eval.report import digest
from ci_eval.report.digest import shortened
from ci_eval.report.digest.calls import value_text
from ci_eval.text import jsontext
from ci_eval.text.wording import count, listed, shared_start
from ci_eval.worker import history

_OUTLINE_LENGTH, _OUTLINE_MISSES = 400, 3


class _Event(Struct, omit_defaults=True):
    kind: str
    turn: int
    # For a call, its arguments.
    text: str = ""
    agent: str | None = None
    # A call's tool, or the role of a message in a history.
    name: str | None = None
    outcome: str | None = None
    result: str = ""


class _Change(Struct, omit_defaults=True):
    path: str
    before: str | None = None
    after: str | None = None
    turn: int | None = None
    kind: str | None = None


class _Check(Struct, omit_defaults=True):
    title: str
    verdict: str
    score: str = ""
    message: str = ""
    rubrics: Sequence[Any] = ()


def whole(record: TrialRecord, checks: Sequence[CheckResult]) -> dict[str, Any]:
    events = digest.events(record)
    shown = [*_inputs(record), *(_event(event) for event in events if event.kind != "gap")]
    content: dict[str, Any] = {"checks": _checks(checks), "events": shown}
    if gaps := _gaps(events):
        content["gaps"] = gaps
    if frames := digest.frames_of(record):
        content["frames"] = frames
    if record.changes is not UNSET:
        content["changes"] = _changes(record)
    if record.state is not UNSET:
        content["state"] = jsontext.dump(record.state)
    return content


def outline(record: TrialRecord, checks: Sequence[CheckResult]) -> dict[str, Any]:
    """The first misses, and how it began and ended."""
    misses = _checks([check for check in checks if not check.passed])[:_OUTLINE_MISSES]
    for miss in misses:
        miss.message, miss.rubrics = shortened(miss.message, _OUTLINE_LENGTH), ()
    ends = {"user": _split(record.each_turn[0].input)[1], "assistant": record.reply, "error": record.error}
    events = [_Event(kind, 1, shortened(text, _OUTLINE_LENGTH)) for kind, text in ends.items() if text]
    return {"checks": misses, "events": events, "isOutline": True}


def _inputs(record: TrialRecord) -> Iterator[_Event]:
    """What the agent was sent, where the transcript does not show it."""
    for number, turn in enumerate(record.each_turn, 1):
        earlier, last = _split(turn.input)
        for message in earlier:
            yield _Event("history", number, _message_text(message), name=jsontext.as_text(message["role"]))
        # The transcript has a message's words, but not its pictures.
        shown = [entry.text for entry in turn.transcript if entry.role == "user"]
        if last and last not in shown:
            rest = min((last.removeprefix(f"{text}\n") for text in shown), key=len, default=last)
            yield _Event("input", number, rest)


def _split(input: Any) -> tuple[list[dict[str, Any]], str]:
    """The history that an input starts from, and the rest of it as text."""
    messages = input.get("messages") if isinstance(input, dict) and len(input) == 1 else input
    if history.is_history(messages):
        assert messages
        return messages[:-1], _message_text(messages[-1])
    if history.is_parts(input):
        return [], _message_text({"content": input})
    return [], "" if input is None else jsontext.as_text(input)


def _message_text(message: dict[str, Any]) -> str:
    content = message.get("content")
    others = (
        [_part_text(part) for part in content or () if not history.is_text(part)] if history.has_parts(content) else []
    )
    rest = {key: value for key, value in message.items() if key not in ("role", "content", "tool_call_id") and value}
    return "\n".join(filter(None, [history.text_in(content), *others, jsontext.dump(rest) if rest else ""]))


def _part_text(part: dict[str, Any]) -> str:
    return f"Image: {url}" if (url := history.image_in(part)) else jsontext.dump(part)


def _gaps(events: list[digest.Event]) -> list[str]:
    """Each once, since most hold for every turn."""
    turns: dict[str, list[str]] = {}
    for event in events:
        if event.kind == "gap":
            turns.setdefault(event.text, []).append(str(event.turn))
    last = max((event.turn for event in events), default=1)
    return [text if len(found) >= last else f"In turn {listed(found)}: {text}" for text, found in turns.items()]


def _changes(record: TrialRecord) -> list[_Change]:
    differences = record.changes or []
    kinds: Sequence[str | None] = (record.state_notes and record.state_notes.kinds) or [None] * len(differences)
    changes = [_Change(*_sides(each), each.turn or None, kind) for each, kind in zip(differences, kinds, strict=False)]
    if left_out := digest.count_changes(record) - len(differences):
        changes.append(_Change(f"{count(left_out, 'change')} too large to store"))
    return changes


def _sides(change: Difference) -> tuple[str, str | None, str | None]:
    """Of a text with many lines, such as a file, only the stretch that differs."""
    before, after = change.before, change.after
    if isinstance(before, str) and isinstance(after, str):
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
        start = shared_start(old, new)
        end = shared_start(old[start:][::-1], new[start:][::-1])
        if start or end:
            before, after = ("".join(lines[start : len(lines) - end]) or None for lines in (old, new))
            return f"{change.path}, from line {start + 1:,}", before, after
    return change.path or "the state", value_text(before), value_text(after)


def _event(event: digest.Event) -> _Event:
    if not (call := event.call):
        return _Event(event.kind, event.turn, event.text, event.agent)
    arguments = "" if call.arguments is None else jsontext.as_text(call.arguments)
    return _Event("tool", event.turn, arguments, event.agent, call.name, *digest.outcome_of(call))


def _checks(checks: Sequence[CheckResult]) -> list[_Check]:
    """Gates that missed come first."""
    return [
        _Check(digest.title(check), _verdict(check), _score(check), check.message, check.rubrics)
        for check in sorted(checks, key=lambda check: (check.passed, check.severity))
    ]


def _verdict(check: CheckResult) -> str:
    if check.passed:
        return "passed"
    return "warned" if check.severity == "soft" else "errored" if check.error else "failed"


def _score(check: CheckResult) -> str:
    return f"{check.score:.2f}" if check.is_scored and not check.error else ""
