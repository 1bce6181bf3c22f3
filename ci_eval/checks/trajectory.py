"""Checks on the calls as a whole: how many, which, in what order, and whether any failed."""

from collections.abc import Sequence
from typing import Annotated

from msgspec.structs import replace

from ci_eval.checks.base import PASS, BareCheck, Graders, Outcome, fail
from ci_eval.checks.matching import all_of
from ci_eval.checks.tool_calls import (
    TOOL,
    UNKNOWN,
    ToolCheck,
    With,
    arguments_fit,
    doubt_about,
    doubt_about_success,
    names_of,
    pass_if_all_seen,
    ran_fit,
    require_order,
    wanted_call,
)
from ci_eval.evidence.questions import require_every_call
from ci_eval.evidence.tool_names import Fit, Near, is_call_to, is_named
from ci_eval.model.record import ToolCall, TrialRecord
from ci_eval.syntax.options import Record, read_record, record_shape
from ci_eval.syntax.shapes import COUNT, NAME, Invalid, either, is_mapping, list_of, one_or_more
from ci_eval.text.wording import clip, count, listed
from ci_eval.worker.watched import ANY_TOOL


class _LimitOnAnyTool(ToolCheck):
    @property
    def limited_tools(self) -> Sequence[str]:
        return (ANY_TOOL,)


class MaxToolCalls(_LimitOnAnyTool):
    """The agent made at most this many calls."""

    kind = "max_tool_calls"
    value: Annotated[int, COUNT]

    @property
    def forbids(self) -> bool:
        return self.value == 0

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        if (made := len(record.tool_calls)) > self.value:
            return fail(f"Expected at most {count(self.value, 'tool call')}, but received {made}.")
        return pass_if_all_seen(record)


class NoTools(_LimitOnAnyTool, BareCheck):
    """The agent called no tool."""

    kind = "no_tools"

    @property
    def forbids(self) -> bool:
        return True

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        if record.tool_calls:
            return fail(f"Expected no tool calls, but the calls were: {names_of(record.tool_calls)}")
        return pass_if_all_seen(record)


class OnlyTools(_LimitOnAnyTool):
    """The agent called no tool outside this list."""

    kind = "only_tools"
    value: Annotated[list[str], one_or_more(TOOL, empty=True)]

    @property
    def forbids(self) -> bool:
        return True

    def validate(self) -> None:
        if "*" in self.value:
            raise Invalid('cannot fail, since "*" allows every tool')

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        if others := [call for call in record.tool_calls if not any(is_call_to(name, call) for name in self.value)]:
            return fail(
                f"Expected only {listed(self.value) or 'no tools'}, but the agent also called: {names_of(others)}"
            )
        # An unseen call to a tool that is allowed changes nothing.
        gaps = (gap for gap in record.gaps if not (gap.tool and any(is_named(name, gap.tool) for name in self.value)))
        return pass_if_all_seen(replace(record, gaps=tuple(gaps)))


class Step(Record):
    name: Annotated[str, NAME, "The tool."]
    with_: With = None

    def fit(self, call: ToolCall) -> Fit:
        return is_call_to(self.name, call) and all_of([arguments_fit(self.with_, call), ran_fit(call)])


STEP = either(NAME.then(lambda name: read_record(Step, {"name": name})), record_shape(Step), is_mapping)


class ToolOrder(ToolCheck):
    """These calls occur in this order. Others may come between."""

    kind = "tool_order"
    value: Annotated[list[Step], list_of(STEP)]

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        require_order(record, [step.name for step in self.value])
        reached = self._reached(record, (True,))
        if reached == len(self.value):
            return PASS
        require_every_call(record, [step.name for step in self.value])
        if self._reached(record, (True, *UNKNOWN)) == len(self.value):
            fits = ((call, step.fit(call)) for call in record.tool_calls for step in self.value)
            raise next(doubt_about(call, near) for call, near in fits if isinstance(near, Near) and near in UNKNOWN)
        order = " → ".join(wanted_call(step.name, step.with_) for step in self.value)
        message = f"Expected calls in the order {order}, but the calls were: {names_of(record.tool_calls)}"
        return Outcome(False, reached / len(self.value), message)

    def _reached(self, record: TrialRecord, accepted: tuple[Fit, ...]) -> int:
        calls = iter(record.tool_calls)
        # Each step takes up the calls where the last one stopped.
        return sum(any(step.fit(call) in accepted for call in calls) for step in self.value)


class NoFailedActions(ToolCheck, BareCheck):
    """No tool call has an error, nor has the trial."""

    kind = "no_failed_actions"
    only_worsens = True

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        if failed := [f"{call.name} ({clip(call.error, 120)})" for call in record.tool_calls if call.error is not None]:
            return fail(f"Failed tool call(s): {listed(failed, 3)}")
        if record.error:
            return fail(f"The trial has an error: {clip(record.error)}")
        require_every_call(record)
        for call in record.tool_calls:
            if call.may_have_failed:
                raise doubt_about_success(call, "In place of this check, use tool_called with the `result` you expect.")
        return PASS
