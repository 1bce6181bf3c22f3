"""How each run did, and how it differs from the others."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, NamedTuple

from ci_eval.errors import RunError
from ci_eval.model.pass_rate import counted_trials, pass_rate
from ci_eval.model.report import Report
from ci_eval.model.results import TrialSummary, mean
from ci_eval.report import digest
from ci_eval.report.compare import runs
from ci_eval.report.digest.spending import means, spent_by, unmeasured
from ci_eval.text.wording import count
from ci_eval.verdicts import paired

Verdict = Literal["better", "worse", "unclear"]
_OPPOSITES: dict[Verdict, Verdict] = {"better": "worse", "worse": "better", "unclear": "unclear"}
# An id, a hash of the input, and which of its kind it is, since merged reports can repeat both.
CaseKey = tuple[str, str, int]


class Draws(NamedTuple):
    """The trials that count towards a case's pass rate."""

    trials: list[TrialSummary]
    gates_hash: str

    @property
    def passed(self) -> list[bool]:
        return [trial.passed for trial in self.trials]

    @property
    def rate(self) -> float:
        return sum(self.passed) / len(self.trials)


class Change(NamedTuple):
    """From one run's pass rate to another's, over the cases that both ran."""

    cases: int
    size: float
    interval: tuple[float, float]
    chance: float
    verdict: Verdict

    def reversed(self) -> "Change":
        low, high = self.interval
        return self._replace(size=-self.size, interval=(-high, -low), verdict=_OPPOSITES[self.verdict])


@dataclass(frozen=True)
class Column:
    """One run."""

    name: str
    cases: dict[CaseKey, Draws]
    pass_rate: float | None
    scores: list[digest.Score]
    # The seconds, tokens and cost of a mean trial.
    spent: list[float | None]
    # How many trials lack each of those.
    unmeasured: Sequence[int]
    error: str | None
    # From each run, in their order, to this one. There is none from itself, or from one that shares no case.
    changes: tuple[Change | None, ...] = ()
    # Against the first run.
    verdict: Verdict | None = None

    @property
    def shared(self) -> int:
        return self.changes[0].cases if self.changes[0] else 0

    @property
    def mean_rate(self) -> float:
        """To rank it by, even where its pass rate is not known."""
        return mean([draws.rate for draws in self.cases.values()]) or 0

    @property
    def rate_interval(self) -> tuple[float, float] | None:
        return None if (rate := self.pass_rate) is None else paired.rate_interval(rate, len(self.cases))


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
    return _with_changes([first, *others])


def _column(name: str, report: Report) -> Column:
    cases: dict[CaseKey, Draws] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for case in report.cases:
        seen[case.id, case.input_hash] += 1
        if trials := counted_trials(case):
            cases[case.id, case.input_hash, seen[case.id, case.input_hash]] = Draws(trials, case.gates_hash)
    ran = [case for case in report.cases if case.trials]
    rate, spent = pass_rate(report.cases), means(list(map(spent_by, ran)))
    return Column(name, cases, rate, digest.scores(report), spent, unmeasured(ran), report.error)


def _with_changes(columns: list[Column]) -> list[Column]:
    """Every pair is tested, since any of them may decide which run is the best."""
    numbers = range(len(columns))
    pairs = [(a, b) for a, b in combinations(numbers, 2) if not columns[a].cases.keys().isdisjoint(columns[b].cases)]
    found = [_change(columns[a], columns[b], len(pairs)) for a, b in pairs]
    changes = {}
    for (a, b), change, is_clear in zip(pairs, found, paired.beyond_noise([c.chance for c in found]), strict=True):
        changes[a, b] = change if is_clear else change._replace(verdict="unclear")
        changes[b, a] = changes[a, b].reversed()
    verdicts: list[Verdict | None] = [None]
    verdicts += [changes[0, b].verdict if (0, b) in changes else "unclear" for b in numbers[1:]]
    return [
        replace(columns[b], changes=tuple(changes.get((a, b)) for a in numbers), verdict=verdicts[b]) for b in numbers
    ]


def _change(start: Column, end: Column, pairs: int) -> Change:
    """Its verdict is the way that it points, which may yet turn out to be noise."""
    both = [(draws, end.cases[key]) for key, draws in start.cases.items() if key in end.cases]
    leads = [paired.lead(before.passed, now.passed) for before, now in both]
    sizes = [now.rate - before.rate for before, now in both]
    size = sum(sizes) / len(sizes)
    # With unequal numbers of trials, the test and the rates could point opposite ways.
    verdict: Verdict = "unclear" if sum(leads) * size <= 0 else "better" if size > 0 else "worse"
    return Change(len(both), size, paired.change_interval(sizes, pairs), paired.chance_of(leads), verdict)


def ranked(columns: list[Column]) -> list[Column]:
    """Those with results: first the ones that no other is clearly better than, and then by pass rate."""
    ran = [column for column in columns if column.cases]
    return sorted(ran, key=lambda column: (_is_beaten(column), -column.mean_rate))


def leaders(columns: list[Column]) -> list[Column]:
    """The runs that may be the best. Over different cases, each run could lose to another."""
    return [column for column in ranked(columns) if not _is_beaten(column)] or ranked(columns)


def _is_beaten(column: Column) -> bool:
    return any(change and change.verdict == "worse" for change in column.changes)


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
