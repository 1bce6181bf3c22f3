"""Checks that a call was made, or was not."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Annotated, Any

from ci_eval.checks.base import PASS, Bounds, Check, Graders, Outcome, fail
from ci_eval.checks.matching import ABSENT, MATCHER, Operators, all_of, any_of, fit, written
from ci_eval.checks.tool_calls import (
    TOOL,
    UNMARKED,
    UNREADABLE,
    ToolCheck,
    With,
    arguments_fit,
    doubt_about,
    names_of,
    pass_if_all_seen,
    require_order,
    shown,
    wanted_call,
)
from ci_eval.errors import CannotTell
from ci_eval.evidence.questions import may_have_failed, require_every_call, require_every_outcome
from ci_eval.evidence.tool_names import Fit, Near, call_fit, is_call_to, is_glob, is_named, near_spelling
from ci_eval.model.record import ToolCall, TrialRecord
from ci_eval.syntax.options import read_record, record_shape
from ci_eval.syntax.shapes import COUNT, FLAG, NAME, either, is_mapping, list_of, one_or_more
from ci_eval.text import jsontext
from ci_eval.text.wording import count, listed, quote

Failed = Annotated[bool | None, FLAG, "Whether the call has an error."]
Pending = Annotated[bool | None, FLAG, "Whether the call awaits approval."]
# Not near misses: the call may match exactly.
_UNKNOWN = UNREADABLE, UNMARKED


def _state_fit(call: ToolCall, failed: bool | None, pending: bool | None) -> Fit:
    if pending not in (None, call.pending):
        return False
    if failed is not None and may_have_failed(call):
        return UNMARKED
    return failed in (None, call.error is not None)


def _require_right_spelling(record: TrialRecord, patterns: Iterable[str], arguments: Any) -> None:
    """A forbidden name with a slip in it would pass for ever."""
    if not record.offered:
        return
    for pattern in patterns:
        tools = [name for name in record.offered if is_named(pattern, name)]
        if not tools and not is_glob(pattern) and (meant := near_spelling(pattern, record.offered)):
            raise CannotTell(f'Cannot tell. The agent has no tool "{pattern}". If you mean {quote(meant)}, write that.')
        known = [key for name in tools for key in record.offered[name] or ()]
        for key in arguments if isinstance(arguments, dict) else ():
            if key not in known and (meant := near_spelling(key, known)):
                raise CannotTell(f'Cannot tell. "{pattern}" takes no "{key}". If you mean {quote(meant)}, write that.')


def _all_of(checks: Sequence[Check], record: TrialRecord, graders: Graders) -> Outcome:
    """A failure stands whatever cannot be told of the others."""
    failures, doubts = [], []
    for check in checks:
        try:
            if not (outcome := check.evaluate(record, graders)).passed:
                failures.append(outcome.message)
        except CannotTell as doubt:
            doubts.append(doubt)
    if failures:
        return Outcome(False, 1 - (len(failures) + len(doubts)) / len(checks), "\n".join(failures))
    if doubts:
        raise doubts[0]
    return PASS


TIMES = either(COUNT.then(lambda n: read_record(Bounds, {"min": n, "max": n})), record_shape(Bounds), is_mapping)


class ToolCalled(ToolCheck):
    """A call to this tool matches, or one to each of these tools."""

    kind = "tool_called"
    value: Annotated[Any, either(TOOL, list_of(TOOL), lambda node: isinstance(node, list | tuple))]
    with_: With = None
    exact_arguments: Annotated[bool, FLAG, "Allow no arguments beyond `with`."] = False
    result: Annotated[Any, MATCHER, "What the tool returned. Extra keys are allowed."] = ABSENT
    failed: Failed = None
    pending: Pending = None
    times: Annotated[Bounds | None, TIMES, "How many calls match: a number, or {min, max}."] = None

    @property
    def forbids(self) -> bool:
        return self.times is not None and self.times.max == 0

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        if isinstance(self.value, list):
            return _all_of([self.replacing(value=name) for name in self.value], record, graders)
        least, most = (self.times.min, self.times.max) if self.times else (1, float("inf"))
        fits = [(call, self._fit(call)) for call in record.tool_calls if call_fit(self.value, call)]
        sure = sum(found is True for _, found in fits)
        near = [(call, found) for call, found in fits if isinstance(found, Near)]
        unknown = [(call, found) for call, found in near if found in _UNKNOWN]
        if sure > most:
            return self._failure(record, sure, least, most)
        if sure < least:
            if sure + len(unknown) >= least:
                raise doubt_about(*unknown[0])
            require_every_call(record, [self.value])
            return self._failure(record, sure, least, most)
        if most == float("inf"):
            return PASS
        # A near miss never counts towards the least. Other arguments are other calls if some call has the right ones.
        doubts = [(c, why) for c, why in near if not sure or why in _UNKNOWN or not is_call_to(self.value, c)]
        if sure + len(doubts) > most:
            raise doubt_about(*doubts[0], wanted_call(self.value, self.with_))
        if not least:
            _require_right_spelling(record, [self.value], self.with_)
        return pass_if_all_seen(record, [self.value])

    def _fit(self, call: ToolCall) -> Fit:
        if not (state := _state_fit(call, self.failed, self.pending)):
            return False
        arguments = arguments_fit(self.with_, call, exactly=self.exact_arguments)
        return all_of([call_fit(self.value, call), self._result_fit(call), arguments, state])

    def _result_fit(self, call: ToolCall) -> Fit:
        if self.result is ABSENT:
            return True
        # A result that was not recorded is not clearly anything.
        if call.result is None and isinstance(self.result, Operators) and "$not" in self.result.operands:
            return False
        # Most formats carry a tool's JSON result as text.
        as_text, as_json = fit(self.result, call.result), fit(self.result, jsontext.opened(call.result))
        return as_text is True or as_json

    def _failure(self, record: TrialRecord, sure: int, least: int, most: float) -> Outcome:
        wanted = wanted_call(self.value, self.with_)
        for option in "exact_arguments", "result", "failed", "pending":
            wanted += f", {option}: {quote(written(self.given[option]))}" if option in self.given else ""
        if self.times:
            bound = "" if least == most else "at most " if sure > most else "at least "
            wanted += f" {bound}{count(int(most if sure > most else least), 'time')}"
        if sure:
            return fail(f"Expected a call to {wanted}, but it was called {count(sure, 'time')}.")
        named = [call for call in record.tool_calls if is_call_to(self.value, call)]
        actual = listed(map(self._described, named), 3) if named else names_of(record.tool_calls)
        return fail(f"Expected a call to {wanted}, but the calls were: {actual}")

    def _described(self, call: ToolCall) -> str:
        state = " (failed)" if call.error is not None else " (pending)" if call.pending else ""
        result = " (no result was recorded)" if call.result is None else f" → {quote(call.result)}"
        return shown(call) + state + ("" if self.result is ABSENT else result)


class ToolNotCalled(ToolCheck):
    """No call to these tools matches."""

    kind = "tool_not_called"
    value: Annotated[list[str], one_or_more(TOOL)]
    with_: With = None
    failed: Failed = None
    pending: Pending = None
    before: Annotated[str | None, NAME, "Forbid the call only until a call to this tool has succeeded."] = None

    @property
    def forbids(self) -> bool:
        return True

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        fits = [(call, found) for call in self._unguarded(record) if (found := self._fit(call))]
        if made := [call for call, found in fits if found is True]:
            if self.before:
                require_every_call(record, [self.before])
                self._require_known_guards(record, made[0])
            when = f' before "{self.before}" had succeeded' if self.before else ""
            return fail(f"Forbidden tool call{when}: {listed(map(shown, made), 3)}")
        for call, near in fits:
            assert isinstance(near, Near)
            raise doubt_about(call, near, f"the forbidden {wanted_call(listed(self.value), self.with_)}")
        _require_right_spelling(record, self.value, self.with_)
        if self.failed is not None and any(self._is_named(call) for call in record.tool_calls):
            require_every_outcome(record)
        return pass_if_all_seen(record, self.value)

    def _is_named(self, call: ToolCall) -> Fit:
        return any_of(call_fit(pattern, call) for pattern in self.value)

    def _fit(self, call: ToolCall) -> Fit:
        named = self._is_named(call)
        if not named or not (state := _state_fit(call, self.failed, self.pending)):
            return False
        return all_of([named, arguments_fit(self.with_, call), state])

    def _require_known_guards(self, record: TrialRecord, made: ToolCall) -> None:
        for call in takewhile(lambda call: call is not made, record.tool_calls):
            if self.before and is_call_to(self.before, call) and may_have_failed(call):
                raise doubt_about(call, UNMARKED)

    def _unguarded(self, record: TrialRecord) -> Sequence[ToolCall]:
        """The calls that were asked for before the model could know that `before` had succeeded."""
        calls = record.tool_calls
        if not self.before:
            return calls
        require_order(record, [self.before, *self.value])
        for place, guard in enumerate(calls):
            if is_call_to(self.before, guard) and _state_fit(guard, failed=False, pending=False) is True:
                return [*calls[:place], *(call for call in calls[place + 1 :] if call.step and call.step == guard.step)]
        return calls
