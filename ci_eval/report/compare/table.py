"""A comparison as words and figures, which every form of it shows."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from ci_eval.report import digest
from ci_eval.report.compare import findings
from ci_eval.report.compare.findings import Column, Draws
from ci_eval.report.digest.spending import MEASURES
from ci_eval.text.wording import count

NOTHING = "–"
_TONES = {"better": "passed", "worse": "failed"}


class Cell(Struct, omit_defaults=True):
    # Our own words and figures.
    text: str
    # The verdict whose colour it takes.
    tone: str | None = None
    # A share to draw.
    bar: float | None = None


class Row(Struct, omit_defaults=True):
    title: str
    cells: list[Cell]
    # The title is a case's id or a check's label, and so untrusted.
    quoted: bool = False


class Table(NamedTuple):
    headline: str
    names: list[str]
    figures: list[Row]
    cases: list[Row]
    cases_title: str
    cautions: list[tuple[str, str]]


def of(columns: list[Column]) -> Table:
    cases = [
        Row(key[0], [_passes(column.cases.get(key)) for column in columns], quoted=True)
        for key in findings.differing(columns)
    ]
    return Table(
        _headline(columns),
        [column.name for column in columns],
        [*_rates(columns), *_scores(columns), *_spending(columns)],
        cases,
        f"The runs differ on {count(len(cases), 'case')}" if cases else "The runs differ on no case that they share",
        list(findings.cautions(columns)),
    )


def _headline(columns: list[Column]) -> str:
    verdicts = [column.verdict for column in columns[1:]]
    if len(verdicts) == 1:
        outcome = "not clearly better or worse" if verdicts == ["unclear"] else verdicts[0]
        return f"The second run is {outcome} than the first"
    parts = [
        f"{verdicts.count(verdict):,} {verdict}" for verdict in ("better", "worse", "unclear") if verdict in verdicts
    ]
    return f"{len(verdicts):,} runs against the first: {', '.join(parts)}"


def _rates(columns: list[Column]) -> Iterator[Row]:
    first = columns[0].pass_rate
    rates = [column.pass_rate for column in columns]
    yield Row(
        "Pass rate", [Cell(NOTHING) if rate is None else Cell(digest.percent(rate, first), bar=rate) for rate in rates]
    )
    yield Row("Change", [Cell(_points(column.change)) for column in columns])
    yield Row("Verdict", [Cell(column.verdict or NOTHING, _TONES.get(column.verdict or "")) for column in columns])
    yield Row("Cases", [Cell(f"{len(column.cases):,}") for column in columns])
    yield Row("Trials", [Cell(f"{sum(len(draws.passed) for draws in column.cases.values()):,}") for column in columns])


def _points(change: float | None) -> str:
    if change is None:
        return NOTHING
    if not round(change, 9):
        return "none"
    return f"{change * 100:+.1f} points" if abs(change) >= 0.001 else f"{change * 100:+.1g} points"


def _scores(columns: list[Column]) -> Iterator[Row]:
    means = [{(s.title, s.severity): s.mean for s in column.scores if s.mean is not None} for column in columns]
    for key in dict.fromkeys(key for found in means for key in found):
        cells = [Cell(f"{found[key]:.2f}" if key in found else NOTHING) for found in means]
        yield Row(f"{key[0]} ({key[1]})", cells, quoted=True)


def _spending(columns: list[Column]) -> Iterator[Row]:
    for index, measure in enumerate(MEASURES):
        values = [column.spent[index] for column in columns]
        if any(values):
            cells = [Cell(NOTHING if value is None else measure.text(value)) for value in values]
            yield Row(f"{measure.name} per trial", cells)


def _passes(draws: Draws | None) -> Cell:
    if not draws:
        return Cell(NOTHING)
    tone = "passed" if all(draws.passed) else "warned" if any(draws.passed) else "failed"
    return Cell(f"{sum(draws.passed):,} of {len(draws.passed):,}" if draws.passed[1:] else tone, tone)
