"""From Suites to a Report."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ci_eval import limits
from ci_eval.errors import Interrupted, ProviderDown, RunError
from ci_eval.manifest.fingerprints import digest_of
from ci_eval.manifest.suite import Suite
from ci_eval.model.results import BLOCKING, TIME_FORMAT, VERSION, CaseResult, Report, Trial, summarise
from ci_eval.run import baseline as baselines
from ci_eval.run import outcome, reuse, selection
from ci_eval.run.baseline import Baseline
from ci_eval.run.budget import Budget
from ci_eval.run.player import Shared
from ci_eval.run.settings import Settings
from ci_eval.run.stage import Progress, Stage
from ci_eval.run.tally import Tally, new_tally
from ci_eval.store.journal import Header, Journal
from ci_eval.system.revision import Revision
from ci_eval.text.wording import count
from ci_eval.verdicts import rules
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.regression import BASELINE_TRIALS, Gate


class Sources(NamedTuple):
    """What a run builds on."""

    revision: Revision = Revision()
    baseline: Baseline | None = None
    replay: Report | None = None
    journal: Journal | None = None
    # Takes a large trial out of memory.
    shelve: Callable[[Trial], None] = lambda trial: None


class Evaluation:
    def __init__(self, suites: Sequence[Suite], settings: Settings) -> None:
        self.suites, self.settings = suites, settings
        overrides = limits.TIMEOUT_SECONDS if settings.debug else settings.timeout, settings.repeat, settings.strict
        self.everything = [
            new_tally(case.overridden(*overrides) if any(overrides) else case, suite)
            for suite in suites
            for case in suite.cases
        ]
        self.selected = selection.select(self.everything, settings.filters, settings.tags, settings.exclude_tags)
        if settings.only is not None:
            self.selected = selection.among(self.selected, settings.only)
        self.mine = selection.shard(self.selected, *settings.shard) if settings.shard else self.selected
        self.active = [tally for tally in self.mine if not tally.case.skip]
        self._set_aside, self._budget = 0, Budget(settings.max_calls, settings.max_cost)

    def run(self, sources: Sources, progress: Progress, on_end: Callable[[], None]) -> Report:
        """An interruption, an outage or a cap still gives the report of what had finished.

        `on_end` is called after the last trial.
        """
        started = time.monotonic()
        comparison = baselines.match(self.everything, sources.baseline) if sources.baseline else None
        plan = self._plan(sources)
        if sources.journal:
            sources.journal.open(Header(self._fingerprint(), *sources.revision))
        failure: RunError | Interrupted | None = None
        try:
            self._play(plan, sources, progress, on_end)
        except (RunError, Interrupted) as error:
            failure = error
        if isinstance(failure, ProviderDown):
            for tally in self.active:
                tally.trials = [trial for trial in tally.trials if not trial.outage or _shows_forbidden(trial)]

        report = self._report(plan, sources, failure)
        report.seconds = round(time.monotonic() - started, 3)
        if comparison:
            report.comparison = outcome.compared(comparison, plan.gate, self.everything, self.selected, report.cases)
        report.history = outcome.history(report, sources.baseline.report if sources.baseline else None)
        return report

    def _plan(self, sources: Sources) -> Plan:
        settings = self.settings
        selected_rows = Counter(tally.rows for tally in self.selected if tally.rows)
        stored = {case.id: len(case.trials) for case in sources.replay.cases} if sources.replay else {}
        for tally in self.selected:
            if tally.rows and selected_rows[tally.rows] < tally.rows.count:
                tally.rows = None
            if tally.pass_rate == "baseline" and settings.as_baseline:
                tally.repeat = max(tally.repeat, BASELINE_TRIALS)
            if tally.pass_rate == "baseline" and not sources.baseline:
                tally.doubt = "There is no baseline"
            tally.repeat = max(tally.repeat, stored.get(tally.case.id, 0))
        gate = None
        if sources.baseline or not (settings.as_baseline or settings.baseline_unreadable):
            compared = sum(tally.is_compared and not tally.case.skip for tally in self.selected)
            gate = Gate(compared, settings.shard[1] if settings.shard else 1)
        return Plan(gate, records=settings.as_baseline, all_trials=settings.all_trials)

    def _fingerprint(self) -> str:
        cases = [(tally.case.id, tally.input_hash, tally.gates_hash) for tally in self.everything]
        return digest_of([[suite.fingerprint for suite in self.suites], cases, self.settings.timeout])

    def _play(self, plan: Plan, sources: Sources, progress: Progress, on_end: Callable[[], None]) -> None:
        if all(tally.case.skip for tally in self.selected):
            raise RunError("Every selected case is skipped, so nothing was checked.")
        stored = {case.id: case for case in sources.replay.cases} if sources.replay else None
        shared = Shared(self._budget, sources.journal, stored, self.settings, sources.shelve)
        with Stage(self.active, shared, progress) as stage:
            try:
                stage.start()
                stage.regrade([tally for tally in self.active if baselines.needs_regrading(tally)])
                if stored:
                    stage.play(self.active, lambda tally: _unplayed(tally, stored))
                elif sources.baseline and not self.settings.fresh:
                    stage.rehearse(self._rehearsals(sources.journal))
                plan.play(self.active, stage.play)
                stage.require_up()
                self._budget.require_known_cost()
            finally:
                on_end()
                self._set_aside = stage.set_aside

    def _rehearsals(self, journal: Journal | None) -> list[reuse.Rehearsal]:
        found = []
        for tally in self.active:
            if journal and (tally.case.id, 0) in journal.saved:
                # The run that is being resumed had to ask the model, and we no longer know why.
                tally.was_singled_out = True
            else:
                found.append(
                    reuse.rehearsal_of(tally, records=self.settings.as_baseline, all_trials=self.settings.all_trials)
                )
        return list(filter(None, found))

    def _report(self, plan: Plan, sources: Sources, failure: RunError | Interrupted | None) -> Report:
        settings, active = self.settings, self.active
        error = str(failure) if failure else None
        if isinstance(failure, Interrupted):
            finished = sum(not plan.wanted(tally) for tally in active)
            error = f"Interrupted after {finished:,} of {count(len(active), 'case')}."
        old = sources.baseline.report if sources.baseline else None
        is_same_code = old is not None and old.commit is not None and (old.commit, old.edits) == sources.revision
        cases = outcome.case_results(self.mine, plan, failure, keeps_trials=settings.as_baseline and is_same_code)
        calls = 0 if sources.replay else sum(len(trial.run.each_turn) for tally in active for trial in tally.trials)
        summary = summarise(cases, calls, every_trial_ran=all(len(t.trials) == t.repeat for t in active))
        summary.set_aside, summary.model_calls, summary.reused = self._set_aside, self._budget.sent, self._budget.reused
        lacks_baseline = not old and not settings.as_baseline and any(t.pass_rate == "baseline" for t in active)
        return Report(
            version=VERSION,
            passed=not error and not any(case.verdict in BLOCKING for case in cases),
            error=error,
            problems=failure.problems if isinstance(failure, RunError) else [],
            name=", ".join(dict.fromkeys(suite.name for suite in self.suites if suite.name)) or None,
            interrupted=isinstance(failure, Interrupted),
            replayed=sources.replay is not None,
            as_baseline=settings.as_baseline,
            has_gates=any(c.severity == "gate" for t in self.selected if not t.case.skip for c in t.case.all_checks()),
            lacks_baseline=lacks_baseline,
            baseline_unreadable=lacks_baseline and settings.baseline_unreadable,
            shard=settings.shard,
            cut_from=selection.digest(self.selected) if settings.shard else None,
            commit=sources.revision.commit,
            edits=sources.revision.edits,
            created=time.strftime(TIME_FORMAT, time.gmtime()),
            targets={suite.file: suite.described for suite in self.suites},
            summary=summary,
            cases=cases,
        )


def _unplayed(tally: Tally, stored: dict[str, CaseResult]) -> int:
    case = stored.get(tally.case.id)
    return len(case.trials) - len(tally.trials) if case else 0


def _shows_forbidden(trial: Trial) -> bool:
    return rules.is_intolerable(trial) and any(check.always and not check.error for check in trial.checks)
