"""What a run spent."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ci_eval.model.record import TrialRecord
from ci_eval.model.report import Report
from ci_eval.model.results import CaseResult, mean, spending
from ci_eval.model.summaries import RecordSummary
from ci_eval.report.digest.figures import amount, duration, lacking, percent, with_change
from ci_eval.report.digest.rates import rate_row
from ci_eval.report.digest.sources import sources

Row = tuple[str, str]
# The seconds, tokens and cost of a case's mean trial.
Spent = tuple[float, float | None, float | None]


class Measure(NamedTuple):
    name: str
    field: str
    text: Callable[[float], str]


MEASURES = (
    Measure("Time", "seconds", duration),
    Measure("Tokens", "tokens", "{:,.0f}".format),
    Measure("Cost", "cost", amount),
)


def costs(report: Report) -> list[Row]:
    ran = [case for case in report.cases if case.trials]
    return [*rate_row(report), *_per_trial(ran), *_helpers(ran), *_counts(report, bool(ran)), *sources(ran)]


def spent_by(case: CaseResult) -> Spent:
    """Over its fair trials, as on the baseline."""
    return spending(case.fair_trials or case.trials)


def means(spent: Sequence[Spent]) -> list[float | None]:
    """Each case counts once, since the number of trials differs from case to case and from run to run."""
    return [
        mean([seconds for seconds, _, _ in spent]),
        mean([tokens for _, tokens, _ in spent if tokens is not None]),
        mean([cost for _, _, cost in spent if cost is not None]),
    ]


def _per_trial(ran: list[CaseResult]) -> Iterator[Row]:
    spent = list(map(spent_by, ran))
    paired = [
        (case.before, now) for case, now in zip(ran, spent, strict=True) if case.before and case.change != "edited"
    ]
    for index, (measure, value) in enumerate(zip(MEASURES, means(spent), strict=True)):
        if not value:
            continue
        pairs = [(getattr(before, measure.field), now[index]) for before, now in paired]
        known = [(old, new) for old, new in pairs if old is not None and new is not None]
        text, before = measure.text(value), sum(old for old, _ in known)
        # Below a tenth of a second, a change in time is only jitter.
        if before and (measure.field != "seconds" or value >= 0.1):
            change = round(sum(new for _, new in known) / before - 1, 2) + 0
            text = with_change(text, f"{change:+.0%}", len(known), sum(now[index] is not None for now in spent))
        yield f"{measure.name} per trial", lacking(text, unmeasured(ran)[index])


def unmeasured(cases: Sequence[CaseResult]) -> tuple[int, int, int]:
    """How many trials have no time, no tokens and no cost, and so are not in the means."""
    records = [trial.run for case in cases for trial in case.fair_trials]
    return 0, sum(not record.usage for record in records), sum(record.cost is None for record in records)


def _helpers(ran: list[CaseResult]) -> Iterator[Row]:
    trials = [trial for case in ran for trial in case.trials]
    bills = {
        "Judge": [(trial.judge_usage, trial.judge_cost) for trial in trials],
        "Simulator": [(trial.simulator_usage, trial.simulator_cost) for trial in trials],
    }
    for helper, bill in bills.items():
        if tokens := sum(usage.total for usage, _ in bill if usage):
            yield f"{helper} tokens in all", f"{tokens:,}"
        if total := sum(cost for _, cost in bill if cost):
            yield f"{helper} cost in all", amount(total)


def _counts(report: Report, any_ran: bool) -> Iterator[Row]:
    summary = report.summary
    if any_ran and not report.replayed:
        yield "Agent calls", f"{summary.agent_calls:,}"
    if summary.model_calls or summary.reused:
        yield "Model calls", f"{summary.model_calls:,} sent, {summary.reused:,} reused"
    if summary.set_aside:
        yield "Set aside after an outage", f"{summary.set_aside:,}"
    if len(chances := list((summary.pass_k or {}).values())) > 1:
        yield f"Chance that all {len(chances)} trials of a case pass", percent(chances[-1], chances[0])


def spent(record: TrialRecord | RecordSummary) -> str:
    """What one trial spent, as far as that is known."""
    parts = [
        duration(record.seconds) if record.seconds else "",
        f"{record.usage.total:,} tokens" if record.usage else "",
        f"cost {amount(record.cost)}" if record.cost else "",
    ]
    return " · ".join(filter(None, parts))
