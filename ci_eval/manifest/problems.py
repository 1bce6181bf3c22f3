"""Every mistake in the manifests, gathered so that they are reported at once."""

from collections.abc import Iterable

from ci_eval.errors import Located, RunError
from ci_eval.syntax.shapes import Problem
from ci_eval.text.wording import listed

_MOST = 100
# A dataset's file, and a line in it.
RowPlace = tuple[str, int]


class Problems:
    def __init__(self, file: str) -> None:
        self.file = file
        self.count = 0
        # Each under its text, with the manifest's line that it is sorted by.
        self._found: dict[str, tuple[int, str | Located]] = {}
        self._rows: dict[Problem, list[RowPlace]] = {}

    def add(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self._add(problem.line or 1, Located(self.file, problem.line or 1, str(problem)))

    def add_elsewhere(self, error: RunError, line: int) -> None:
        """Mistakes in another file, which this line refers to."""
        used = f" (used at {self.file}:{line})"
        for cause in error.causes:
            if isinstance(cause, str):
                self._add(line, cause + used)
            else:
                self._add(line, Located(cause.file, cause.line, cause.message + used))

    def _add(self, line: int, cause: str | Located) -> None:
        self.count += 1
        self._found[str(cause)] = line, cause

    def add_row(self, row: RowPlace, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self.count += 1
            self._rows.setdefault(problem, []).append(row)

    def causes(self) -> list[str | Located]:
        found = list(self._found.values())
        for problem, (first, *rest) in self._rows.items():
            others = f", and on lines {listed(str(line) for _, line in rest)}" if rest else ""
            hint = '. To read a cell as JSON, write "{{ column | json }}"' if problem.wants_other_type else ""
            message = f"{problem}{hint} (used at {self.file}:{problem.line}{others})"
            found.append((problem.line or 1, Located(*first, message)))
        return [cause for _, cause in sorted(found, key=lambda pair: pair[0])]


def refusal(causes: list[str | Located]) -> RunError:
    more = [f"and {len(causes) - _MOST:,} more"] if len(causes) > _MOST else []
    return RunError(*causes[:_MOST], *more)
