"""The judge and custom checks, each started when it is first needed."""

import threading
from typing import Any

from ci_eval.capture.inbox import TrialKey
from ci_eval.capture.tape import Tape
from ci_eval.checks.base import Check
from ci_eval.errors import CannotGate, NoResponse, Outage, Unsettled
from ci_eval.manifest.fingerprints import check_hash
from ci_eval.manifest.suite import Case, Endpoint
from ci_eval.model.results import CheckResult, Trial
from ci_eval.model.run import Run, total_usage
from ci_eval.targets.base import Brief, Connection, Place, Target
from ci_eval.targets.pool import Pool
from ci_eval.targets.python import Python
from ci_eval.trial.meter import Meter


def connect(endpoint: Endpoint, place: Place) -> Connection:
    if endpoint.unset:
        raise CannotGate(*endpoint.unset)
    try:
        return endpoint.target.open(place)
    except CannotGate as error:
        raise (error if error.problems else endpoint.failure(str(error))) from None


class Helpers:
    """What the trials of one suite share."""

    def __init__(self, target: Target, judge: Endpoint | None, place: Place, meter: Meter | None = None) -> None:
        # Custom checks run in the agent's interpreter, but in workers of their own.
        self._python = target if isinstance(target, Python) else Python()
        self.endpoint, self._place, self._meter = judge, place, meter
        self._lock = threading.Lock()
        self._pool: Pool | None = None
        self._judge: Connection | CannotGate | None = None

    def judge(self) -> Connection:
        if not self.endpoint:
            raise Unsettled("There is no judge.")
        with self._lock:
            if self._judge is None:
                try:
                    self._judge = connect(self.endpoint, self._place)
                except CannotGate as error:
                    self._judge = error
        if isinstance(self._judge, CannotGate):
            raise Unsettled(f"The judge cannot start: {self._judge}")
        return self._judge

    def ask(self, brief: Brief) -> tuple[Run, Outage | None]:
        """The judge's answer, and the outage in its place if one outlasted the retries."""
        judge = self.judge()

        def attempt() -> tuple[tuple[Run, Outage | None], Outage | None]:
            with judge.trial(brief) as dialogue:
                answer = dialogue.send(brief.script[0])
            if self._meter:
                self._meter.charge("judge", dialogue.bills, calls=1, is_outage=bool(dialogue.outage))
            return (answer, dialogue.outage), dialogue.outage

        return judge.persist(brief.key.case, attempt)

    def require_up(self) -> None:
        if isinstance(self._judge, Connection):
            self._judge.pacer.require_up()

    def call(self, function: Any, run: Run, options: dict[str, Any], seconds: float) -> Any:
        try:
            with self._lock:
                pool = self._pool = self._pool or self._python.new_pool(self._place, "")
            worker = pool.take()
        except (CannotGate, NoResponse) as error:
            raise Unsettled(f"{function} cannot be run: {error}") from None
        try:
            answer = worker.ask({"input": {"function": function, "run": run, "options": options}}, seconds, function)
            log = worker.take_log()
        finally:
            pool.give_back(worker)
        if isinstance(answer, NoResponse):
            raise Unsettled(f"{answer}\n{log}".strip())
        return answer

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        if isinstance(self._judge, Connection):
            self._judge.close()


class TrialGraders:
    """The graders as one trial's checks see them. It keeps count of what the judge spends."""

    def __init__(self, helpers: Helpers, case: Case, number: int, tape: Tape | None = None) -> None:
        self._helpers, self._case, self._number, self._tape = helpers, case, number, tape
        self._answers: list[Run] = []
        self._gave_up = False
        # Results that stand, by signature and turn.
        self.known: dict[tuple[str | None, int | None], CheckResult] = {}

    def ask_judge(self, prompt: str) -> Run:
        brief = Brief(TrialKey(self._case.id, self._number), [prompt], None, self._case.timeout, self._tape)
        answer, outage = self._helpers.ask(brief)
        if outage:
            self._gave_up = True
            raise Unsettled(f"The judge gave no answer: {outage}")
        self._answers.append(answer)
        return answer

    def signature(self, check: Check) -> str:
        """What identifies a judged check, so that a later run need not pay for it again."""
        return check_hash(check, self._helpers.endpoint)

    def call_function(self, function: Any, run: Run, options: dict[str, Any]) -> Any:
        return self._helpers.call(function, run, options, self._case.timeout)

    def charge(self, trial: Trial) -> Trial:
        trial.outage = self._gave_up
        if self._answers:
            trial.judge_usage = total_usage([answer.usage for answer in self._answers if answer.usage])
            trial.judge_cost = sum(answer.cost or 0 for answer in self._answers) or None
        return trial
