"""A comparison for a terminal, as Markdown, as a page and as JSON."""

import click

from ci_eval.report.compare import findings, page, table
from ci_eval.report.compare.findings import Change, Column
from ci_eval.report.compare.table import Cell, Row
from ci_eval.report.digest import shortened
from ci_eval.report.digest.spending import MEASURES
from ci_eval.report.escaping import code, for_log, one_line, prose
from ci_eval.report.escaping import table as markdown_table
from ci_eval.report.page import document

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
    lines.append(click.style(table.EXPLANATION, dim=True))
    if lead := table.lead(columns, one_line):
        lines.append(for_log(lead))
    return "\n".join([*lines, click.style(for_log(table.headline(columns, one_line)), bold=True)])


def _aligned(rows: list[Row]) -> list[str]:
    cells = [[Cell(shortened(one_line(row.title), _TITLE_LENGTH)), *row.cells] for row in rows]
    widths = [max(len(cell.text) for cell in column) for column in zip(*cells, strict=True)]

    def padded(cell: Cell, width: int) -> str:
        text = for_log(cell.text)
        return (click.style(text, fg=_COLOURS[cell.tone]) if cell.tone else text) + " " * (width - len(text))

    return ["   ".join(map(padded, line, widths)).rstrip() for line in cells]


def markdown(columns: list[Column]) -> str:
    shown = table.of(columns)
    names = list(map(_quoted, shown.names))
    parts = [f"### {table.headline(columns, _quoted)}", *filter(None, [table.lead(columns, _quoted)])]
    parts += [*_markdown_rows(["", *names], shown.figures), table.EXPLANATION]
    for name, text in shown.cautions:
        parts.append(f"> {_quoted(name)}: {prose(shortened(text, _CAUTION_LENGTH))}")
    if shown.cases:
        rows = _markdown_rows(["Case", *names], shown.cases)
        parts += [f"<details><summary>{shown.cases_title}</summary>", *rows, "</details>"]
    else:
        parts.append(f"{shown.cases_title}.")
    return "\n\n".join(parts) + "\n"


def _quoted(name: str) -> str:
    return code(shortened(name, _TITLE_LENGTH * 2))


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
    return page.render(columns)


def json(columns: list[Column]) -> str:
    leaders = [column.name for column in findings.leaders(columns)]
    runs = [
        {
            "name": column.name,
            "pass_rate": _rounded(column.pass_rate),
            "verdict": column.verdict,
            "interval": column.rate_interval,
            **_change(column.changes[0]),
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
    return document.encode({"best": leaders, "runs": runs, "differing": cases}).decode() + "\n"


def _change(change: Change | None) -> dict[str, object]:
    return {
        "change": change and _rounded(change.size),
        "change_interval": change and change.interval,
        "p_value": change and change.chance,
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 12)
