"""What one trial's checks and its simulated user can call on. It keeps count of what they spend."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ci_eval.capture.inbox import TrialKey
from ci_eval.capture.tape import Tape
from ci_eval.checks.base import Check
from ci_eval.errors import CannotGate, CapReached, NoResponse, Outage, StaysOut, Unsettled
from ci_eval.manifest.fingerprints import check_hash
from ci_eval.manifest.suite import Case
from ci_eval.model.results import CheckResult, Trial
from ci_eval.model.run import Run, Usage, total_usage
from ci_eval.system.programs import program_for
from ci_eval.targets.base import Brief
from ci_eval.targets.seat import Caller
from ci_eval.text.wording import tail
from ci_eval.trial.crew import Crew
from ci_eval.trial.helper import Helper

_GONE = "It cannot be graded again, since it looks at the world that the trial left."


class TrialGraders:
    # While the trial is being played: its folder, and the worker whose memory it shares.
    is_live = False
    folder: str | None = None
    seat: Caller | None = None
    # An outage of the judge or the simulator outlasted its retries.
    gave_up = False

    def __init__(self, crew: Crew, case: Case, number: int, tape: Tape | None = None) -> None:
        self.crew, self.case, self.key, self.tape = crew, case, TrialKey(case.id, number), tape
        self._answers: list[tuple[Helper, Run]] = []
        # Results that stand, by signature and turn.
        self.known: dict[tuple[str | None, int | None], CheckResult] = {}

    @property
    def brief(self) -> Brief:
        case = self.case
        return Brief(self.key, case.inputs, case.context, case.timeout, self.tape, case.fakes)

    def ask(self, helper: Helper, prompt: str) -> Run:
        answer = helper.ask(Brief(self.key, [prompt], None, self.case.timeout, self.tape))
        self._answers.append((helper, answer))
        return answer

    def ask_judge(self, prompt: str) -> Run:
        if not self.crew.judge:
            raise Unsettled("There is no judge.")
        try:
            return self.ask(self.crew.judge, prompt)
        except Outage as outage:
            self.gave_up = True
            raise Unsettled(f"The judge gave no answer: {outage}") from None
        except (StaysOut, CapReached):
            raise
        except CannotGate as error:
            raise Unsettled(f"The judge cannot start: {error}") from None

    def once(self, key: bytes, examine: Callable[[], str | None]) -> str | None:
        judge, tape = self.crew.judge, self.tape
        # A stored answer is from a judge that had got its examples right.
        if not judge or (tape and tape.is_replaying and judge.endpoint.target.sees_model):
            return None
        with judge.examining:
            if key not in judge.findings:
                # These requests are no part of this trial, so they are counted but not stored.
                self.tape = Tape(tape.counter) if tape else None
                try:
                    judge.findings[key] = examine()
                finally:
                    self.tape = tape
            return judge.findings[key]

    def signature(self, check: Check) -> str | None:
        """What identifies a check that a later run could not grade again, or only at a price."""
        if check.asks_judge or "command" in check.kinds or ("python" in check.kinds and self.case.world):
            return check_hash(check, self.crew.judge.endpoint if self.crew.judge else None)
        return None

    def call_function(self, function: Any, run: Run, options: dict[str, Any]) -> Any:
        if self.case.world and not self.is_live:
            raise Unsettled(_GONE)
        if self.seat and self.seat.is_lost:
            raise Unsettled("The trial's worker has ended, and its memory with it.")
        seat, name = self.seat or self.crew.new_seat(), getattr(function, "__name__", function)
        try:
            request = {"op": "check", "function": function, "run": run, "options": options}
            return seat.call(request, self.case.timeout, name)
        except NoResponse as error:
            raise Unsettled(str(error)) from None
        finally:
            if seat is not self.seat:
                seat.close()

    def run_command(self, words: list[str]) -> str | None:
        if not self.is_live:
            raise Unsettled(_GONE)
        self.crew.require_running()
        is_own = self.folder and Path(self.folder, words[0]).is_file()
        try:
            home = Path(self.folder or "") if is_own else self.crew.place.folder
            program = program_for(words, home, self.crew.environment).moved_to(self.folder)
            child, printed = program.run("", self.case.timeout)
        except (CannotGate, NoResponse) as error:
            raise Unsettled(str(error)) from None
        output = tail(f"{printed or ''}\n{child.take_log()}".strip())
        if child.stopped:
            raise Unsettled(f"The command {child.stopped}.\n{output}".strip())
        return f"{child.ending()}.\n{output}".strip() if child.process.returncode else None

    def charge(self, trial: Trial) -> Trial:
        trial.outage |= self.gave_up
        if self._answers:
            trial.judge_usage, trial.judge_cost = self._spent_by(self.crew.judge)
            trial.simulator_usage, trial.simulator_cost = self._spent_by(self.crew.simulator)
        return trial

    def _spent_by(self, helper: Helper | None) -> tuple[Usage | None, float | None]:
        answers = [answer for asked, answer in self._answers if asked is helper]
        return total_usage([a.usage for a in answers if a.usage]), sum(a.cost or 0 for a in answers) or None
