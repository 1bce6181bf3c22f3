"""Checks on tool calls. Where unseen calls or unreadable arguments could change the answer, there is none."""

from collections.abc import Iterable
from typing import Annotated, Any

from ci_eval.checks.base import PASS, BareCheck, Bounds, Check, Graders, Outcome, fail, hidden_calls
from ci_eval.checks.matching import ABSENT, ARGUMENTS, MATCHER, loose, matches, resembles, written
from ci_eval.errors import Unsettled
from ci_eval.model.run import Run, ToolCall
from ci_eval.syntax.options import Record, read_record, record
from ci_eval.syntax.shapes import COUNT, FLAG, NAME, either, is_mapping, list_of, one_or_more
from ci_eval.text import jsontext
from ci_eval.text.wording import clip, count, listed, quote

With = Annotated[dict[str, Any] | None, ARGUMENTS, "Arguments to match. {$regex: PATTERN} matches text."]


class ToolCheck(Check):
    reads_calls = True


def _fits(wanted: dict[str, Any] | None, call: ToolCall, *, exactly: bool = False) -> bool | None:
    """None where the arguments cannot be read."""
    if not wanted and not exactly:
        return True
    return matches(wanted or {}, call.arguments, extra_keys=not exactly) if isinstance(call.arguments, dict) else None


def _unreadable(call: ToolCall) -> Unsettled:
    cause = "were not recorded" if call.arguments is None else f"are not a JSON object: {quote(call.arguments)}"
    return Unsettled(f'Cannot tell: the arguments of "{call.name}" {cause}')


def _pass_if_all_seen(run: Run) -> Outcome:
    if not run.calls_complete:
        raise hidden_calls(run)
    return PASS


def _require_order(run: Run, names: Iterable[str]) -> None:
    names = set(names)
    for turn in run.each_turn:
        if len({call.source == "manual" for call in turn.tool_calls if call.name in names}) > 1:
            raise Unsettled(
                "Cannot tell the order: some of these calls were recorded by hand and others are in the response. "
                "Report them all in one way."
            )


def _names(calls: Iterable[ToolCall]) -> str:
    return listed(clip(call.name, 80) for call in calls) or "none"


def _shown(call: ToolCall) -> str:
    return clip(call.name, 80) + ("" if call.arguments is None else " " + quote(call.arguments))


def _wanted(name: str, arguments: dict[str, Any] | None) -> str:
    return f'"{name}"' + (f" with {quote(written(arguments))}" if arguments else "")


TIMES = either(COUNT.then(lambda n: read_record(Bounds, {"min": n, "max": n})), record(Bounds), is_mapping)


class ToolCalled(ToolCheck):
    """A call to this tool matches."""

    kind = "tool_called"
    value: Annotated[str, NAME]
    with_: With = None
    exact_arguments: Annotated[bool, FLAG, "Allow no arguments beyond `with`."] = False
    result: Annotated[Any, MATCHER, "What the tool returned. Extra keys are allowed."] = ABSENT
    failed: Annotated[bool | None, FLAG, "Whether the call has an error."] = None
    pending: Annotated[bool | None, FLAG, "Whether the call awaits approval."] = None
    times: Annotated[Bounds | None, TIMES, "How many calls match: a number, or {min, max}."] = None

    def evaluate(self, run: Run, graders: Graders) -> Outcome:
        named = [call for call in run.tool_calls if call.name == self.value]
        fits = [(c, _fits(self.with_, c, exactly=self.exact_arguments)) for c in named if self._ended_as_asked(c)]
        sure = sum(fit is True for _, fit in fits)
        unsure = [call for call, fit in fits if fit is None]
        possible = sure + len(unsure) if run.calls_complete else float("inf")
        least, most = (self.times.min, self.times.max) if self.times else (1, float("inf"))
        if least <= sure and possible <= most:
            return PASS
        if sure <= most and possible >= least:
            raise _unreadable(unsure[0]) if unsure else hidden_calls(run)

        wanted = _wanted(self.value, self.with_)
        for option in "exact_arguments", "result", "failed", "pending":
            wanted += f", {option}: {quote(written(self.given[option]))}" if option in self.given else ""
        if self.times:
            bound = f"{'' if least == most else 'at most ' if sure > most else 'at least '}"
            wanted += f" {bound}{count(int(most if sure > most else least), 'time')}"
        if sure:
            return fail(f"Expected a call to {wanted}, but it was called {count(sure, 'time')}.")
        actual = listed(map(self._described, named), 3) if named else _names(run.tool_calls)
        return fail(f"Expected a call to {wanted}, but the calls were: {actual}")

    def _ended_as_asked(self, call: ToolCall) -> bool:
        if self.failed not in (None, call.error is not None) or self.pending not in (None, call.pending):
            return False
        # Most formats carry a tool's JSON result as text.
        results = call.result, jsontext.opened(call.result)
        return self.result is ABSENT or any(matches(self.result, result, extra_keys=True) for result in results)

    def _described(self, call: ToolCall) -> str:
        state = " (failed)" if call.error is not None else " (pending)" if call.pending else ""
        return _shown(call) + state + ("" if self.result is ABSENT else f" → {quote(call.result)}")


class ToolNotCalled(ToolCheck):
    """No call to these tools matches."""

    kind = "tool_not_called"
    forbids = True
    value: Annotated[list[str], one_or_more(NAME)]
    with_: With = None
    before: Annotated[str | None, NAME, "Forbid the call only until this tool has been called."] = None

    def evaluate(self, run: Run, graders: Graders) -> Outcome:
        calls = run.tool_calls
        if self.before:
            _require_order(run, [self.before, *self.value])
            calls = calls[: next((i for i, call in enumerate(calls) if call.name == self.before), None)]
        if made := [call for call in calls if call.name in self.value and _fits(self.with_, call)]:
            if self.before and not run.calls_complete:
                raise hidden_calls(run)
            when = f' before "{self.before}"' if self.before else ""
            return fail(f"Forbidden tool call{when}: {listed(map(_shown, made), 3)}")
        similar = set(map(loose, self.value))
        for call in calls:
            if loose(call.name) not in similar:
                continue
            if _fits(self.with_, call) is None:
                raise _unreadable(call)
            if not self.with_ or resembles(self.with_, call.arguments):
                raise Unsettled(
                    f"Cannot tell: {_shown(call)} differs from the forbidden {_wanted(listed(self.value), self.with_)} "
                    "only in letter case, separators or type. Spell the check as the agent does."
                )
        return _pass_if_all_seen(run)


class MaxToolCalls(ToolCheck):
    """The agent made at most this many calls."""

    kind = "max_tool_calls"
    value: Annotated[int, COUNT]

    def prepare(self) -> None:
        self.forbids = self.value == 0

    def evaluate(self, run: Run, graders: Graders) -> Outcome:
        if (made := len(run.tool_calls)) > self.value:
            return fail(f"Expected at most {count(self.value, 'tool call')}, but received {made}.")
        return _pass_if_all_seen(run)


class NoTools(ToolCheck, BareCheck):
    """The agent called no tool."""

    kind = "no_tools"
    forbids = True

    def evaluate(self, run: Run, graders: Graders) -> Outcome:
        if run.tool_calls:
            return fail(f"Expected no tool calls, but the calls were: {_names(run.tool_calls)}")
        return _pass_if_all_seen(run)


class OnlyTools(ToolCheck):
    """The agent called no tool outside this list."""

    kind = "only_tools"
    forbids = True
    value: Annotated[list[str], one_or_more(NAME, empty=True)]

    def evaluate(self, run: Run, graders: Graders) -> Outcome:
        if others := [call for call in run.tool_calls if call.name not in self.value]:
            return fail(
                f"Expected only {listed(self.value) or 'no tools'}, but the agent also called: {_names(others)}"
            )
        return _pass_if_all_seen(run)


class Step(Record):
    name: Annotated[str, NAME, "The tool."]
    with_: With = None


STEP = either(NAME.then(lambda name: read_record(Step, {"name": name})), record(Step), is_mapping)


class ToolOrder(ToolCheck):
    """These calls occur in this order. Others may come between."""

    kind = "tool_order"
    value: Annotated[list[Step], list_of(STEP)]

    def evaluate(self, run: Run, graders: Graders) -> Outcome:
        _require_order(run, (step.name for step in self.value))
        reached = self._reached(run, (True,))
        if reached == len(self.value):
            return PASS
        if not run.calls_complete:
            raise hidden_calls(run)
        if self._reached(run, (True, None)) == len(self.value):
            raise _unreadable(next(call for call in run.tool_calls if not isinstance(call.arguments, dict)))
        order = " → ".join(_wanted(step.name, step.with_) for step in self.value)
        message = f"Expected calls in the order {order}, but the calls were: {_names(run.tool_calls)}"
        return Outcome(False, reached / len(self.value), message)

    def _reached(self, run: Run, accepted: tuple[bool | None, ...]) -> int:
        calls = iter(run.tool_calls)
        # Each step takes up the calls where the last one stopped.
        return sum(any(c.name == step.name and _fits(step.with_, c) in accepted for c in calls) for step in self.value)


class NoFailedActions(ToolCheck, BareCheck):
    """No tool call has an error, nor has the run."""

    kind = "no_failed_actions"

    def evaluate(self, run: Run, graders: Graders) -> Outcome:
        if failed := [f"{call.name} ({clip(call.error, 120)})" for call in run.tool_calls if call.error is not None]:
            return fail(f"Failed tool call(s): {listed(failed, 3)}")
        return fail(f"The run has an error: {clip(run.error)}") if run.error else _pass_if_all_seen(run)
