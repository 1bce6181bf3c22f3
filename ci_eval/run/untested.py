"""The tools that were on offer, and that no trial called and no check names."""

from collections.abc import Iterator, Sequence

from ci_eval.checks.base import Check
from ci_eval.checks.tools import Guard, ToolCalled, ToolNotCalled
from ci_eval.checks.trajectory import OnlyTools, ToolOrder
from ci_eval.evidence.tool_names import is_named
from ci_eval.model.report import Report, UntestedTool
from ci_eval.model.results import CaseResult
from ci_eval.run.cases import RunCase, active

# These see every offer, so where they saw none, no tool was offered.
_SEE_OFFERS = {"observe", "chat"}


def untested_tools(
    cases: Sequence[CaseResult], everything: Sequence[RunCase], old: Report | None
) -> list[UntestedTool]:
    """The checks are those of every case, in whichever shard it is."""
    records = [trial.run for case in cases for trial in case.trials]
    uncalled = {name for record in records for name in record.offered}.difference(*(r.called for r in records))
    if not uncalled:
        return []
    from ci_eval.formats.claude_code import ALIASES

    patterns = {pattern for each in active(everything) for part in each.case.parts for pattern in _named_by(part)}
    named = {name for name in uncalled if any(is_named(pattern, name) for pattern in patterns)}
    known = _offered_in(old)
    left = uncalled - named - {ALIASES[name] for name in named if name in ALIASES}
    return [UntestedTool(name, new=known is not None and name not in known) for name in sorted(left)]


def _named_by(check: Check) -> Iterator[str]:
    if isinstance(check, ToolCalled | ToolNotCalled | OnlyTools):
        yield from check.value if isinstance(check.value, list) else [check.value]
    if isinstance(check, ToolNotCalled) and check.before:
        yield check.before.name if isinstance(check.before, Guard) else check.before
    if isinstance(check, ToolOrder):
        yield from (step.name for step in check.value)


def _offered_in(old: Report | None) -> set[str] | None:
    """None if nothing in it knew what was on offer."""
    records = [trial.run for case in old.cases for trial in case.trials] if old else []
    if not any(record.offered or _SEE_OFFERS.intersection(record.sources) for record in records):
        return None
    return set[str]().union(*{record.offered | record.called for record in records})
