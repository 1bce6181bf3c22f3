"""What tool checks share. Where unseen calls or unreadable arguments could change the answer, there is none."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from ci_eval.checks.base import PASS, Check, Outcome
from ci_eval.checks.matching import ABSENT, ARGUMENTS, Operators, fit, written
from ci_eval.errors import CannotTell
from ci_eval.evidence.questions import require_every_call
from ci_eval.evidence.tool_names import Fit, Near, is_call_to
from ci_eval.model.record import ToolCall, TrialRecord
from ci_eval.syntax.shapes import NAME, Invalid, Problem
from ci_eval.text import jsontext
from ci_eval.text.wording import clip, listed, quote
from ci_eval.worker.watched import TOO_LARGE

With = Annotated[Any, ARGUMENTS, "Arguments to match. A value may be an operator, such as {$gt: 10}."]

UNREADABLE = Near("its arguments")
UNMARKED = Near("whether it failed")
UNKEPT = Near("its result")
UNRUN = Near("whether it ran")
# Not near misses: the call may match exactly.
UNKNOWN = UNREADABLE, UNMARKED, UNKEPT, UNRUN


def _one_tool(name: str) -> str:
    """No call has such a name, so forbidding it would pass for ever."""
    if "," in name or name.startswith(('["', "['", "[]")):
        message = f"expected a tool's name or a list of names, but found the text {quote(name, 60)}"
        raise Invalid(Problem(None, message, wants_other_type=True))
    return name


TOOL = NAME.then(_one_tool)


class ToolCheck(Check):
    @property
    def reads_calls(self) -> bool:
        return True

    @property
    def names(self) -> list[str]:
        value = self.given.get(self.kind)
        given = [*(value if isinstance(value, list) else [value]), self.given.get("before")]
        tools = (getattr(name, "name", name) for name in given)
        return [*super().names, *(name for name in tools if isinstance(name, str))]


def arguments_fit(wanted: Any, call: ToolCall, *, exactly: bool = False) -> Fit:
    if not wanted and not exactly:
        return True
    if not isinstance(call.arguments, dict):
        return UNREADABLE
    keys = call.arguments if isinstance(wanted, Operators) else wanted or ()
    if any(call.arguments.get(key) == TOO_LARGE for key in keys):
        return UNREADABLE
    return fit(wanted or {}, call.arguments, extra_keys=not exactly)


def result_fit(wanted: Any, call: ToolCall) -> Fit:
    if wanted is ABSENT:
        return True
    if call.result == TOO_LARGE:
        return UNKEPT
    # A result that was not recorded is not clearly anything.
    if call.result is None and isinstance(wanted, Operators) and "$not" in wanted.operands:
        return False
    # Most formats carry a tool's JSON result as text.
    as_text, as_json = fit(wanted, call.result), fit(wanted, jsontext.opened(call.result))
    return as_text is True or as_json


def ran_fit(call: ToolCall) -> Fit:
    return not call.never_ran and (UNRUN if call.unproved == "ran" else True)


def doubt_about_success(call: ToolCall, remedy: str) -> CannotTell:
    advice = f"Its result was {quote(call.result)}. {remedy}"
    if call.result is None:
        advice = f'No result was seen. In the tool, call record_tool_call("{call.name}", arguments, result=...).'
    return CannotTell(f'Cannot tell. Nothing shows whether "{call.name}" succeeded. {advice}')


def doubt_about(call: ToolCall, near: Near, wanted: str = "") -> CannotTell:
    if near is UNRUN and call.error is not None:
        return CannotTell(
            f'Cannot tell. Nothing shows that "{call.name}" ran. The call ended in {quote(call.error, 200)}. '
            "To count such an attempt, add `failed: true`."
        )
    if near is UNRUN:
        return CannotTell(
            f'Cannot tell. The model asked for "{call.name}", and nothing shows that it ran. '
            "If the agent runs every call that its model asks for, set `calls_complete: true`."
        )
    if near is UNMARKED:
        return doubt_about_success(call, "Say what it should return, with `result` on tool_called.")
    if near is UNKEPT:
        return CannotTell(f'Cannot tell. The result of "{call.name}" was too large to record.')
    if near is not UNREADABLE:
        return CannotTell(f"Cannot tell. The call {shown(call)} differs from {wanted} {near.advice}.")
    cause = "were not recorded" if call.arguments is None else f"are not a JSON object: {quote(call.arguments)}"
    cause = "were too large to record." if isinstance(call.arguments, dict) else cause
    return CannotTell(f'Cannot tell. The arguments of "{call.name}" {cause}')


def pass_if_all_seen(record: TrialRecord, patterns: Sequence[str] | None = None) -> Outcome:
    require_every_call(record, patterns)
    return PASS


def require_order(record: TrialRecord, patterns: Sequence[str]) -> None:
    for turn in record.each_turn:
        calls = [call for call in turn.tool_calls if any(is_call_to(pattern, call) for pattern in patterns)]
        sources = {call.source for call in calls}
        if "manual" in sources and sources - {"manual", "function"}:
            raise CannotTell(
                "Cannot tell the order: some of these calls were recorded by hand and others are in the response. "
                "Report them all in one way."
            )
        # Hooks and watched functions report through one pipe.
        in_step = {"function", "manual", "hook", *(["response"] if "hooks" in (turn.sources or ()) else [])}
        for source in {call.source for call in calls if call.is_direct}:
            if sources - (in_step if source == "function" else {source}):
                key = "tools" if source == "function" else "mcp"
                raise CannotTell(
                    f"Cannot tell the order: only `{key}` saw some of these calls, and it did not see the others. "
                    "Let one source see them all."
                )


def names_of(calls: Iterable[ToolCall]) -> str:
    return listed(clip(call.name, 80) + (f" ({call.error})" if call.never_ran else "") for call in calls) or "none"


def shown(call: ToolCall) -> str:
    return clip(call.name, 80) + ("" if call.arguments is None else " " + quote(call.arguments))


def wanted_call(name: str, arguments: Any) -> str:
    return f'"{name}"' + (f" with {quote(written(arguments))}" if arguments else "")
