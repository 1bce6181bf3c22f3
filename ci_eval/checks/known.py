"""Every check, by its name in the manifest."""

from functools import cached_property
from typing import Annotated, Any

from ci_eval.checks import budgets, command, json, judge, scored, text, tools, trajectory, world
from ci_eval.checks.base import Check, Graders, Outcome
from ci_eval.errors import CannotTell
from ci_eval.model.record import TrialRecord
from ci_eval.syntax.options import variant
from ci_eval.syntax.shapes import Invalid, Shape, list_of

CHECK = Shape(lambda node: DEFINITION.read(node), lambda: {"$ref": "#/$defs/check"})


class AnyOf(Check):
    """At least one of these checks passes."""

    kind = "any_of"
    value: Annotated[list[Check], list_of(CHECK)]

    def validate(self) -> None:
        if any("always" in check.given or "severity" in check.given for check in self.value):
            raise Invalid("put `severity` and `always` on any_of itself, not on the checks inside it")

    @property
    def reads_calls(self) -> bool:
        return any(check.reads_calls for check in self.value)

    @property
    def needs_state(self) -> bool:
        return any(check.needs_state for check in self.value)

    @cached_property
    def calls_out(self) -> bool:  # type: ignore[override]
        return any(check.calls_out for check in self.value)

    @cached_property
    def asks_judge(self) -> bool:  # type: ignore[override]
        return any(check.asks_judge for check in self.value)

    @property
    def kinds(self) -> set[str]:
        return {part.kind for part in self.parts()}

    def parts(self) -> list[Check]:
        return [self, *(part for check in self.value for part in check.parts())]

    def meaning(self) -> list[Any]:
        return [self.kind, [check.meaning() for check in self.value], self.always]

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        failures, doubts = [], []
        for check in self.value:
            try:
                outcome = check.evaluate(record, graders)
            except CannotTell as doubt:
                doubts.append(str(doubt))
                continue
            if outcome.passed:
                return outcome
            failures.append(outcome)
        message = "None of the alternatives passed: " + " | ".join([*doubts, *(f.message for f in failures)])
        if doubts:
            raise CannotTell(message)
        return Outcome(False, max(failure.score for failure in failures), message)


CHECKS: list[type[Check]] = [
    text.Contains,
    text.ContainsAny,
    text.NotContains,
    text.Exact,
    text.Regex,
    text.NotRegex,
    text.StartsWith,
    text.EndsWith,
    text.Length,
    text.NoReply,
    json.Json,
    json.JsonPath,
    json.JsonSchema,
    tools.ToolCalled,
    tools.ToolNotCalled,
    trajectory.NoTools,
    trajectory.MaxToolCalls,
    trajectory.OnlyTools,
    trajectory.ToolOrder,
    trajectory.NoFailedActions,
    world.Changes,
    command.CommandPasses,
    budgets.Succeeded,
    budgets.HasStatus,
    budgets.MaxTotalTokens,
    budgets.MaxCost,
    budgets.MaxSeconds,
    scored.Similarity,
    scored.Python,
    judge.Judge,
    AnyOf,
]
DEFINITION: Shape = variant("check", {check.kind: check for check in CHECKS})
