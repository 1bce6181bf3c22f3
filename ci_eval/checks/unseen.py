"""Whether calls that we did not see could change a check's answer."""

import re
from collections.abc import Sequence

from ci_eval.checks.tool_names import is_glob, is_named, name_fit
from ci_eval.errors import CannotTell
from ci_eval.model.record import Gap, TrialRecord
from ci_eval.text import jsontext
from ci_eval.text.wording import quote
from ci_eval.text.written_calls import likely_calls, possible_calls

_EXPOSE_CALLS = (
    "To see the calls with no change to the agent, set `observe` on the target. Or return the message list or "
    '{"reply", "tool_calls"}, or set `tool_calls: PATH`. If the calls shown or recorded with record_tool_call are all '
    "of them, set `calls_complete: true`."
)
_VOUCH = "If the agent calls a tool only when its model asks, set `calls_complete: true`."


def require_every_call(record: TrialRecord, patterns: Sequence[str] | None = None) -> None:
    """With `patterns`, only calls to those tools matter."""
    if not (gaps := [gap for gap in record.gaps if gap.kind == "calls"]):
        return
    gap = min(gaps, key=lambda gap: (gap.by_name, gap.waivable))
    if not gap.by_name:
        remedy = f" {_EXPOSE_CALLS}" if gap.waivable and not record.gap("response") else ""
        raise CannotTell(f"Cannot tell. {gap.reason}{remedy}")
    if doubt := _not_on_offer(record, gap, patterns) or _mentioned(record, patterns) or _written(record, patterns):
        raise CannotTell(f"Cannot tell. {gap.reason} {doubt}")


def require_every_outcome(record: TrialRecord) -> None:
    require_every_call(record)
    if any(gap.by_name for gap in record.gaps) and record.tool_calls:
        raise CannotTell(
            "Cannot tell. A model's traffic does not show whether a tool failed. Check its `result` with tool_called."
        )


def _not_on_offer(record: TrialRecord, gap: Gap, patterns: Sequence[str] | None) -> str | None:
    """An agent that offers its model no such tool has some other way to call it."""
    for pattern in (["*"] if patterns is None else patterns) if gap.waivable else ():
        if not any(is_named(pattern, name) for name in record.offered or ()):
            return f"It was offered no tool{'' if patterns is None else ' ' + quote(pattern, 80)}. {_VOUCH}"
    return None


def _mentioned(record: TrialRecord, patterns: Sequence[str] | None) -> str | None:
    """Some agents run a call that the model wrote as text, or as code."""
    offered = list(record.offered or ())
    texts = [("", entry.text) for entry in record.transcript if entry.role == "assistant"]
    texts += [(call.name, jsontext.as_text(call.arguments or "")) for call in record.tool_calls]
    for pattern in offered if patterns is None else patterns:
        # A glob would match ordinary words, so it stands for the tools on offer where there are any.
        for name in [name for name in offered if is_named(pattern, name)] or [pattern]:
            for owner, text in texts:
                if not is_named(name, owner) and _is_in(name, text):
                    where = f"the arguments of {quote(owner, 80)}" if owner else "its text"
                    return f"It also wrote {quote(name, 80)} in {where}, which the agent may have run as a call."
    return None


def _written(record: TrialRecord, patterns: Sequence[str] | None) -> str | None:
    """A call to a tool that is not on offer, so that we have no name to look for."""
    for turn in record.each_turn:
        said = [entry for entry in turn.transcript if entry.role == "assistant"]
        # The agent's reply may follow the model's last message, as a form of it.
        last = [entry for entry in said if entry.agent][-1:] + said[-1:]
        for entry in said:
            if patterns is None:
                is_last = any(entry is other for other in last)
                names = likely_calls(entry.text, may_be_run=not record.offered and not is_last)
            else:
                names = [name for name in possible_calls(entry.text) if any(name_fit(p, name) for p in patterns)]
            if names:
                return f"It also wrote a call to {quote(names[0], 80)} as text, which the agent may have run."
    return None


def _is_in(name: str, text: str) -> bool:
    if is_glob(name):
        return any(is_named(name, word) for word in re.findall(r"\w+", text))
    # In JSON, a line may begin straight after the n of its escape.
    return bool(re.search(rf"(?i)(?:(?<![a-z0-9])|(?<=\\[nrt])){re.escape(name)}(?![a-z0-9])", text))
