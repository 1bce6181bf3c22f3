"""Which trials the page has room for. A record may be on disk, so each is read only when its turn comes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import UNSET, Raw

from ci_eval.model.results import BLOCKING, CaseResult
from ci_eval.report import digest
from ci_eval.report.page import trials
from ci_eval.report.page.cases import BASE, ShownCase, passing
from ci_eval.report.page.document import encode
from ci_eval.text import jsontext
from ci_eval.text.wording import count

# The size of the page, in bytes, up to which it takes a trial that explains a failure, any other, and an outline.
FOR_FAILURES, FOR_OTHERS, FOR_OUTLINES = 20_000_000, 8_000_000, 23_500_000
# One huge trial must not keep out those behind it, nor a full page go through every record.
_MOST_MISFITS = 10
_OUTLINE_CONTEXT = 400

_Pair = tuple[CaseResult, ShownCase]
# A case, and the name of one of its trials.
_Slot = tuple[CaseResult, ShownCase, str]


def fill(pairs: Sequence[_Pair]) -> str | None:
    """Give the trials their content, and say what was left out."""
    room = _Room(len(encode([shown for _, shown in pairs])))
    troubled = [(case, shown) for case, shown in pairs if _needs_explaining(case)]
    openers = [(case, shown, shown.opens) for case, shown in pairs if shown.opens]
    room.take(_first_needed(troubled), FOR_FAILURES)
    room.take(_failed(troubled), FOR_FAILURES)
    room.take(_first_needed([(case, shown) for case, shown in pairs if shown.beside]), FOR_FAILURES)
    room.take(openers, FOR_OTHERS)
    room.take(((case, shown, name) for case, shown in pairs for name in shown.trials), FOR_OTHERS)
    total = sum(len(shown.trials) for _, shown in pairs)
    if (whole := room.taken) == total:
        return None
    room.take(openers, FOR_OUTLINES, whole=False)
    which = "trials, counting the baseline's" if any(case.before for case, _ in pairs) else "trials"
    outlines = f", and an outline of {count(room.taken - whole, 'other')}" if room.taken > whole else ""
    return (
        f"To stay small, this page holds {whole:,} of the {total:,} {which}{outlines}. Failures come first, and "
        "search covers only what is here. The JSON report has every trial."
    )


def _needs_explaining(case: CaseResult) -> bool:
    return case.verdict in BLOCKING or case.passes < len(case.trials) or case.change == "mended"


def _first_needed(troubled: Sequence[_Pair]) -> Iterator[_Slot]:
    for case, shown in troubled:
        for name in filter(None, (shown.opens, shown.beside, passing(case))):
            yield case, shown, name


def _failed(troubled: Sequence[_Pair]) -> Iterator[_Slot]:
    for case, shown in troubled:
        for number, trial in enumerate(case.trials, 1):
            if not trial.passed:
                yield case, shown, str(number)


class _Room:
    def __init__(self, size: int) -> None:
        self.size, self.taken = size, 0

    def take(self, slots: Iterable[_Slot], limit: int, *, whole: bool = True) -> None:
        misfits = 0
        for case, shown, name in slots:
            if self.size >= limit or misfits == _MOST_MISFITS:
                return
            if shown.trials[name].content is not UNSET:
                continue
            content = encode(_content(case, name, whole=whole))
            context = _context(case, whole=whole) if shown.context is UNSET else b""
            size = len(content) + len(context) + len(',"content":,"context":')
            if self.size + size > limit:
                misfits += 1
                continue
            self.size, self.taken = self.size + size, self.taken + 1
            shown.trials[name].content = Raw(content)
            if context:
                shown.context = Raw(context)


def _content(case: CaseResult, name: str, *, whole: bool) -> dict[str, Any]:
    if case.before and name == BASE:
        return trials.whole(case.before.run.load(), case.before.checks)
    trial = case.trials[int(name) - 1]
    return (trials.whole if whole else trials.outline)(trial.run.load(), trial.checks)


def _context(case: CaseResult, *, whole: bool) -> bytes:
    if case.context is None:
        return b""
    text = jsontext.as_text(case.context)
    return encode(text if whole else digest.shortened(text, _OUTLINE_CONTEXT))
