"""Getting each trial of one suite: from its target, the journal or a stored report."""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ci_eval import limits
from ci_eval.errors import Unreadable
from ci_eval.formats.evidence import Evidence
from ci_eval.manifest.suite import Suite
from ci_eval.model.answers import Answer
from ci_eval.model.record import TrialRecord
from ci_eval.model.results import TIME_FORMAT, CaseResult, Trial
from ci_eval.reuse.cassette import Cassette
from ci_eval.run.budget import Budget
from ci_eval.run.reuse import Rehearsal
from ci_eval.run.scheduler import Job
from ci_eval.run.settings import Settings
from ci_eval.run.tally import Tally
from ci_eval.store.journal import Journal
from ci_eval.system import platform
from ci_eval.targets.base import Connection, Environment
from ci_eval.text.wording import count
from ci_eval.trial.crew import Crew
from ci_eval.trial.graders import TrialGraders
from ci_eval.trial.grading import grade, regrade
from ci_eval.trial.helper import connect
from ci_eval.trial.playing import play


class Shared(NamedTuple):
    """What the players of one run have in common."""

    budget: Budget
    journal: Journal | None
    replay: dict[str, CaseResult] | None
    settings: Settings
    shelve: Callable[[Trial], None]


class Player:
    def __init__(self, suite: Suite, tallies: Sequence[Tally], shared: Shared) -> None:
        self._suite, self._shared, settings = suite, shared, shared.settings
        self.concurrency = platform.make_room_for(1 if settings.debug else settings.concurrency or suite.concurrency)
        timeout = max(tally.case.timeout for tally in tallies)
        parallel = min(self.concurrency, sum(tally.repeat for tally in tallies))
        self._place = Environment(suite.folder, suite.environment, timeout, parallel, settings.debug)
        self._meter = shared.budget if shared.budget.is_capped else None
        self._crew = Crew(suite.target.target, suite.judge, suite.simulator, self._place, self._meter)
        self._has_users = any(tally.case.user for tally in tallies)
        self._connection: Connection | None = None
        self._sees_model = suite.sees_model
        self._order = itertools.count()
        self._first_crashes: dict[tuple[str, int], TrialRecord] = {}

    def start(self) -> None:
        if self._shared.replay is None:
            self._connection = connect(self._suite.target, self._place)
            if self._has_users and self._crew.simulator:
                self._crew.simulator.start()

    def play(self, tally: Tally, number: int) -> Trial:
        journal = self._shared.journal
        if journal and journal.saved and (saved := journal.saved.pop((tally.case.id, number), None)):
            return saved
        trial = self._trial(tally, number, self._tape())
        self._keep([(tally, number)], [trial])
        return trial

    def _keep(self, jobs: Sequence[Job], trials: Sequence[Trial]) -> None:
        self._save(jobs, trials)
        for trial in trials:
            self._shared.shelve(trial)

    def rehearse(self, rehearsal: Rehearsal, number: int) -> Trial:
        """One of the baseline's trials, with its stored answers."""
        tally, cassette = rehearsal.tally, self._tape(rehearsal.stored[number].whole.answers)
        assert cassette
        trial = self._trial(tally, number, cassette)
        cassette.finish()
        rehearsal.take(trial, cassette)
        if tally.trials and not tally.unchanged:
            self._save([(tally, 0)], [trial])
        self._shared.shelve(trial)
        return trial

    def _tape(self, stored: Sequence[Answer] = ()) -> Cassette | None:
        keeps = self._suite.reuse and self._shared.settings.as_baseline
        return Cassette(self._shared.budget, stored, keeps=keeps) if self._sees_model else None

    def _save(self, jobs: Sequence[Job], trials: Sequence[Trial]) -> None:
        # Once we end the agent's processes, a trial that fails is no fault of the agent's.
        if (journal := self._shared.journal) and not self._crew.is_ending:
            pairs = zip(jobs, trials, strict=True)
            journal.save([(tally.case.id, number, trial) for (tally, number), trial in pairs if not trial.outage])

    def _trial(self, tally: Tally, number: int, cassette: Cassette | None) -> Trial:
        case, position = tally.case, next(self._order)
        if self._meter:
            self._meter.admit(case.least_turns if self._connection else 0)
        graders = TrialGraders(self._crew, case, number, cassette)
        if self._connection:
            trial = play(self._connection, graders)
        else:
            trial = graders.charge(grade(case, self._stored(tally, number), graders))
        run = trial.run
        if cassette and not trial.outage and (answers := cassette.answers):
            trial.answers, trial.answered = answers, time.strftime(TIME_FORMAT, time.gmtime())
        # The first to start, since crashes are often the first to finish.
        if position < limits.FIRST_TRIALS and run.status == "error" and trial.verdict == "errored" and self._connection:
            self._note_early_crash((case.id, number), run)
        return trial

    def _note_early_crash(self, key: tuple[str, int], run: TrialRecord) -> None:
        self._first_crashes[key] = run
        if len(self._first_crashes) == limits.FIRST_TRIALS:
            if self._shared.journal:
                # They say nothing of the agent, so they must not come back once the key is mended.
                self._shared.journal.take_back(self._first_crashes)
            cause = next(iter(self._first_crashes.values())).error
            raise self._suite.target.failure(f"the first {limits.FIRST_TRIALS} trials all crashed. {cause}")

    def regrade(self, tally: Tally, number: int) -> Trial:
        """One of the baseline's trials, under the case's gates as they are now."""
        assert tally.old
        if self._meter:
            self._meter.admit(0)
        graders = TrialGraders(self._crew, tally.case, number, self._tape())
        trial = regrade(tally.case, tally.old.trials[number].whole, graders)
        self._shared.shelve(trial)
        return trial

    def _stored(self, tally: Tally, number: int) -> TrialRecord:
        stored = (self._shared.replay or {}).get(tally.case.id)
        if not stored or number >= len(stored.trials):
            cause = f"the report has {count(len(stored.trials) if stored else 0, 'trial')} of this case"
        elif stored.input_hash != tally.input_hash:
            cause = "the stored run had another input or context"
        elif stored.trials[number].masked:
            cause = "a secret was masked in the stored run"
        else:
            return stored.trials[number].full
        draft = Evidence().crash(Unreadable(f"Trial {number + 1} cannot be replayed: {cause}."))
        return draft.to_record(tally.case.opening)

    @property
    def set_aside(self) -> int:
        return self._connection.pacer.repeated if self._connection else 0

    def require_up(self) -> None:
        if self._connection:
            self._connection.pacer.require_up()
        self._crew.require_up()

    def stop(self) -> None:
        self._crew.stop()
        if self._connection:
            self._connection.close()

    def close(self) -> None:
        self._crew.close()
