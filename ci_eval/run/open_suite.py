"""One suite while it runs. It gets each trial from its target, the journal or a stored report, and stores it."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ci_eval import limits
from ci_eval.errors import Unreadable
from ci_eval.evidence.record import record_of
from ci_eval.formats.evidence import Evidence
from ci_eval.model.answers import Answer
from ci_eval.model.record import TrialRecord
from ci_eval.model.results import CaseResult, Trial, TrialSummary
from ci_eval.reuse.cassette import Cassette
from ci_eval.run.budget import Budget
from ci_eval.run.cases import RunCase
from ci_eval.run.reuse import Replayed, Reuse, reuse_case
from ci_eval.run.settings import Settings
from ci_eval.store import trials
from ci_eval.store.journal import Journal
from ci_eval.system import platform
from ci_eval.targets.context import Environment
from ci_eval.targets.prices import cost_of
from ci_eval.text.wording import count
from ci_eval.trial.graders import TrialGraders
from ci_eval.trial.grading import grade, regrade, shows_forbidden
from ci_eval.trial.helpers import Helpers
from ci_eval.trial.open_target import OpenTarget
from ci_eval.trial.play import Played, context_of, play_through_outages


class RunState(NamedTuple):
    """What the suites of one run have in common."""

    settings: Settings
    budget: Budget
    journal: Journal | None
    # With --replay, the stored cases by id.
    replay: dict[str, CaseResult] | None


class OpenSuite:
    def __init__(self, cases: Sequence[RunCase], run: RunState) -> None:
        suite, settings = cases[0].suite, run.settings
        self._suite, self._run = suite, run
        self.concurrency = platform.make_room_for(1 if settings.debug else settings.concurrency or suite.concurrency)
        timeout = max(each.case.timeout for each in cases)
        parallel = min(self.concurrency, sum(each.case.repeat for each in cases))
        environment = Environment(suite.folder, suite.variables, timeout, parallel, settings.debug)
        self.agent = OpenTarget(suite.target, environment, run.budget)
        self.helpers = Helpers(suite.target.target, suite.judge, suite.simulator, environment, run.budget)
        self._prices = {found.target.role: partial(cost_of, found.target.price) for found in suite.endpoints}
        self._has_users = any(each.case.user for each in cases)
        self._order = itertools.count()
        self._first_crashes: dict[trials.Key, str | None] = {}

    def start(self) -> None:
        if self._run.replay is None:
            self.agent.start()
            if self._has_users and self.helpers.simulator:
                self.helpers.simulator.start()

    def trial(self, each: RunCase, number: int) -> TrialSummary:
        journal, key = self._run.journal, (each.id, number)
        if journal and (saved := journal.saved.pop(key, None)):
            return saved
        trial = self._play(each, number).trial if self._run.replay is None else self._grade_stored(each, number)
        return self._store(trial, key)

    def reuse(self, each: RunCase) -> Reuse:
        if self._run.journal and (each.id, 0) in self._run.journal.saved:
            # The run that is being resumed had to ask the model, and we no longer know why.
            return Reuse(was_singled_out=True)

        def replay(old: TrialSummary, number: int) -> Replayed:
            trial, playback = self._play(each, number, old.load().answers)
            is_forbidden = shows_forbidden(each.case, trial.run)
            return Replayed(self._store(trial), playback.difference, playback.differs_from_start, is_forbidden)

        found = reuse_case(each, self._run.settings, replay)
        if found.trials and not found.unchanged:
            self._store(found.trials[0].load(), (each.id, 0))
        return found

    def regraded(self, each: RunCase, number: int) -> TrialSummary:
        """One of the baseline's trials, under the case's gates as they are now."""
        self._run.budget.admit(0)
        return self._store(regrade(each.case, each.old_trials[number].load(), self._graders(each, number)))

    def _play(self, each: RunCase, number: int, stored: Sequence[Answer] = ()) -> Played:
        position = next(self._order)
        self._run.budget.admit(each.case.least_turns)
        played = play_through_outages(each.case, number, self.agent, self.helpers, lambda: self._cassette(stored))
        # The first to start, since crashes are often the first to finish.
        if position < limits.FIRST_TRIALS and played.trial.run.status == "error" and played.trial.verdict == "errored":
            self._note_early_crash((each.id, number), played.trial.run.error)
        return played

    def _note_early_crash(self, key: trials.Key, error: str | None) -> None:
        self._first_crashes[key] = error
        if len(self._first_crashes) == limits.FIRST_TRIALS:
            if self._run.journal:
                # They say nothing of the agent, so they must not come back once the key is mended.
                self._run.journal.take_back(self._first_crashes)
            cause = next(iter(self._first_crashes.values()))
            raise self._suite.target.failure(f"the first {limits.FIRST_TRIALS} trials all crashed. {cause}")

    def _grade_stored(self, each: RunCase, number: int) -> Trial:
        self._run.budget.admit(0)
        graders = self._graders(each, number)
        return graders.with_spending(grade(each.case, self._stored_record(each, number), graders))

    def _stored_record(self, each: RunCase, number: int) -> TrialRecord:
        stored = (self._run.replay or {}).get(each.id)
        if not stored or number >= len(stored.trials):
            cause = f"the report has {count(len(stored.trials) if stored else 0, 'trial')} of this case"
        elif not each.was_played_as(stored):
            cause = "the stored trial had another input or context"
        elif stored.trials[number].masked:
            cause = "a secret was masked in the stored trial"
        else:
            return stored.trials[number].run.load()
        crash = Evidence().crashed(Unreadable(f"Trial {number + 1} cannot be replayed: {cause}."))
        return record_of(crash, each.case.opening)

    def _graders(self, each: RunCase, number: int) -> TrialGraders:
        return TrialGraders(each.case, context_of(each.case, number, self._cassette()), self.helpers)

    def _cassette(self, stored: Sequence[Answer] = ()) -> Cassette:
        keeps = self._suite.reuse and self._run.settings.as_baseline
        return Cassette(self._run.budget, self._prices, stored, keeps=keeps)

    def _store(self, trial: Trial, key: trials.Key | None = None) -> TrialSummary:
        # Once we end the agent's processes, a trial that fails is no fault of the agent's.
        is_for_resuming = key and not trial.outage and not self.helpers.is_ending and not self._has_given_up(key)
        journal = self._run.journal
        return journal.add(trial, key) if journal and is_for_resuming else trials.temporary().add(trial)

    def _has_given_up(self, key: trials.Key | None) -> bool:
        return key in self._first_crashes and len(self._first_crashes) == limits.FIRST_TRIALS

    def require_up(self) -> None:
        self.agent.require_up()
        self.helpers.require_up()

    def stop(self) -> None:
        self.helpers.stop()
        self.agent.close()
