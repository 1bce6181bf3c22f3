"""Checks that a call was made, or was not."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from ci_eval.checks.base import PASS, Bounds, Check, Graders, Outcome, fail
from ci_eval.checks.matching import ABSENT, MATCHER, all_of, any_of, written
from ci_eval.checks.tool_calls import (
    TOOL,
    UNKNOWN,
    UNMARKED,
    ToolCheck,
    With,
    arguments_fit,
    doubt_about,
    doubt_about_success,
    names_of,
    pass_if_all_seen,
    ran_fit,
    require_order,
    result_fit,
    shown,
    wanted_call,
)
from ci_eval.errors import CannotTell
from ci_eval.evidence.questions import require_every_call
from ci_eval.evidence.tool_names import Fit, Near, call_fit, is_call_to, is_glob, is_named, near_spelling
from ci_eval.model.record import ToolCall, TrialRecord
from ci_eval.syntax.options import Record, read_record, record_shape
from ci_eval.syntax.shapes import COUNT, FLAG, NAME, either, is_mapping, list_of, one_or_more
from ci_eval.text.wording import count, listed, quote

Failed = Annotated[bool | None, FLAG, "Whether the call has an error."]
Pending = Annotated[bool | None, FLAG, "Whether the call awaits approval."]
Result = Annotated[Any, MATCHER, "What the tool returned. Extra keys are allowed."]


def _state_fit(call: ToolCall, failed: bool | None, pending: bool | None, result: Any = ABSENT) -> Fit:
    if pending not in (None, call.pending):
        return False
    # The user knows what success looks like, so a result that they ask for is proof of it.
    is_proved = failed is False and result is not ABSENT and call.result is not None
    if failed is not None and call.may_have_failed and not is_proved:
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
    result: Result = ABSENT
    failed: Failed = None
    pending: Pending = None
    times: Annotated[Bounds | None, TIMES, "How many calls match: a number, or {min, max}."] = None

    @property
    def forbids(self) -> bool:
        return self.times is not None and self.times.max == 0

    @property
    def limited_tools(self) -> Sequence[str]:
        names = self.value if isinstance(self.value, list) else [self.value]
        return names if self.times and self.times.max < float("inf") else ()

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        if isinstance(self.value, list):
            return _all_of([self._of_one(*listing) for listing in Counter(self.value).items()], record, graders)
        least, most = (self.times.min, self.times.max) if self.times else (1, float("inf"))
        fits = [(call, self._fit(call)) for call in record.tool_calls if call_fit(self.value, call)]
        sure = sum(found is True for _, found in fits)
        near = [(call, found) for call, found in fits if isinstance(found, Near)]
        unknown = [(call, found) for call, found in near if found in UNKNOWN]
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
        doubts = [(c, why) for c, why in near if not sure or why in UNKNOWN or not is_call_to(self.value, c)]
        if sure + len(doubts) > most:
            raise doubt_about(*doubts[0], wanted_call(self.value, self.with_))
        if not least:
            _require_right_spelling(record, [self.value], self.with_)
        return pass_if_all_seen(record, [self.value])

    def _of_one(self, name: str, listings: int) -> "ToolCalled":
        """A tool that is listed twice needs two calls, unless `times` says how many."""
        if self.times or listings == 1:
            return self.replacing(value=name)
        return self.replacing(value=name, times=read_record(Bounds, {"min": listings}))

    def _fit(self, call: ToolCall) -> Fit:
        # To ask for a forbidden call is enough, and a check of failure is about calls that never ran too.
        ran = self.forbids or self.failed or self.pending or ran_fit(call)
        if not ran or not (state := _state_fit(call, self.failed, self.pending, self.result)):
            return False
        arguments = arguments_fit(self.with_, call, exactly=self.exact_arguments)
        is_bounded = self.times is not None and self.times.max < float("inf")
        lacks_result = self.result is not ABSENT and call.result is None and call.may_have_failed
        result = UNMARKED if is_bounded and lacks_result else result_fit(self.result, call)
        return all_of([call_fit(self.value, call), result, arguments, ran, state])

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
        failure = call.error if call.never_ran else "failed"
        state = f" ({failure})" if call.error is not None else " (pending)" if call.pending else ""
        result = " (no result was recorded)" if call.result is None else f" → {quote(call.result)}"
        return shown(call) + state + ("" if self.result is ABSENT else result)


class Guard(Record):
    name: Annotated[str, NAME, "The tool."]
    with_: With = None
    result: Result = ABSENT

    def fit(self, call: ToolCall) -> Fit:
        """Whether this call is the one that must come first, and succeeded."""
        if not is_call_to(self.name, call) or not (state := _state_fit(call, False, False, self.result)):
            return False
        result = True if state is UNMARKED else result_fit(self.result, call) is True
        found = all_of([arguments_fit(self.with_, call), result, state])
        return found if found is True or found in UNKNOWN else False


class ToolNotCalled(ToolCheck):
    """No call to these tools matches."""

    kind = "tool_not_called"
    value: Annotated[list[str], one_or_more(TOOL)]
    with_: With = None
    failed: Failed = None
    pending: Pending = None
    before: Annotated[
        str | Guard | None,
        either(NAME, record_shape(Guard), is_mapping),
        "Forbid the call only until a call to this tool has succeeded: a name, or {name, with, result}.",
    ] = None

    @property
    def forbids(self) -> bool:
        return True

    @property
    def limited_tools(self) -> Sequence[str]:
        return self.value

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        guard = Guard({"name": self.before}) if isinstance(self.before, str) else self.before
        calls = record.tool_calls
        if guard:
            require_order(record, [guard.name, *self.value])
        fits = [(call, self._fit(call)) for call in _unguarded(calls, guard, counts_unknown=False)]
        # A guard that may have succeeded leaves fewer calls surely before it.
        sure = set(map(id, _unguarded(calls, guard, counts_unknown=True)))
        if made := [call for call, found in fits if found is True and id(call) in sure]:
            if guard:
                require_every_call(record, [guard.name])
            when = f" before {_described(guard)} had succeeded" if guard else ""
            return fail(f"Forbidden tool call{when}: {listed(map(shown, made), 3)}")
        for call, found in fits:
            if isinstance(found, Near):
                raise self._doubt_about(call, found)
            if found and guard:
                raise _doubt_about_guard(guard, calls)
        _require_right_spelling(record, self.value, self.with_)
        return pass_if_all_seen(record, self.value)

    def _doubt_about(self, call: ToolCall, near: Near) -> CannotTell:
        if near is UNMARKED:
            return doubt_about_success(call, "In place of `failed`, use tool_called with `result` and `times: 0`.")
        return doubt_about(call, near, f"the forbidden {wanted_call(listed(self.value), self.with_)}")

    def _is_named(self, call: ToolCall) -> Fit:
        return any_of(call_fit(pattern, call) for pattern in self.value)

    def _fit(self, call: ToolCall) -> Fit:
        named = self._is_named(call)
        if not named or not (state := _state_fit(call, self.failed, self.pending)):
            return False
        return all_of([named, arguments_fit(self.with_, call), state])


def _unguarded(calls: Sequence[ToolCall], guard: Guard | None, *, counts_unknown: bool) -> Sequence[ToolCall]:
    """The calls that were asked for before the model could know that the guard had succeeded."""
    guards: list[ToolCall] = []
    unguarded = []
    for call in calls:
        is_guard = guard and ((found := guard.fit(call)) is True or (found and counts_unknown))
        if not guards:
            unguarded += [] if is_guard else [call]
        elif call.step and guards[0].step:
            unguarded += [call] if call.step == guards[0].step else []
        elif sum(name in guards[0].names for name in call.during or ()) >= len(guards):
            unguarded.append(call)
        if is_guard:
            guards.append(call)
    return unguarded


def _described(guard: Guard) -> str:
    result = "" if guard.result is ABSENT else f", result: {quote(written(guard.result))},"
    return wanted_call(guard.name, guard.with_) + result


def _doubt_about_guard(guard: Guard, calls: Sequence[ToolCall]) -> CannotTell:
    call, near = next((call, near) for call in calls if isinstance(near := guard.fit(call), Near))
    if near is not UNMARKED:
        return doubt_about(call, near)
    return doubt_about_success(call, f"Say what success looks like: `before: {{name: {guard.name}, result: ...}}`.")
