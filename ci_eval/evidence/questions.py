"""What a check asks of a record: can it see every call to this tool?"""

from collections.abc import Sequence

from ci_eval.errors import CannotTell
from ci_eval.evidence import guesses
from ci_eval.evidence.tool_names import is_named, name_fit
from ci_eval.model.record import NO_TRAFFIC, Gap, TrialRecord
from ci_eval.text.wording import quote

_EXPOSE_CALLS = (
    "To see the calls with no change to the agent, set `observe` on the target, or name the tools in `tools` or `mcp`. "
    'Or return the message list or {"reply", "tool_calls"}, or set `tool_calls: PATH`. If the calls shown or recorded '
    "with record_tool_call are all of them, set `calls_complete: true`."
)
_WITHOUT_TRAFFIC = " If hooks or record_tool_call show every call, write `calls_complete: true` in place of `observe`."
_VOUCH = "If the agent calls a tool only when its model asks, set `calls_complete: true`."


def require_every_call(record: TrialRecord, patterns: Sequence[str] | None = None) -> None:
    """With `patterns`, only calls to those tools matter."""
    gaps = [gap for gap in record.gaps if _may_hide(gap, patterns)]
    if not gaps:
        return
    gap = min(gaps, key=lambda gap: (gap.by_name, gap == NO_TRAFFIC and record.crashed, gap.waivable))
    if not gap.by_name:
        expose = _beyond_watched(gap, patterns) if gap.except_tools else _EXPOSE_CALLS
        remedy = f" {expose}" if gap.waivable and not record.gap("response") else ""
        raise CannotTell(f"Cannot tell. {gap.reason}{_WITHOUT_TRAFFIC if gap == NO_TRAFFIC else remedy}")
    if doubt := _not_on_offer(record, gap, patterns):
        raise CannotTell(f"Cannot tell. {gap.reason} {doubt}")
    if doubt := guesses.may_have_run_text(record, patterns):
        raise CannotTell(f"Cannot tell. {gap.reason} {doubt}{_WITHOUT_TRAFFIC}")


def _beyond_watched(gap: Gap, patterns: Sequence[str] | None) -> str:
    other = next((f"of {quote(name, 80)}" for name in patterns or () if name not in gap.except_tools), "of any other")
    return (
        f"`tools` and `mcp` show the calls of the tools that they name, and not those {other}. "
        "If the agent has no other tools, set `calls_complete: true`. If it has, name them too, or set `observe`."
    )


def _may_hide(gap: Gap, patterns: Sequence[str] | None) -> bool:
    if gap.kind != "calls" or not patterns:
        return gap.kind == "calls"
    if gap.tool:
        return any(name_fit(pattern, gap.tool) for pattern in patterns)
    return not set(patterns) <= set(gap.except_tools)


def _not_on_offer(record: TrialRecord, gap: Gap, patterns: Sequence[str] | None) -> str | None:
    """An agent that offers its model no such tool has some other way to call it."""
    for pattern in (["*"] if patterns is None else patterns) if gap.waivable else ():
        if not any(is_named(pattern, name) for name in record.offered or ()):
            return f"It was offered no tool{'' if patterns is None else ' ' + quote(pattern, 80)}. {_VOUCH}"
    return None
