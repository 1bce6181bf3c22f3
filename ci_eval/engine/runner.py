"""From Suites to a Report."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ci_eval.engine import baseline as baselines
from ci_eval.engine import selection
from ci_eval.engine.baseline import Baseline
from ci_eval.engine.plan import Plan
from ci_eval.engine.player import Player
from ci_eval.engine.scheduler import Scheduler
from ci_eval.engine.tally import Tally, Wanted
from ci_eval.errors import CannotGate, Interrupted
from ci_eval.manifest.suite import Suite
from ci_eval.model.results import BLOCKING, VERSION, CaseResult, Comparison, Report, mean, summarise
from ci_eval.system import process
from ci_eval.text.wording import count
from ci_eval.verdicts.regression import Gate
from ci_eval.verdicts.rules import Ruling

# Given the trials that have finished, and those that are known to remain.
Progress = Callable[[int, int], None]


@dataclass
class Settings:
    filters: Sequence[str] = ()
    tags: Sequence[str] = ()
    exclude_tags: Sequence[str] = ()
    shard: tuple[int, int] | None = None
    concurrency: int | None = None
    timeout: float | None = None
    repeat: int | None = None
    all_trials: bool = False
    strict: bool = False
    as_baseline: bool = False


class Evaluation:
    def __init__(self, suites: Sequence[Suite], settings: Settings) -> None:
        self.suites, self.settings = suites, settings
        self.everything = [Tally(case, suite, []) for suite in suites for case in suite.cases]
        if settings.timeout or settings.repeat or settings.strict:
            for tally in self.everything:
                tally.case = tally.case.overridden(settings.timeout, settings.repeat, settings.strict)
        self.selected = selection.select(self.everything, settings.filters, settings.tags, settings.exclude_tags)
        self.mine = selection.shard(self.selected, *settings.shard) if settings.shard else self.selected

    def run(
        self, baseline: Baseline | None, replay: Report | None, progress: Progress, on_end: Callable[[], None]
    ) -> Report:
        """An interruption, or a dead target, still gives the report of what had finished.

        `on_end` is called after the last trial.
        """
        started, settings = time.monotonic(), self.settings
        comparison = baselines.match(self.everything, baseline) if baseline else None
        gate = None
        if baseline and not settings.as_baseline:
            gate = Gate(len(_compared(self.selected)), settings.shard[1] if settings.shard else 1)
        plan = Plan(gate, as_baseline=settings.as_baseline, all_trials=settings.all_trials)
        active = [tally for tally in self.mine if not tally.case.skip]
        error, problems, interrupted = None, [], False
        try:
            if all(tally.case.skip for tally in self.selected):
                raise CannotGate("Every selected case is skipped, so nothing was checked.")
            try:
                self._play(active, plan, replay, progress)
            finally:
                on_end()
        except CannotGate as failure:
            error, problems = str(failure), failure.problems
        except Interrupted:
            finished = sum(not plan.wanted(tally) for tally in active)
            error, interrupted = f"Interrupted after {finished:,} of {count(len(active), 'case')}.", True

        cases = [_result(tally, ruling) for tally, ruling in plan.rulings(self.mine, finished=not error).items()]
        if comparison:
            self._compare(comparison, gate, cases)
        calls = 0 if replay else sum(len(trial.run.each_turn) for tally in active for trial in tally.trials)
        wants_baseline = any(tally.case.pass_rate == "baseline" for tally in active)
        return Report(
            version=VERSION,
            passed=not error and not any(case.verdict in BLOCKING for case in cases),
            error=error,
            problems=problems,
            name=", ".join(dict.fromkeys(suite.name for suite in self.suites if suite.name)) or None,
            interrupted=interrupted,
            replayed=replay is not None,
            as_baseline=settings.as_baseline,
            has_gates=any(c.severity == "gate" for t in self.selected if not t.case.skip for c in t.case.all_checks()),
            lacks_baseline=wants_baseline and not baseline and not settings.as_baseline,
            shard=settings.shard,
            seconds=round(time.monotonic() - started, 3),
            summary=summarise(cases, calls, every_trial_ran=all(map(plan.ran_every_trial, active))),
            comparison=comparison,
            cases=cases,
        )

    def _play(self, active: list[Tally], plan: Plan, replay: Report | None, progress: Progress) -> None:
        stored = {case.id: case for case in replay.cases} if replay else None
        players = {
            suite: Player(suite, tallies, stored, self.settings.concurrency or suite.concurrency)
            for suite, tallies in _by_suite(active).items()
        }

        def tick(unfinished: int) -> None:
            progress(sum(scheduler.finished for scheduler in schedulers.values()), unfinished)

        schedulers: dict[Suite, Scheduler] = {s: Scheduler(p.concurrency, p.play, tick) for s, p in players.items()}

        def run(tallies: Sequence[Tally], wanted: Wanted) -> None:
            for suite, its_tallies in _by_suite(tallies).items():
                schedulers[suite].run(its_tallies, wanted)

        try:
            for player in players.values():
                player.start()
            run(active, plan.wanted)
            if plan.gate:
                plan.gate.run_rounds(_compared(active), run, others_passed=any(tally.passes for tally in active))
        finally:
            try:
                for player in players.values():
                    player.stop()
            finally:
                process.end_all()

    def _compare(self, comparison: Comparison, gate: Gate | None, cases: list[CaseResult]) -> None:
        selected = set(self.selected)
        comparison.not_selected = [t.case.id for t in self.everything if t.before and t not in selected]
        comparison.still_failing = [case.id for case in cases if case.change == "still_failing"]
        if gate and (compared := [tally for tally in _compared(self.mine) if tally.trials]):
            comparison.cases, comparison.dropped = len(compared), gate.dropped
            comparison.before, comparison.after = gate.rates(compared)
        else:
            pairs = [(case.before, case) for case in cases if case.before and case.trials and case.change != "edited"]
            comparison.cases = len(pairs)
            comparison.before = mean([before.passes / before.trials for before, _ in pairs])
            comparison.after = mean([case.passes / len(case.trials) for _, case in pairs])


def _compared(tallies: Sequence[Tally]) -> list[Tally]:
    return [
        tally for tally in tallies if tally.case.pass_rate == "baseline" and not tally.doubt and not tally.case.skip
    ]


def _by_suite(tallies: Sequence[Tally]) -> dict[Suite, list[Tally]]:
    groups: dict[Suite, list[Tally]] = {}
    for tally in tallies:
        groups.setdefault(tally.suite, []).append(tally)
    return groups


def _result(tally: Tally, ruling: Ruling) -> CaseResult:
    case, (verdict, reason) = tally.case, ruling
    input_hash, gates_hash = tally.hashes()
    return CaseResult(
        id=case.id,
        verdict=verdict,
        reason=reason,
        file=tally.suite.file,
        line=case.line,
        trials=tally.trials,
        input_hash=input_hash,
        gates_hash=gates_hash,
        description=case.description,
        tags=case.tags,
        row=f"{case.row[0]}:{case.row[1]}" if case.row else None,
        before=tally.before,
        change=baselines.change(tally, verdict),
    )
