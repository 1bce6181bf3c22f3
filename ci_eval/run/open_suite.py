"""One suite while it runs. It gets each trial from its target, the journal or a stored report, and stores it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ci_eval.errors import NoKey, RunError
from ci_eval.evidence.unchecked import UncheckedCalls
from ci_eval.manifest.fingerprints import digest_of
from ci_eval.manifest.suite import Case, Suite
from ci_eval.model.answers import Answer, unpacked
from ci_eval.model.edits import Edit
from ci_eval.model.record import ToolCall, TrialRecord
from ci_eval.model.results import CaseResult, Trial, TrialSummary
from ci_eval.reuse.cassette import Cassette
from ci_eval.run.budget import Budget
from ci_eval.run.cases import RunCase
from ci_eval.run.first_crashes import FirstCrashes
from ci_eval.run.keeping import KeptTrials, replay_entry
from ci_eval.run.replaying import stored_record
from ci_eval.run.request_edits import RequestEdits
from ci_eval.run.reuse import Replayed, Reuse, reuse_case
from ci_eval.run.settings import Settings
from ci_eval.store.entries import Key, Saved, Unchecked
from ci_eval.store.journal import Journal
from ci_eval.system import platform
from ci_eval.targets.context import Environment
from ci_eval.targets.prices import cost_of
from ci_eval.trial import stages
from ci_eval.trial.graders import TrialGraders
from ci_eval.trial.grading import grade, regrade, shows_forbidden
from ci_eval.trial.helpers import Helpers
from ci_eval.trial.keeper import Keeper
from ci_eval.trial.late_calls import could_break_a_gate
from ci_eval.trial.open_target import OpenTarget
from ci_eval.trial.play import Played, context_of, judge_kept, play_through_outages, tear_down_lost

if TYPE_CHECKING:
    from ci_eval.blame.watcher import EditWatcher
    from ci_eval.reuse.lookups import Lookups


class RunState(NamedTuple):
    """What the suites of one run have in common."""

    settings: Settings
    budget: Budget
    journal: Journal | None
    # With --replay, the stored cases by id.
    replay: dict[str, CaseResult] | None
    # For what the user should know at once.
    say: Callable[[str], None]
    # For each suite whose `reuse.file` the run reads.
    lookups: Mapping[Suite, "Lookups"]

    def pulse(self) -> None:
        if self.journal:
            self.journal.pulse(self.budget.sent, self.budget.reused)

    def note_unchecked(self, name: str, is_shown: bool) -> None:
        if self.journal:
            self.journal.note_unchecked(Unchecked(name, is_shown))


class _Stored(NamedTuple):
    """One trial's answers, and the ids that are fresh in each trial of its case."""

    answers: Sequence[Answer] = ()
    fresh: frozenset[str] = frozenset()
    is_baselines: bool = False


class Watched(NamedTuple):
    played: Played
    # That of its last attempt, if the baseline has requests to compare with.
    watcher: "EditWatcher | None"


_NONE = _Stored()


def _fresh_ids(each: RunCase) -> frozenset[str]:
    from ci_eval.reuse.fresh import fresh_ids

    return fresh_ids([trial.load() for trial in each.stored if trial.answers])


class OpenSuite:
    def __init__(self, cases: Sequence[RunCase], run: RunState) -> None:
        suite, settings = cases[0].suite, run.settings
        self._suite, self._run = suite, run
        self.concurrency = platform.make_room_for(1 if settings.debug else settings.concurrency or suite.concurrency)
        timeout = max(each.case.timeout for each in cases)
        parallel = min(self.concurrency, sum(each.case.repeat for each in cases))
        faked = frozenset(name for case in suite.cases for name in case.fakes or ())
        prices = {found.target.role: partial(cost_of, found.target.price) for found in suite.endpoints}
        self._new_cassette = partial(Cassette, run.budget, prices, lookups=run.lookups.get(suite))
        environment = Environment(
            suite.folder, suite.variables, timeout, parallel, settings.debug, faked, self._new_cassette()
        )
        self._unchecked = UncheckedCalls(self._could_break_a_gate, run.note_unchecked)
        self.agent = OpenTarget(suite.target, environment._replace(unchecked=self._unchecked), run.budget)
        self.helpers = Helpers(suite.target.target, suite.judge, suite.simulator, environment, run.budget)
        self._has_users = any(each.case.user for each in cases)
        self._first_crashes = FirstCrashes(suite.target, run.journal)
        self._cases = {each.id: each.case for each in cases}
        self._fresh_ids = cache(_fresh_ids)
        self.edits = RequestEdits(cases)
        self._kept = KeptTrials(run.journal, self._cases, self._is_for_resuming)
        self.replays_set_aside: dict[str, list[TrialSummary]] = {each.id: [] for each in cases}

    def start(self) -> None:
        if self._run.replay is None:
            self.agent.start()
            if self._has_users and self.helpers.simulator:
                self.helpers.simulator.start()
            self._tear_down_lost_worlds()

    def _tear_down_lost_worlds(self) -> None:
        owed = list(self._run.journal.owed.values()) if self._run.journal else []
        # Not only the selected cases, since `--failed` may have narrowed them.
        cases = {case.id: case for case in self._suite.cases} if owed else {}
        for lost in owed:
            if case := cases.get(lost.case):
                context = replace(context_of(case, lost.number, self._cassette()), session_id=lost.session_id)
                keeper = self._kept.keeper(case, Key(case.id, lost.number))
                if fault := tear_down_lost(case, context, lost.folder, self.agent, self.helpers, keeper):
                    self._run.say(f"{case.id}, of the lost run: {fault}")

    def trial(self, each: RunCase, number: int) -> TrialSummary:
        key = Key(each.id, number)
        if self._run.replay is not None:
            stored = self._run.replay.get(each.id)
            return self._graded(key, lambda graders: grade(each.case, stored_record(each, number, stored), graders))
        if number < len(each.stored) and each.stored[number].answers:
            return self._replayed(each, number, False).trial
        return self._resumed_or_played(each.case, key)[1]

    def reuse(self, each: RunCase) -> Reuse:
        found = reuse_case(each, self._run.settings, partial(self._replayed, each))
        self.replays_set_aside[each.id] += found.set_aside
        return found

    def _replayed(self, each: RunCase, number: int, is_again: bool) -> Replayed:
        old, key = each.stored[number], Key(each.id, number, "replay again" if is_again else "replay")
        entry, trial = self._resumed_or_played(
            each.case, key, _Stored(old.load(), self._fresh_ids(each), bool(old.old))
        )
        if entry.was_refused and not trial.passed and not entry.shows_forbidden:
            # The provider may have forgotten an id in a stored answer.
            self.replays_set_aside[each.id].append(trial)
            return Replayed(self._resumed_or_played(each.case, Key(each.id, number))[1], entry.difference, False)
        # A baseline must not make old answers look new by going on from them.
        if entry.has_reused and not (entry.has_sent and old.source == "file" and self._run.settings.record):
            trial = replace(trial, answered=old.answered, reused=old.source)
        is_same = entry.has_reused and not entry.has_sent
        return Replayed(trial, entry.difference, is_same, entry.shows_forbidden, entry.replaced_now)

    def regraded(self, each: RunCase, number: int) -> TrialSummary | None:
        """One of the baseline's trials, under the case's gates as they are now. None if the judge has no key."""
        old = each.old_trials[number]
        key = Key(each.id, number, f"regrade {digest_of(old.run.text.read())}")
        with suppress(NoKey):
            return self._graded(key, lambda graders: regrade(each.case, old.load(), graders))
        return None

    def _graded(self, key: Key, grade_with: Callable[[TrialGraders], Trial]) -> TrialSummary:
        if kept := self._kept.take(key):
            return kept[1]
        case = self._cases[key.case]
        with self._run.budget.admitted(0, case.judged_checks):
            graders = TrialGraders(case, context_of(case, key.number, self._cassette()), self.helpers)
            return self._kept.store(Saved(key), graders.with_spending(grade_with(graders)))

    def _resumed_or_played(self, case: Case, key: Key, stored: _Stored = _NONE) -> tuple[Saved, TrialSummary]:
        kept = self._kept.take(key)
        if kept and not kept[0].awaits_judge:
            return kept
        entry, trial = (kept and self._judge(case, kept[0], kept[1].load(), stored)) or self._play(case, key, stored)
        self._run.pulse()
        return entry, self._kept.store(entry, trial)

    def _judge(self, case: Case, entry: Saved, trial: Trial, stored: _Stored) -> tuple[Saved, Trial] | None:
        """None if it has to be played again, since the judge needs what was masked, or the world that has gone."""
        may_pass = not trial.run.crashed and not stages.has_failed(case, trial)
        if may_pass and trial.masked and stages.ungraded(case, trial):
            return None
        unused = [answer for answer in unpacked(stored.answers) if answer.key in entry.unused]
        context = context_of(case, entry.key.number, self._cassette(_Stored(unused, stored.fresh)))

        def keep(trial: Trial) -> None:
            self._kept.store(replace(entry, unused=context.cassette.unused) if unused else entry, trial)

        with self._run.budget.admitted(0, case.judged_checks):
            played = judge_kept(case, trial, context, self.helpers, keep)
        if may_pass and case.world and stages.ungraded(case, played.trial) and not played.awaits_judge:
            return None
        difference = entry.difference or played.playback.difference
        return replace(entry, awaits_judge=played.awaits_judge, difference=difference, unused=()), played.trial

    def _play(self, case: Case, key: Key, stored: _Stored) -> tuple[Saved, Trial]:
        is_among_first = self._first_crashes.admit()
        played, watcher = self._play_within_caps(case, key.number, stored, self._kept.keeper(case, key))
        trial, playback, awaits_judge = played
        if watcher:
            self.edits.add(case.id, watcher.edits)
        self._kept.models.require_same(trial.run, self._play_again)
        if is_among_first:
            self._first_crashes.note(key, played)
        entry = Saved(key, awaits_judge)
        return replay_entry(entry, playback, case, trial) if stored.answers else entry, trial

    def _play_again(self, key: Key) -> TrialRecord:
        """Only to see which model answers. If it does something forbidden, that must not be lost."""
        case = self._cases[key.case]
        trial = self._play_within_caps(case, key.number, _NONE, self._kept.keeper(case, None)).played.trial
        if shows_forbidden(case, trial.run) and not self._kept.models.is_in_doubt(trial.run):
            self._kept.store(Saved(key, shows_forbidden=True), trial)
            raise RunError(f"{case.id} was played again to see its model, and did what is forbidden. Resume once more.")
        return trial.run

    def with_edits_undone(self, each: RunCase, kept: Collection[Edit] | None) -> Watched:
        """A trial for `--blame`. It is not stored, and counts towards no verdict."""
        return self._play_within_caps(each.case, 0, _NONE, self._kept.keeper(each.case, None), kept)

    def _play_within_caps(
        self, case: Case, number: int, stored: _Stored, keeper: Keeper, kept: Collection[Edit] | None = None
    ) -> Watched:
        watchers = []

        def new_cassette() -> Cassette:
            watchers.append(self.edits.watcher(case.id, kept, replays_baseline=stored.is_baselines))
            return self._cassette(stored, watchers[-1])

        with self._run.budget.admitted(case.least_calls, case.most_calls):
            self.helpers.require_running()
            played = play_through_outages(case, number, self.agent, self.helpers, new_cassette, keeper)
        return Watched(played, watchers[-1] if watchers else None)

    def _cassette(self, stored: _Stored = _NONE, watcher: "EditWatcher | None" = None) -> Cassette:
        keeps = bool(self._suite.reuse) and self._run.settings.records
        rules = self._suite.matching
        return self._new_cassette(stored.answers, keeps=keeps, rules=rules, fresh=stored.fresh, watcher=watcher)

    def _is_for_resuming(self, key: Key) -> bool:
        # Once we end the agent's processes, a trial that fails is no fault of the agent's.
        return not self.helpers.is_ending and not self._first_crashes.has_stopped(key)

    def unchecked_calls(self, earlier: Sequence[str]) -> set[str]:
        """Once it has stopped: the tools that a gate forbids or limits, and that ran where no trial could see it."""
        return self._unchecked.names | {name for name in earlier if self._could_break_a_gate(ToolCall(name))}

    def _could_break_a_gate(self, call: ToolCall) -> bool:
        return any(could_break_a_gate(call, case) for case in self._cases.values())

    def require_up(self) -> None:
        self.agent.require_up()
        self.helpers.require_up()

    def stop(self) -> None:
        self.helpers.stop()
        self.agent.close()
