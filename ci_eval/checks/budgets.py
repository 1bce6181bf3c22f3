"""Checks on how a trial ended and what it spent."""

from typing import Annotated

from ci_eval.checks.base import PASS, BareCheck, Check, Graders, Outcome, fail, require_no_gap
from ci_eval.errors import CannotTell
from ci_eval.model.record import STATUSES, TrialRecord
from ci_eval.syntax.shapes import COUNT, Invalid, choice, number, one_or_more
from ci_eval.text.wording import clip


def ended_as(record: TrialRecord, statuses: list[str]) -> Outcome:
    if record.status in statuses:
        return PASS
    limit = ": it reached a limit on tokens or steps." if record.status == "truncated" else "."
    cause = f": {clip(record.error)}" if record.error else limit
    return fail(f'Expected status {" or ".join(statuses)}, but the turn ended as "{record.status}"{cause}')


class Succeeded(BareCheck):
    """The status is completed."""

    kind = "succeeded"

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        return ended_as(record, ["completed"])


class HasStatus(Check):
    """The status is this one, or one of these."""

    kind = "status"
    value: Annotated[list[str], one_or_more(choice(*STATUSES))]

    def validate(self) -> None:
        if set(self.value) == set(STATUSES):
            raise Invalid("cannot fail, since it lists every status")

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        return ended_as(record, self.value)


def _within(limit: float, spent: float, unit: str) -> Outcome:
    return PASS if spent <= limit else fail(f"Expected at most {limit:.10g} {unit}, but the trial took {spent:.10g}.")


class MaxTotalTokens(Check):
    """Input and output tokens add up to at most this."""

    kind = "max_total_tokens"
    only_worsens = True
    value: Annotated[int, COUNT]

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        if record.usage is None or record.usage.total <= self.value:
            require_no_gap(record, "tokens")
        if record.usage is None:
            raise CannotTell('The agent reported no token count. Return "usage": {"input_tokens", "output_tokens"}.')
        return _within(self.value, record.usage.total, "tokens")


class MaxCost(Check):
    """The trial cost at most this."""

    kind = "max_cost"
    only_worsens = True
    value: Annotated[float, number()]

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        if record.cost is None or record.cost <= self.value:
            require_no_gap(record, "cost", "tokens")
        if record.cost is None:
            raise CannotTell(
                'The agent reported no cost. Return "cost", or return "usage" and give the target a `price`.'
            )
        return _within(self.value, record.cost, "in cost")


class MaxSeconds(Check):
    """The trial took at most this many seconds."""

    kind = "max_seconds"
    only_worsens = True
    value: Annotated[float, number(above=True)]

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        if not all(turn.seconds for turn in record.each_turn):
            raise CannotTell('The trial was not timed. Give each recorded line its "seconds".')
        return _within(self.value, record.seconds, "seconds")
