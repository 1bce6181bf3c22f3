"""What one trial's checks can call on: the judge, the user's functions, and commands."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from ci_eval.checks.base import Check, Ran
from ci_eval.errors import CannotTell, CapReached, NoResponse, Outage, ProviderDown, RunError
from ci_eval.manifest.fingerprints import check_hash
from ci_eval.manifest.suite import Case
from ci_eval.model.record import TrialRecord, total_usage
from ci_eval.model.results import CheckResult, Trial
from ci_eval.targets.context import TrialContext
from ci_eval.trial.commands import Commands
from ci_eval.trial.helpers import Helpers, spent_on
from ci_eval.trial.world import OpenWorld

_GONE = "It cannot be graded again, since it looks at the world that the trial left."


class TrialGraders:
    def __init__(self, case: Case, context: TrialContext, helpers: Helpers, world: OpenWorld | None = None) -> None:
        """With no `world`, a stored record is being graded."""
        self._case, self._context, self._helpers, self._world = case, context, helpers, world
        self._answers: list[TrialRecord] = []
        # An outage of the judge outlasted its retries.
        self._gave_up = False
        self.has_asked_judge = False
        # The results that were had ahead of the others, by their place among the `placed_checks`.
        self.ahead: dict[int, CheckResult] = {}

    def ask_judge(self, prompt: str) -> TrialRecord:
        if not self._helpers.judge:
            raise CannotTell("There is no judge.")
        self.has_asked_judge = True
        try:
            self._answers.append(self._helpers.judge.ask(self._context, prompt))
        except Outage as outage:
            self._gave_up = True
            raise CannotTell(f"The judge gave no answer: {outage}") from None
        except (ProviderDown, CapReached) as error:
            if self._helpers.is_one_trial:  # There is no run to stop, so it costs only this check.
                raise CannotTell(str(error)) from None
            raise
        except RunError as error:
            raise CannotTell(f"The judge cannot start: {error}") from None
        return self._answers[-1]

    def once(self, key: bytes, examine: Callable[[], str | None]) -> str | None:
        judge, context = self._helpers.judge, self._context
        # A stored answer is from a judge that had got its examples right.
        if not judge or (context.cassette.is_replaying and judge.target.sees_model):
            return None
        self._context = replace(context, cassette=context.cassette.only_counting())
        try:
            mistake = judge.examined(key, examine)
        finally:
            self._context = context
        if mistake:
            context.cassette.forget("judge")
        return mistake

    def signature(self, check: Check) -> str | None:
        """What identifies a check that a later run could not grade again, or only at a price."""
        if check.asks_judge or "command" in check.kinds or ("python" in check.kinds and self._case.world):
            return check_hash(check, self._helpers.judge.endpoint if self._helpers.judge else None)
        return None

    def call_function(self, function: Any, record: TrialRecord, options: dict[str, Any]) -> Any:
        if self._case.world and not self._world:
            raise CannotTell(_GONE)
        if self._world and self._world.has_lost_memory:
            raise CannotTell("The trial's worker has ended, and its memory with it.")
        request = {"op": "check", "function": function, "run": record, "options": options}
        call = request, self._case.timeout, getattr(function, "__name__", function)
        try:
            if self._world:
                return self._world.caller.call(*call)
            with closing(self._helpers.new_caller()) as caller:
                return caller.call(*call)
        except NoResponse as error:
            raise CannotTell(str(error)) from None

    def run_command(self, words: list[str], record: TrialRecord) -> Ran:
        if self._case.world and not self._world:
            raise CannotTell(_GONE)
        self._helpers.require_running()
        commands = self._world.commands if self._world else Commands(self._case)
        if not self._world:
            commands.find(self._helpers.environment, None)
        return commands.run(words, encode(record).decode())

    def with_spending(self, trial: Trial) -> Trial:
        """Added to what the judge cost it in a lost run."""
        usage, cost = spent_on(self._answers)
        usage = total_usage([part for part in (trial.judge_usage, usage) if part])
        cost = (trial.judge_cost or 0) + (cost or 0) or None
        return replace(trial, outage=self._gave_up, judge_usage=usage, judge_cost=cost)
