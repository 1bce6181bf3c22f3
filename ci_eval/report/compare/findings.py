"""How each run did, and how it differs from the first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ci_eval.errors import RunError
from ci_eval.model.results import Report, mean
from ci_eval.report import digest
from ci_eval.report.compare import runs
from ci_eval.report.digest.spending import means, spent_by
from ci_eval.text.wording import count
from ci_eval.verdicts import paired

Verdict = Literal["better", "worse", "unclear"]
# An id, a hash of the input, and which of its kind it is, since merged reports can repeat both.
CaseKey = tuple[str, str, int]


class Draws(NamedTuple):
    """Whether each fair trial of a case passed."""

    passed: list[bool]
    gates_hash: str

    @property
    def rate(self) -> float:
        return sum(self.passed) / len(self.passed)


@dataclass
class Column:
    """One run."""

    name: str
    cases: dict[CaseKey, Draws]
    scores: list[digest.Score]
    # The seconds, tokens and cost of a mean trial.
    spent: list[float | None]
    error: str | None
    # Against the first run, over the cases that both ran.
    shared: int = 0
    change: float | None = None
    chance: float | None = None
    verdict: Verdict | None = None

    @property
    def pass_rate(self) -> float | None:
        return mean([draws.rate for draws in self.cases.values()])


def compare(sources: Sequence[runs.Source]) -> list[Column]:
    sources = runs.joined(sources)
    if len(sources) < 2:
        raise RunError("These reports are shards of one run. To compare it, give the reports of another run too.")
    first, *others = map(_column, runs.names(sources), (source.report for source in sources))
    if not first.cases:
        cause = f": {first.error}" if first.error else "."
        raise RunError(f"{sources[0].file}: the others are compared with this run, but no case of it ran{cause}")
    for source, other in zip(sources[1:], others, strict=True):
        if other.cases and not other.error and first.cases.keys().isdisjoint(other.cases):
            raise RunError(
                f"{source.file}: none of its cases has the id and input of one in {sources[0].file}. "
                "Compare runs of one suite."
            )
    _rule(first, others)
    return [first, *others]


def _column(name: str, report: Report) -> Column:
    cases: dict[CaseKey, Draws] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for case in report.cases:
        seen[case.id, case.input_hash] += 1
        # An outage says nothing about the agent.
        if passed := [trial.passed for trial in case.fair_trials if not trial.outage]:
            cases[case.id, case.input_hash, seen[case.id, case.input_hash]] = Draws(passed, case.gates_hash)
    spent = means([spent_by(case) for case in report.cases if case.trials])
    return Column(name, cases, digest.scores(report), spent, report.error)


def _rule(first: Column, others: list[Column]) -> None:
    totals, chances = [], []
    for other in others:
        pairs = [(draws, other.cases[key]) for key, draws in first.cases.items() if key in other.cases]
        leads = [paired.lead(before.passed, now.passed) for before, now in pairs]
        other.shared, other.change = len(pairs), mean([now.rate - before.rate for before, now in pairs])
        totals.append(sum(leads))
        chances.append(paired.chance_of(leads))
    for other, total, chance, is_clear in zip(others, totals, chances, paired.beyond_noise(chances), strict=True):
        other.chance = chance if other.shared else None
        # With unequal numbers of trials, the test and the rates could point opposite ways.
        agrees = total * (other.change or 0) > 0
        other.verdict = "unclear" if not (is_clear and agrees) else "better" if total > 0 else "worse"


def cautions(columns: list[Column]) -> Iterator[tuple[str, str]]:
    """A run's name, and what the reader must know about it. The second may hold the run's own error."""
    first = columns[0]
    for column in columns:
        if column.error:
            yield column.name, f"It did not finish: {column.error}"
        if column is first or not column.cases:
            continue
        if column.shared < max(len(first.cases), len(column.cases)):
            shared = count(column.shared, "case")
            yield column.name, f"Its change is over the {shared} that it and the first run had with the same input"
        both = [(draws, first.cases[key]) for key, draws in column.cases.items() if key in first.cases]
        if uneven := sum(len(mine.passed) != len(theirs.passed) for mine, theirs in both):
            cases = count(uneven, "case")
            yield column.name, f"Its number of trials differs in {cases}, where the test uses as many as both have"
        if regraded := sum(mine.gates_hash != theirs.gates_hash for mine, theirs in both):
            yield column.name, f"It has other gates or another judge than the first run in {count(regraded, 'case')}"


def differing(columns: list[Column]) -> list[CaseKey]:
    """The cases whose pass rate is not the same in every run that has them, the widest gap first."""
    gaps = {}
    for key in dict.fromkeys(key for column in columns for key in column.cases):
        rates = [column.cases[key].rate for column in columns if key in column.cases]
        if gap := max(rates) - min(rates):
            gaps[key] = gap
    return sorted(gaps, key=lambda key: -gaps[key])
