"""Whether a call ran, and whether it succeeded. The model's asking for it proves neither."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from ci_eval.formats.base import error_text
from ci_eval.formats.evidence import OWN_FORM, Evidence
from ci_eval.formats.turn_events import ONE_RESPONSE
from ci_eval.model.record import NOT_RUN, ToolCall
from ci_eval.text import jsontext

_MCP_MARKS = "isError", "is_error"
# In the repr of an MCP result, or deep inside another value.
_MARK_AS_TEXT = re.compile(r"""is_?error\\*["']?\s*[:=]\s*true""")


def left_to_hooks(response: Evidence, hooks: Evidence) -> Evidence:
    """Where hooks would have seen a tool run, a message that stands for its result proves nothing."""
    if response.source == OWN_FORM:
        return response
    asked = {call.name for call in hooks.calls if call.source == "hook"}

    def doubted(call: ToolCall) -> ToolCall:
        return replace(call, unproved="ran") if hooks.covers == "all calls" or call.name in asked else call

    return _with_calls(response, doubted)


def settled(whole: Evidence, response: Evidence, beside: Sequence[Evidence], *, is_vouched: bool) -> Evidence:
    """What is known of each call, once every source has been heard."""
    if not whole.calls:
        return whole
    runnable = {name: is_sure for seen in beside for name, is_sure in seen.runnable.items()}
    failing = {name for seen in beside for name in seen.failing}
    has_hooks = any(map(_are_hooks_at_work, beside))
    shows_asking = has_hooks or any(seen.covers == "asked for" for seen in beside)
    # With nothing but a response, its calls are what the agent says that it did, unless it shows which were answered.
    shows_results = _shows_results(response)
    needs_a_sign = (shows_asking or shows_results) and not is_vouched and whole.status != "waiting"

    def settle(call: ToolCall) -> ToolCall:
        is_unseen = call.unproved == "ran"
        if call.error is not None or call.pending:
            # An error may be the framework's own, for a tool that it does not have or arguments that it refused.
            return replace(call, unproved="success") if is_unseen and (call.pending or not has_hooks) else call
        if is_unseen and runnable.get(call.name) and call.source != "observed":
            return replace(call, error=NOT_RUN)
        if failure := _mcp_failure(call.result):
            return replace(call, error=error_text(failure), unproved=call.unproved and "success")
        # A graph's node may have called the tool's function, or only made up its result.
        if is_unseen and needs_a_sign and (call.result is None or call.name in runnable):
            return call
        # The relay saw how each of its own calls ended.
        may_be_the_failure = call.name in failing and call.source != "mcp"
        is_doubted = call.unproved or may_be_the_failure or _MARK_AS_TEXT.search(jsontext.as_text(call.result).lower())
        return replace(call, unproved="success") if is_doubted else call

    whole = replace(_with_calls(whole, settle), shows_asking=shows_asking)
    return whole if has_hooks else _left_to_watchers(whole, beside, is_vouched=is_vouched)


def _shows_results(response: Evidence) -> bool:
    """Those in a single model response are of tools that the provider ran, and say nothing of the others."""
    is_a_loop = ONE_RESPONSE not in response.limits
    return is_a_loop and any(call.source == "response" and call.result is not None for call in response.calls)


def _left_to_watchers(whole: Evidence, beside: Sequence[Evidence], *, is_vouched: bool) -> Evidence:
    """Where `tools` or `mcp` would have seen a tool run, a result that they did not see may be a guardrail's."""
    watched = {name for seen in beside if isinstance(seen.covers, frozenset) for name in seen.covers}
    held = set() if any(gap.kind == "calls" for gap in whole.gaps) else {name for seen in beside for name in seen.held}
    bypassed: set[str] = set()

    def settle(call: ToolCall) -> ToolCall:
        if call.name not in watched or call.source not in ("response", "observed") or call.pending or call.never_ran:
            return call
        if call.name in held:
            return replace(call, error=NOT_RUN, result=call.error or call.result, unproved=UNSET)
        if whole.may_have_run(call):
            bypassed.add(call.name)
        return replace(call, unproved=call.unproved or "success") if is_vouched else replace(call, unproved="ran")

    return replace(_with_calls(whole, settle), bypassed=frozenset(bypassed)) if watched else whole


def _are_hooks_at_work(seen: Evidence) -> bool:
    return seen.source == "hooks" and (seen.covers == "all calls" or any(c.source == "hook" for c in seen.calls))


def _mcp_failure(result: Any) -> Any:
    """The MCP result that says so, which a format may have wrapped in one more object."""
    if not isinstance(result := jsontext.opened(result), dict):
        return None
    if "jsonrpc" in result and result.get("error"):
        return result["error"]
    holders = (holder for holder in (result, *result.values()) if isinstance(holder, dict))
    return next((holder for holder in holders if any(holder.get(mark) is True for mark in _MCP_MARKS)), None)


def _with_calls(evidence: Evidence, change: Callable[[ToolCall], ToolCall]) -> Evidence:
    return replace(evidence, events=tuple(change(e) if isinstance(e, ToolCall) else e for e in evidence.events))
