"""The judge and custom checks, each started when it is first needed."""

import threading
from typing import Any

from ci_eval.errors import CannotGate, NoResponse, Unsettled
from ci_eval.manifest.suite import Case, Endpoint
from ci_eval.model.results import Trial
from ci_eval.model.run import Run, total_usage
from ci_eval.targets.base import Place, Session, Target
from ci_eval.targets.pool import Pool
from ci_eval.targets.python import Python


def start(endpoint: Endpoint, place: Place) -> None:
    if endpoint.unset:
        raise CannotGate(endpoint.unset)
    try:
        endpoint.target.start(place)
    except CannotGate as error:
        raise CannotGate(f"{endpoint.where}: {error}") from None


class Helpers:
    """What the trials of one suite share."""

    def __init__(self, target: Target, judge: Endpoint | None, place: Place) -> None:
        # Custom checks run in the agent's interpreter, but in workers of their own.
        self._python = target if isinstance(target, Python) else Python()
        self._judge, self._place = judge, place
        self._lock = threading.Lock()
        self._pool: Pool | None = None
        self._judge_started = False
        self._judge_failure: str | None = None

    def judge(self) -> Target:
        if not self._judge:
            raise Unsettled("There is no judge.")
        with self._lock:
            if not self._judge_started:
                self._judge_started = self._judge.target.structured = True
                try:
                    start(self._judge, self._place)
                except CannotGate as error:
                    self._judge_failure = f"The judge cannot start: {error}"
        if self._judge_failure:
            raise Unsettled(self._judge_failure)
        return self._judge.target

    def call(self, function: Any, run: Run, options: dict[str, Any], seconds: float) -> Any:
        try:
            with self._lock:
                pool = self._pool = self._pool or self._python.new_pool(self._place, "")
            worker = pool.take()
        except (CannotGate, NoResponse) as error:
            raise Unsettled(f"{function} cannot be run: {error}") from None
        try:
            answer = worker.ask(
                {"input": {"function": function, "run": run, "options": options}}, seconds, function, []
            )
            log = worker.take_log()
        finally:
            pool.give_back(worker)
        if isinstance(answer, NoResponse):
            raise Unsettled(f"{answer}\n{log}".strip())
        return answer

    def stop(self) -> None:
        if self._pool:
            self._pool.close()
        if self._judge:
            self._judge.target.stop()


class TrialGraders:
    """The graders as one trial's checks see them. It keeps count of what the judge spends."""

    def __init__(self, helpers: Helpers, case: Case, number: int) -> None:
        self._helpers, self._case, self._number = helpers, case, number
        self._answers: list[Run] = []

    def ask_judge(self, prompt: str) -> Run:
        judge = self._helpers.judge()
        session = Session(self._case.id, self._number, [prompt], None, self._case.timeout)
        try:
            self._answers.append(judge.send(session))
        finally:
            judge.end(session)
        return self._answers[-1]

    def call_function(self, function: Any, run: Run, options: dict[str, Any]) -> Any:
        return self._helpers.call(function, run, options, self._case.timeout)

    def charge(self, trial: Trial) -> Trial:
        if self._answers:
            trial.judge_usage = total_usage([answer.usage for answer in self._answers if answer.usage])
            trial.judge_cost = sum(answer.cost or 0 for answer in self._answers) or None
        return trial
