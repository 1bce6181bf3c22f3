"""A comparison for a terminal, as Markdown, as a page and as JSON."""

import click

from ci_eval.report.compare import findings, table
from ci_eval.report.compare.findings import Column
from ci_eval.report.compare.table import Cell, Row
from ci_eval.report.digest import shortened
from ci_eval.report.digest.spending import MEASURES
from ci_eval.report.escaping import code, for_log, one_line, prose
from ci_eval.report.escaping import table as markdown_table
from ci_eval.report.page import document

_EXPLANATION = "Better and worse mean more than noise, case by case. Unclear does not mean equal."
_COLOURS = {"passed": "green", "warned": "yellow", "failed": "red"}
_MARKS = {"passed": "✅ ", "warned": "⚠️ ", "failed": "❌ "}
# Few enough that the Markdown fits a comment.
_MOST_ROWS, _TITLE_LENGTH, _CAUTION_LENGTH = 30, 80, 300


def terminal(columns: list[Column]) -> str:
    shown = table.of(columns)
    header = Row("", [Cell(one_line(name)) for name in shown.names])
    lines = _aligned([header, *shown.figures, *shown.cases[:_MOST_ROWS]])
    figures, cases = lines[: len(shown.figures) + 1], lines[len(shown.figures) + 1 :]
    lines = [*figures, "", click.style(shown.cases_title, bold=True), *cases]
    if rest := shown.cases[_MOST_ROWS:]:
        lines.append(f"and {len(rest):,} more, which --html and --json list")
    lines.append("")
    lines += [for_log(one_line(f"{name}: {shortened(text, _CAUTION_LENGTH)}")) for name, text in shown.cautions]
    return "\n".join([*lines, click.style(_EXPLANATION, dim=True), click.style(shown.headline, bold=True)])


def _aligned(rows: list[Row]) -> list[str]:
    cells = [[Cell(shortened(one_line(row.title), _TITLE_LENGTH)), *row.cells] for row in rows]
    widths = [max(len(cell.text) for cell in column) for column in zip(*cells, strict=True)]

    def padded(cell: Cell, width: int) -> str:
        text = for_log(cell.text)
        return (click.style(text, fg=_COLOURS[cell.tone]) if cell.tone else text) + " " * (width - len(text))

    return ["   ".join(map(padded, line, widths)).rstrip() for line in cells]


def markdown(columns: list[Column]) -> str:
    shown = table.of(columns)
    names = [code(shortened(name, _TITLE_LENGTH * 2)) for name in shown.names]
    parts = [f"### {shown.headline}", *_markdown_rows(["", *names], shown.figures), _EXPLANATION]
    for name, text in shown.cautions:
        parts.append(f"> {code(shortened(name, _TITLE_LENGTH * 2))}: {prose(shortened(text, _CAUTION_LENGTH))}")
    if shown.cases:
        rows = _markdown_rows(["Case", *names], shown.cases)
        parts += [f"<details><summary>{shown.cases_title}</summary>", *rows, "</details>"]
    else:
        parts.append(f"{shown.cases_title}.")
    return "\n\n".join(parts) + "\n"


def _markdown_rows(header: list[str], rows: list[Row]) -> list[str]:
    lines = [
        [
            code(shortened(row.title, _TITLE_LENGTH)) if row.quoted else row.title,
            *(_MARKS.get(cell.tone or "", "") + cell.text for cell in row.cells),
        ]
        for row in rows[:_MOST_ROWS]
    ]
    more = [f"The page and the JSON have the other {len(rows) - _MOST_ROWS:,}."] if rows[_MOST_ROWS:] else []
    return [markdown_table(header, lines), *more]


def html(columns: list[Column]) -> str:
    return document.build(("dom.js", "compare.js"), {**table.of(columns)._asdict(), "explanation": _EXPLANATION})


def json(columns: list[Column]) -> str:
    runs = [
        {
            "name": column.name,
            "pass_rate": _rounded(column.pass_rate),
            "verdict": column.verdict,
            "change": _rounded(column.change),
            "p_value": column.chance,
            "cases": len(column.cases),
            "shared_cases": None if column is columns[0] else column.shared,
            "scores": [
                {"check": s.title, "severity": s.severity, "mean": _rounded(s.mean)} for s in column.scores if s.values
            ],
            **{measure.field: _rounded(value) for measure, value in zip(MEASURES, column.spent, strict=True)},
            "error": column.error,
        }
        for column in columns
    ]
    cases = [
        {"id": key[0], "pass_rates": [column.cases[key].rate if key in column.cases else None for column in columns]}
        for key in findings.differing(columns)
    ]
    return document.encode({"runs": runs, "differing": cases}).decode() + "\n"


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 12)
