"""A comparison as words and figures, which every form of it shows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct

from ci_eval.report import digest
from ci_eval.report.compare import findings
from ci_eval.report.compare.findings import Change, Column, Draws
from ci_eval.report.digest.figures import lacking
from ci_eval.report.digest.spending import MEASURES
from ci_eval.text.wording import count

NOTHING = "–"
EXPLANATION = "Each change is from the first run. Better and worse mean more than noise. Unclear does not mean equal."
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
        [column.name for column in columns],
        [*_rates(columns), *_scores(columns), *_spending(columns)],
        cases,
        f"The runs differ on {count(len(cases), 'case')}" if cases else "The runs differ on no case that they share",
        list(findings.cautions(columns)),
    )


def headline(columns: list[Column], quoted: Callable[[str], str]) -> str:
    """A run's name is untrusted, so each form of the table quotes it in its own way."""
    ran = findings.ranked(columns)
    *names, last = (quoted(column.name) for column in findings.leaders(columns))
    if len(ran) == 1:
        return f"Only {last} has results"
    if not names:
        return f"The best run is {last}"
    leaders = f"{', '.join(names)} and {last}"
    return f"No run is clearly the best: {leaders} cannot be told apart"


def lead(columns: list[Column], quoted: Callable[[str], str]) -> str | None:
    """How the top run stands to the next."""
    top, *rest = findings.ranked(columns)
    if not rest or not (change := top.changes[columns.index(rest[0])]):
        return None
    size = _points(abs(change.size)).lstrip("+")
    stands = "is level with" if size == "none" else f"is {size} {'ahead of' if change.size > 0 else 'behind'}"
    return f"{quoted(top.name)} {stands} {quoted(rest[0].name)} (95% interval {_change_interval(change)})."


def _rates(columns: list[Column]) -> Iterator[Row]:
    rates = [column.pass_rate for column in columns]
    changes = [column.changes[0] for column in columns]
    yield Row(
        "Pass rate",
        [Cell(NOTHING) if rate is None else Cell(digest.percent(rate, *rates), bar=rate) for rate in rates],
    )
    yield Row("95% interval", [Cell(_rate_interval(column)) for column in columns])
    yield Row("Change", [Cell(_points(change.size) if change else NOTHING) for change in changes])
    yield Row("95% interval of the change", [Cell(_change_interval(change)) for change in changes])
    yield Row("Verdict", [Cell(column.verdict or NOTHING, _TONES.get(column.verdict or "")) for column in columns])
    yield Row("Cases", [Cell(f"{len(column.cases):,}") for column in columns])
    yield Row("Trials", [Cell(f"{sum(len(draws.passed) for draws in column.cases.values()):,}") for column in columns])


def _rate_interval(column: Column) -> str:
    return " to ".join(f"{end:.1%}" for end in column.rate_interval) if column.rate_interval else NOTHING


def _change_interval(change: Change | None) -> str:
    return " to ".join(f"{end * 100:+.1f}" for end in change.interval) if change else NOTHING


def _points(change: float) -> str:
    if not round(change, 9):
        return "none"
    return f"{change * 100:+.1f} points" if abs(change) >= 0.001 else f"{change * 100:+.1g} points"


def _scores(columns: list[Column]) -> Iterator[Row]:
    texts = [
        {(s.title, s.severity): lacking(f"{s.mean:.2f}", s.unscored) for s in column.scores if s.mean is not None}
        for column in columns
    ]
    for key in dict.fromkeys(key for found in texts for key in found):
        yield Row(f"{key[0]} ({key[1]})", [Cell(found.get(key, NOTHING)) for found in texts], quoted=True)


def _spending(columns: list[Column]) -> Iterator[Row]:
    for index, measure in enumerate(MEASURES):
        means = [(column.spent[index], column.unmeasured[index]) for column in columns]
        if any(value for value, _ in means):
            cells = [Cell(NOTHING if value is None else lacking(measure.text(value), left)) for value, left in means]
            yield Row(f"{measure.name} per trial", cells)


def _passes(draws: Draws | None) -> Cell:
    if not draws:
        return Cell(NOTHING)
    tone = "passed" if all(draws.passed) else "warned" if any(draws.passed) else "failed"
    return Cell(f"{sum(draws.passed):,} of {len(draws.passed):,}" if draws.passed[1:] else tone, tone)
