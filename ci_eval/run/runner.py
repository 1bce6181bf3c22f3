"""From the selected cases to a Report."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from ci_eval.errors import CapReached, Interrupted, NoKey, RunError
from ci_eval.manifest.suite import Suite
from ci_eval.model.edits import Edit
from ci_eval.model.history import with_history
from ci_eval.model.report import VERSION, Report, judged, summarise, timestamp, with_error
from ci_eval.model.results import BLOCKING, CaseResult, TrialSummary
from ci_eval.run import no_key, recording
from ci_eval.run import selection as selections
from ci_eval.run.budget import Budget
from ci_eval.run.cases import RunCase, active
from ci_eval.run.decide import compared, decide
from ci_eval.run.explaining import explained
from ci_eval.run.match import Baseline, Matched, has_new_gates, match, with_regraded
from ci_eval.run.open_suite import OpenSuite, RunState
from ci_eval.run.play import Failure, PlayedRun, play, unplayed
from ci_eval.run.reuse import Reuse
from ci_eval.run.selection import Selection
from ci_eval.run.settings import Settings
from ci_eval.run.stored import with_stored
from ci_eval.run.suites import OpenSuites, Progress
from ci_eval.store.answer_files import RecordedCase, Recording
from ci_eval.store.entries import Key, Pulse
from ci_eval.store.journal import Journal
from ci_eval.system import scratch
from ci_eval.system.revision import Revision
from ci_eval.text.wording import count, listed
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.regression import Gate

if TYPE_CHECKING:
    from ci_eval.reuse.lookups import Lookups
    from ci_eval.run.blaming import Blamed


class Sources(NamedTuple):
    """What a run builds on."""

    revision: Revision = Revision()
    baseline: Baseline | None = None
    replay: Report | None = None
    journal: Journal | None = None
    say: Callable[[str], None] = lambda message: None
    # What each suite's `reuse.file` holds, if this run reads it.
    recordings: Mapping[Suite, Recording | None] = {}
    # The reports that it reads and writes.
    reports: Sequence[Path] = ()


def run(
    selection: Selection, settings: Settings, sources: Sources, progress: Progress, on_end: Callable[[], None]
) -> Report:
    """An interruption, an outage or a cap still gives the report of what had finished.

    `on_end` is called after the last trial.
    """
    started, budget = time.monotonic(), Budget(settings.max_calls, settings.max_cost)
    recording.check_files(sources.recordings, settings)
    recorded = recording.recorded_cases(selection.everything, sources.recordings)
    matched = match(selection, settings, sources.baseline, sources.replay, recorded)
    plan = _plan(matched, settings, sources)
    replay = {case.id: case for case in sources.replay.cases} if sources.replay else None
    lookups = {suite: recording.lookups_of(suite, found, settings) for suite, found in sources.recordings.items()}
    state = RunState(settings, budget, sources.journal, replay, sources.say, lookups)
    with closing(OpenSuites(active(matched.cases), state, progress)) as suites:
        try:
            played = _play(selection, matched.cases, plan, suites, state)
            blamed = _blamed(played, plan, suites, sources) if settings.blame and not played.failure else None
        finally:
            on_end()
    # Last, since the `teardown` that a lost run missed may want its folder.
    scratch.remove_abandoned()
    old = sources.baseline.report if sources.baseline else None
    is_same_code = old is not None and old.commit is not None and (old.commit, old.edits) == sources.revision
    cases = decide(played, plan, suites.replays_set_aside, keeps_trials=settings.as_baseline and is_same_code)
    report = _with_counts(_report(selection, settings, sources, played, plan, cases), suites, state, blamed)
    if settings.record:
        report = _with_files_written(report, selection, recorded, played, lookups)
    if blamed:
        report = replace(report, causes=blamed.causes, blame=blamed.blame)
    report = replace(
        report,
        seconds=round(time.monotonic() - started, 3),
        differences=_differences(matched.cases, suites.edits),
        comparison=matched.comparison and compared(matched.comparison, plan.gate, played.cases, cases),
    )
    report = explained(report, [case.each for case in played.cases], selection, settings, old, sources.replay)
    return with_history(_judged(report, suites.unchecked_calls(_earlier_calls(sources))), old)


def _earlier_calls(sources: Sources) -> list[str]:
    """The unchecked calls of the run whose trials this one takes."""
    return [name for earlier in (sources.journal, sources.replay) if earlier for name in earlier.unchecked_calls]


def _judged(report: Report, unchecked: list[str]) -> Report:
    """It is red and not incomplete, since `--resume` would find every trial passed."""
    if not unchecked:
        return judged(report)
    note = (
        f"The agent called {listed(unchecked)} after its last turn, as from an exit handler or a thread, so the gates "
        "that forbid or limit that cannot tell. Have it finish its work before it answers, or rename what is no tool."
    )
    return judged(replace(report, unchecked_calls=unchecked, notes=[note, *report.notes]))


def _blamed(played: PlayedRun, plan: Plan, suites: OpenSuites, sources: Sources) -> "Blamed | None":
    results = decide(played, plan, suites.replays_set_aside, keeps_trials=False)
    if sources.replay or not any(result.verdict in BLOCKING for result in results):
        return None
    from ci_eval.run.blaming import blame

    return blame([case.each for case in played.cases], results, suites, sources.reports)


def _with_counts(report: Report, suites: OpenSuites, state: RunState, blamed: "Blamed | None") -> Report:
    """Of all that was asked, also in a lost run, and in trials that count towards no verdict."""
    earlier = state.journal.earlier if state.journal else Pulse()
    replayed = sum(trial.run.turns for trials in suites.replays_set_aside.values() for trial in trials)
    summary = replace(
        report.summary,
        agent_calls=report.summary.agent_calls + replayed + (blamed.agent_calls if blamed else 0),
        set_aside=suites.set_aside,
        model_calls=earlier.sent + state.budget.sent,
        reused=earlier.reused + state.budget.reused,
    )
    return replace(report, summary=summary)


def _differences(cases: Sequence[RunCase], edits: Mapping[str, list[Edit]]) -> list[Edit]:
    """Those that most cases have come first."""
    return [edit for edit, _ in Counter(edit for each in cases for edit in edits.get(each.id, ())).most_common()]


def _with_files_written(
    report: Report,
    selection: Selection,
    recorded: Mapping[str, RecordedCase],
    played: PlayedRun,
    lookups: Mapping[Suite, "Lookups"],
) -> Report:
    try:
        return replace(report, notes=[*recording.write(selection, recorded, played, lookups), *report.notes])
    except RunError as error:
        return with_error(report, str(error))


def _plan(matched: Matched, settings: Settings, sources: Sources) -> Plan:
    has_past = sources.baseline or (settings.record and any(sources.recordings.values()))
    has_gate = has_past or not (settings.records or settings.baseline_unreadable)
    shards = settings.shard[1] if settings.shard else 1
    gate = Gate(matched.compared, shards, has_baseline=sources.baseline is not None) if has_gate else None
    return Plan(gate, records=settings.records, all_trials=settings.all_trials, is_shard=shards > 1)


def _play(selection: Selection, cases: list[RunCase], plan: Plan, suites: OpenSuites, state: RunState) -> PlayedRun:
    try:
        if not active(selection.selected):
            raise RunError("Every selected case is skipped, so nothing was checked.")
        suites.start()
        cases = _regraded(cases, suites)
    except (RunError, Interrupted) as error:
        return unplayed(cases, {}, state.settings, error)
    if state.replay is None and not state.settings.fresh:
        cases = [with_stored(each, state.settings) for each in cases]
    if state.settings.record and state.journal:
        cases = [_without_kept(each, state.journal) for each in cases]
    reused, failure = _reuse(cases, suites, state.settings)
    if failure:
        return unplayed(cases, reused, state.settings, failure)
    least = {id: len(case.trials) for id, case in (state.replay or {}).items()}
    played = play(cases, reused, plan, suites, state.settings, least)
    try:
        state.budget.require_known_cost()
    except CapReached as cap:
        return PlayedRun(played.cases, played.failure or cap)
    return played


def _without_kept(each: RunCase, journal: Journal) -> RunCase:
    """A run that was stopped wrote its trials to the file too. To play them from there would run their tools again."""
    for number in range(len(each.stored)):
        if Key(each.id, number) in journal.saved and Key(each.id, number, "replay") not in journal.saved:
            return replace(each, stored=each.stored[:number])
    return each


def _regraded(cases: list[RunCase], suites: OpenSuites) -> list[RunCase]:
    """The end of matching, which needs the judge."""
    trials: dict[RunCase, dict[int, TrialSummary | None]] = {each: {} for each in active(cases) if has_new_gates(each)}
    # A masked record no longer has the text that its checks saw.
    whole = (each for each in trials if not any(old.masked for old in each.old_trials))
    jobs = [(each, number) for each in whole for number in range(len(each.old_trials))]
    suites.schedule(jobs, OpenSuite.regraded, lambda each, number, trial: trials[each].update({number: trial}))
    return [
        with_regraded(each, [trials[each][number] for number in sorted(trials[each])]) if each in trials else each
        for each in cases
    ]


def _reuse(cases: list[RunCase], suites: OpenSuites, settings: Settings) -> tuple[dict[str, Reuse], Failure | None]:
    reused: dict[str, Reuse] = {}
    # The cases that need the model where there is no key, and how each differs. All are found, to be named at once.
    stale: dict[RunCase, str] = {}

    def reuse(suite: OpenSuite, each: RunCase, _: None) -> Reuse:
        try:
            return suite.reuse(each)
        except NoKey as refusal:
            stale[each] = str(refusal)
            return Reuse()

    try:
        jobs = [(each, None) for each in cases if each.stored]
        suites.schedule(jobs, reuse, lambda each, _, found: reused.update({each.id: found}))
    except (RunError, Interrupted) as failure:
        return reused, failure
    return reused, no_key.needs_model(stale, active(cases), settings) if stale else None


def _report(
    selection: Selection, settings: Settings, sources: Sources, played: PlayedRun, plan: Plan, cases: list[CaseResult]
) -> Report:
    failure, ran = played.failure, [case for case in played.cases if not case.each.case.skip]
    error = str(failure) if failure else None
    if isinstance(failure, Interrupted):
        error = f"Interrupted after {sum(not plan.wanted(case) for case in ran):,} of {count(len(ran), 'case')}."
    calls = 0 if sources.replay else sum(trial.run.turns for case in ran for trial in case.trials)
    wants_baseline = not settings.records and any(case.pass_rate == "baseline" for case in ran)
    lacks_baseline = wants_baseline and not sources.baseline
    settled = {case.id for case in cases if not case.unsettled}
    selected = [each.case for each in active(selection.selected)]
    folders = (case.world.files for case in selected if case.world and case.world.files)
    return Report(
        version=VERSION,
        passed=False,
        error=error,
        problems=failure.problems if isinstance(failure, RunError) else [],
        name=", ".join(dict.fromkeys(suite.name for suite in selection.suites if suite.name)) or None,
        interrupted=isinstance(failure, Interrupted),
        replayed=sources.replay is not None,
        as_baseline=settings.as_baseline,
        has_gates=any(check.severity == "gate" for case in selected for check in case.all_checks()),
        lacks_baseline=lacks_baseline,
        baseline_unreadable=lacks_baseline and settings.baseline_unreadable,
        shard=settings.shard,
        cut_from=selections.digest(selection.selected) if settings.shard else None,
        commit=sources.revision.commit,
        edits=sources.revision.edits,
        created=timestamp(),
        targets={suite.file: suite.described for suite in selection.suites},
        summary=summarise(cases, calls, every_trial_ran=all(len(case.trials) == case.repeat for case in ran)),
        unreached=[case.each.id for case in ran if case.each.id not in settled] if failure else UNSET,
        cases=cases,
        notes=[note for folder in dict.fromkeys(folders) for note in folder.notes],
    )
