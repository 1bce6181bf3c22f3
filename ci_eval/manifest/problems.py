"""Every mistake in the manifests, gathered so that they are reported at once."""

from collections.abc import Iterable

from ci_eval.syntax.shapes import Problem

_MOST = 100


class Problems:
    def __init__(self, file: str) -> None:
        self.file = file
        self.count = 0
        self._lines: dict[str, int] = {}
        self._rows: dict[Problem, list[str]] = {}

    def add(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self.count += 1
            self._lines[f"{self.file}:{problem.line or 1}: {problem}"] = problem.line or 1

    def add_located(self, text: str, line: int) -> None:
        """Messages that name a place in another file, which this line refers to."""
        self.count += 1
        self._lines |= {f"{message} (used at {self.file}:{line})": line for message in text.split("\n")}

    def add_row(self, row: str, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self.count += 1
            self._rows.setdefault(problem, []).append(row)

    def messages(self) -> list[str]:
        lines = dict(self._lines)
        for problem, rows in self._rows.items():
            others = f", and on lines {_line_numbers(rows[1:])}" if rows[1:] else ""
            hint = '. To read a cell as JSON, write "{{ column | json }}"' if problem.wants_other_type else ""
            lines[f"{rows[0]}: {problem}{hint} (used at {self.file}:{problem.line}{others})"] = problem.line or 1
        return sorted(lines, key=lines.__getitem__)


def _line_numbers(rows: list[str]) -> str:
    return ", ".join(row.rpartition(":")[2] for row in rows[:10]) + (
        f" and {len(rows) - 10:,} more" if rows[10:] else ""
    )


def joined(messages: list[str]) -> str:
    more = [f"and {len(messages) - _MOST:,} more"] if len(messages) > _MOST else []
    return "\n".join(messages[:_MOST] + more)
