"""What one trial's checks and its simulated user can call on. It keeps count of what they spend."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ci_eval.checks.base import Check
from ci_eval.errors import CannotTell, CapReached, NoResponse, Outage, ProviderDown, RunError
from ci_eval.evidence.inbox import TrialKey
from ci_eval.manifest.fingerprints import check_hash
from ci_eval.manifest.suite import Case
from ci_eval.model.record import TrialRecord, Usage, total_usage
from ci_eval.model.results import CheckResult, Trial
from ci_eval.reuse.cassette import Cassette
from ci_eval.system.programs import program_for
from ci_eval.targets.base import TrialContext
from ci_eval.targets.processes.lease import Caller
from ci_eval.text.wording import tail
from ci_eval.trial.crew import Crew
from ci_eval.trial.helper import Helper

_GONE = "It cannot be graded again, since it looks at the world that the trial left."


class TrialGraders:
    # While the trial is being played: its folder, and the worker whose memory it shares.
    is_live = False
    folder: str | None = None
    lease: Caller | None = None
    # An outage of the judge or the simulator outlasted its retries.
    gave_up = False

    def __init__(self, crew: Crew, case: Case, number: int, cassette: Cassette | None = None) -> None:
        self.crew, self.case, self.key, self.cassette = crew, case, TrialKey(case.id, number), cassette
        self._answers: list[tuple[Helper, TrialRecord]] = []
        # Results that stand, by signature and turn.
        self.known: dict[tuple[str | None, int | None], CheckResult] = {}

    @property
    def brief(self) -> TrialContext:
        case = self.case
        return TrialContext(self.key, case.inputs, case.context, case.timeout, self.cassette, case.fakes)

    def ask(self, helper: Helper, prompt: str) -> TrialRecord:
        answer = helper.ask(TrialContext(self.key, [prompt], None, self.case.timeout, self.cassette))
        self._answers.append((helper, answer))
        return answer

    def ask_judge(self, prompt: str) -> TrialRecord:
        if not self.crew.judge:
            raise CannotTell("There is no judge.")
        try:
            return self.ask(self.crew.judge, prompt)
        except Outage as outage:
            self.gave_up = True
            raise CannotTell(f"The judge gave no answer: {outage}") from None
        except (ProviderDown, CapReached):
            raise
        except RunError as error:
            raise CannotTell(f"The judge cannot start: {error}") from None

    def once(self, key: bytes, examine: Callable[[], str | None]) -> str | None:
        judge, cassette = self.crew.judge, self.cassette
        # A stored answer is from a judge that had got its examples right.
        if not judge or (cassette and cassette.is_replaying and judge.endpoint.target.sees_model):
            return None
        with judge.examining:
            if key not in judge.findings:
                # These requests are no part of this trial, so they are counted but not stored.
                self.cassette = Cassette(cassette.counter) if cassette else None
                try:
                    judge.findings[key] = examine()
                finally:
                    self.cassette = cassette
            return judge.findings[key]

    def signature(self, check: Check) -> str | None:
        """What identifies a check that a later run could not grade again, or only at a price."""
        if check.asks_judge or "command" in check.kinds or ("python" in check.kinds and self.case.world):
            return check_hash(check, self.crew.judge.endpoint if self.crew.judge else None)
        return None

    def call_function(self, function: Any, run: TrialRecord, options: dict[str, Any]) -> Any:
        if self.case.world and not self.is_live:
            raise CannotTell(_GONE)
        if self.lease and self.lease.is_lost:
            raise CannotTell("The trial's worker has ended, and its memory with it.")
        lease, name = self.lease or self.crew.new_lease(), getattr(function, "__name__", function)
        try:
            request = {"op": "check", "function": function, "run": run, "options": options}
            return lease.call(request, self.case.timeout, name)
        except NoResponse as error:
            raise CannotTell(str(error)) from None
        finally:
            if lease is not self.lease:
                lease.close()

    def run_command(self, words: list[str]) -> str | None:
        if not self.is_live:
            raise CannotTell(_GONE)
        self.crew.require_running()
        is_own = self.folder and Path(self.folder, words[0]).is_file()
        try:
            home = Path(self.folder or "") if is_own else self.crew.place.folder
            program = program_for(words, home, self.crew.environment).moved_to(self.folder)
            child, printed = program.run("", self.case.timeout)
        except (RunError, NoResponse) as error:
            raise CannotTell(str(error)) from None
        output = tail(f"{printed or ''}\n{child.take_log()}".strip())
        if child.stopped:
            raise CannotTell(f"The command {child.stopped}.\n{output}".strip())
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
