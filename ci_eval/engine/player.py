"""Playing the trials of one suite, against its target or from a stored report."""

import itertools
from collections.abc import Sequence

from ci_eval import limits
from ci_eval.engine.tally import Tally
from ci_eval.errors import Unreadable
from ci_eval.formats.draft import Draft
from ci_eval.manifest.fingerprints import input_hash
from ci_eval.manifest.suite import Case, Suite
from ci_eval.model.results import CaseResult, Trial
from ci_eval.model.run import Run
from ci_eval.targets.base import Connection, Place
from ci_eval.text.wording import count
from ci_eval.trial import graders
from ci_eval.trial.grading import grade
from ci_eval.trial.playing import converse


class Player:
    def __init__(
        self, suite: Suite, tallies: Sequence[Tally], replay: dict[str, CaseResult] | None, concurrency: int
    ) -> None:
        self._suite, self._replay = suite, replay
        self.concurrency, timeout = concurrency, max(tally.case.timeout for tally in tallies)
        self._place = Place(suite.folder, suite.environment, timeout, min(concurrency, len(tallies)))
        self._helpers = graders.Helpers(suite.target.target, suite.judge, self._place)
        self._connection: Connection | None = None
        self._order = itertools.count()
        self._first_crashes: list[Run] = []

    def start(self) -> None:
        if self._replay is None:
            self._connection = graders.connect(self._suite.target, self._place)

    def play(self, tally: Tally, number: int) -> Trial:
        case, position = tally.case, next(self._order)
        live = self._replay is None
        run = converse(self._connection, case, number) if self._connection else self._stored(case, number)
        helpers = graders.TrialGraders(self._helpers, case, number)
        trial = helpers.charge(grade(case, run, helpers))
        # The first to start, since crashes are often the first to finish.
        if live and position < limits.FIRST_TRIALS and trial.verdict == "errored" and run.status == "error":
            self._first_crashes.append(run)
        if len(self._first_crashes) == limits.FIRST_TRIALS:
            cause = self._first_crashes[0].error
            raise self._suite.target.failure(f"the first {limits.FIRST_TRIALS} trials all crashed. {cause}")
        return trial

    def _stored(self, case: Case, number: int) -> Run:
        stored = (self._replay or {}).get(case.id)
        if not stored or number >= len(stored.trials):
            cause = f"the report has {count(len(stored.trials) if stored else 0, 'trial')} of this case"
        elif stored.input_hash != input_hash(case):
            cause = "the stored run had another input or context"
        elif stored.trials[number].masked:
            cause = "a secret was masked in the stored run"
        else:
            return stored.trials[number].run
        return Draft().crash(Unreadable(f"Trial {number + 1} cannot be replayed: {cause}.")).to_run(case.inputs[0])

    def stop(self) -> None:
        if self._connection:
            self._connection.close()
        self._helpers.close()
