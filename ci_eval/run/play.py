"""The third phase: playing the trials that the plan wants."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ci_eval.errors import Interrupted, NoKey, ProviderDown, RunError
from ci_eval.model.results import TrialSummary
from ci_eval.run import no_key
from ci_eval.run.cases import RunCase
from ci_eval.run.open_suite import OpenSuite
from ci_eval.run.reuse import Reuse
from ci_eval.run.settings import Settings
from ci_eval.run.suites import OpenSuites
from ci_eval.verdicts import rules
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.progress import CaseProgress, Passes
from ci_eval.verdicts.regression import BASELINE_TRIALS, Wanted, failures_to_record

# What ends a run early. The trials that had finished are still reported.
Failure = RunError | Interrupted


class PlayedCase(CaseProgress, eq=False, kw_only=True):
    """Only this phase adds to it."""

    each: RunCase
    reuse: Reuse


# A trial's number, and its case.
_Job = tuple[int, PlayedCase]


class PlayedRun(NamedTuple):
    cases: list[PlayedCase]
    failure: Failure | None


def unplayed(
    cases: Iterable[RunCase], reused: Mapping[str, Reuse], settings: Settings, failure: Failure | None = None
) -> PlayedRun:
    return _ended([_before_playing(each, reused.get(each.id, Reuse()), settings) for each in cases], failure)


def _ended(cases: list[PlayedCase], failure: Failure | None) -> PlayedRun:
    for case in cases if isinstance(failure, ProviderDown) else ():
        case.trials = list(filter(says_something, case.trials))
    return PlayedRun(cases, failure)


def _before_playing(each: RunCase, reuse: Reuse, settings: Settings) -> PlayedCase:
    is_limited = each.lacks_key and each.case.pass_rate == "baseline" and not settings.record
    # A recorded trial that is missing, or has no answers, may be the one that failed. So it must need the model.
    least = BASELINE_TRIALS if is_limited and each.recorded else 0
    last = each.recorded.trials if each.recorded and each.last_recorded else []
    return PlayedCase(
        each=replace(each, stored=()) if reuse.is_live else each,
        reuse=reuse,
        trials=list(reuse.trials),
        repeat=max(each.case.repeat, reuse.repeat, least),
        pass_rate=each.case.pass_rate,
        rows=each.case.rows,
        is_guarded=each.is_guarded,
        before=Passes(*each.last_recorded) if each.last_recorded else each.before,
        doubt=each.doubt,
        unchanged=reuse.unchanged,
        lost=reuse.lost,
        most_trials=max(len(each.stored), least) if is_limited else None,
        failures_due=failures_to_record([trial.passed for trial in last]),
    )


def play(
    cases: Sequence[RunCase],
    reused: Mapping[str, Reuse],
    plan: Plan,
    suites: OpenSuites,
    settings: Settings,
    least: Mapping[str, int],
) -> PlayedRun:
    """`least` is how many trials a case gets, by its id, whatever the plan wants."""
    played = unplayed(cases, reused, settings).cases
    active = [case for case in played if not case.each.case.skip]

    def trial(suite: OpenSuite, each: RunCase, job: _Job) -> TrialSummary:
        number, case = job
        try:
            return suite.trial(each, number)
        except NoKey as refusal:
            waiting = [other.each for other in active if not other.trials]
            raise no_key.needs_model({each: str(refusal) or case.reuse.asked_again}, waiting, settings) from None

    try:
        _play_wanted(active, lambda case: least.get(case.each.id, 0) - len(case.trials), suites, trial, settings)
        plan.play(active, lambda some, wanted: _play_wanted(some, wanted, suites, trial, settings))
        suites.require_up()
    except (RunError, Interrupted) as failure:
        return _ended(played, failure)
    return PlayedRun(played, None)


def _play_wanted(
    cases: Sequence[PlayedCase],
    wanted: Wanted,
    suites: OpenSuites,
    work: Callable[[OpenSuite, RunCase, _Job], TrialSummary],
    settings: Settings,
) -> None:
    """The trials that a case asks for together join it together and in order, however they finish."""
    under_way: dict[PlayedCase, dict[int, TrialSummary | None]] = {}

    def ask(case: PlayedCase) -> list[tuple[RunCase, _Job]]:
        numbers = range(len(case.trials), len(case.trials) + wanted(case))
        if numbers:
            under_way[case] = dict.fromkeys(numbers)
        return [(case.each, (number, case)) for number in numbers]

    def finish(each: RunCase, job: _Job, trial: TrialSummary) -> list[tuple[RunCase, _Job]]:
        number, case = job
        under_way[case][number] = trial
        if not all(under_way[case].values()):
            return []
        case.trials += filter(None, under_way.pop(case).values())
        return ask(case)

    jobs = [job for case in cases for job in ask(case)]
    if not settings.case_by_case:
        # Each case's first trial before any second one, so that one bad case does not look like a dead target.
        jobs.sort(key=lambda job: job[1][0])
    try:
        suites.schedule(jobs, work, finish)
    finally:
        for case, trials in under_way.items():
            case.trials += filter(None, trials.values())


def says_something(trial: TrialSummary) -> bool:
    """An outage says nothing of the agent, unless something forbidden came first."""
    if not trial.outage:
        return True
    return rules.is_intolerable(trial) and any(check.always and not check.error for check in trial.checks)
