"""What changed in what the model sees, which edit broke a case, and what no case covers. All the text is untrusted."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from ci_eval.model.edits import Cause, Edit
from ci_eval.model.report import Report
from ci_eval.model.results import BLOCKING
from ci_eval.report.digest import reuse
from ci_eval.text.wording import count, listed, shared_start

_MOST_LINES = 4
# Of a long line, this much is shown on each side of a change.
_CONTEXT = 50


class Breakage(NamedTuple):
    """One confirmed edit, or two that do harm only together."""

    causes: list[Cause]

    @property
    def places(self) -> list[str]:
        return [f"{cause.file}:{cause.line}" if cause.file and cause.line else cause.where for cause in self.causes]

    @property
    def cases(self) -> list[str]:
        return self.causes[0].cases

    @property
    def verb(self) -> str:
        return "together broke" if self.causes[1:] else "broke"

    @property
    def proof(self) -> str:
        """Our own words and figures."""
        harmed, spared = self.causes[0].with_edit, self.causes[0].without_edit
        return (
            f"{'the first' if self.cases[1:] else 'it'} passes {harmed.passes} of {harmed.trials} with "
            f"{'these edits' if self.causes[1:] else 'this edit'}, and {spared.passes} of {spared.trials} without."
        )

    @property
    def sentence(self) -> str:
        return f"{' and '.join(self.places)} {self.verb} {listed(self.cases, 3)}: {self.proof}"


def breakages(report: Report) -> list[Breakage]:
    """The one that broke most comes first."""
    found: list[Breakage] = []
    for cause in report.causes:
        partner = next((each for each in found if not each.causes[1:] and _are_partners(each.causes[0], cause)), None)
        if partner:
            partner.causes.append(cause)
        else:
            found.append(Breakage([cause]))
    return sorted(found, key=lambda breakage: -len(breakage.cases))


def _are_partners(one: Cause, other: Cause) -> bool:
    return all(a.only_with and identity(a.only_with) == identity(b) for a, b in ((one, other), (other, one)))


def identity(edit: Edit) -> tuple[str, str, str]:
    return edit.where, edit.before, edit.after


def other_differences(report: Report) -> list[Edit]:
    """Those that are not shown as a cause."""
    shown = set(map(identity, report.causes))
    return [edit for edit in report.differences if identity(edit) not in shown]


def untested_reason(report: Report, edit: Edit) -> str | None:
    return edit.untested if report.blame else None


def diff_lines(edit: Edit, width: int) -> list[str]:
    """Cut so that where the two first differ still shows."""
    before, after = edit.before.splitlines(), edit.after.splitlines()
    same = shared_start(before, after) if before != after else 0
    before, after = before[same:], after[same:]
    same = shared_start(before[::-1], after[::-1]) if before != after else 0
    before, after = before[: len(before) - same], after[: len(after) - same]
    if before and after:
        before[0], after[0] = _near_the_change(before[0], after[0], min(_CONTEXT, width // 4))
    return [*_side("-", before, width), *_side("+", after, width)]


def _near_the_change(old: str, new: str, context: int) -> tuple[str, str]:
    head = shared_start(old, new)
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    start, cut = (shared - context if shared > 2 * context else 0 for shared in (head, tail))
    old, new = (f"{'…' if start else ''}{line[start : len(line) - cut]}{'…' if cut else ''}" for line in (old, new))
    return old, new


def _side(mark: str, lines: list[str], width: int) -> Iterator[str]:
    for line in lines[:_MOST_LINES]:
        yield f"{mark} {line[:width]}{'…' if line[width:] else ''}"
    if lines[_MOST_LINES:]:
        yield f"{mark} … and {count(len(lines) - _MOST_LINES, 'more line')}"


def asked_again(report: Report) -> tuple[list[reuse.Cause], int]:
    """Without what the differences already show."""
    shown = "\n".join(chain.from_iterable((edit.before, edit.after) for edit in report.differences))

    def is_shown(reason: str) -> bool:
        changed = [line[1:].strip(" …") for line in reason.splitlines()[1:] if line.startswith(("-", "+"))]
        return bool(changed) and all(line in shown for line in changed)

    repeated = set(filter(is_shown, {case.asked_again for case in report.cases if case.asked_again})) if shown else ()
    return reuse.asked_again(replace(report, cases=[c for c in report.cases if c.asked_again not in repeated]))


def could_blame(report: Report) -> bool:
    return not report.blame and not report.error and any(case.verdict in BLOCKING for case in report.cases)


def case_edits(report: Report) -> list[tuple[str, list[str]]]:
    """Each way in which cases differ from the baseline's, with their ids. A changed bar comes first."""
    ids: dict[str, list[str]] = {}
    for case in report.cases:
        for edit in case.edited:
            ids.setdefault(edit, []).append(case.id)
    return sorted(ids.items(), key=lambda item: ("pass_rate: " not in item[0][:15], -len(item[1])))


def new_untested_tools(report: Report) -> list[str]:
    return [tool.name for tool in report.untested_tools if tool.new]


def untested_title(report: Report) -> str:
    tools = "A new tool" if len(new_untested_tools(report)) == 1 else "New tools"
    return f"{tools} that no trial {'of this shard ' if report.shard else ''}called and no check names"
