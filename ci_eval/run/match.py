"""The first phase: finding each case on the baseline."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ci_eval.model.report import Comparison, Report
from ci_eval.model.results import Before, CaseResult, TrialSummary, spending
from ci_eval.run.cases import RunCase, active
from ci_eval.run.recording import with_recorded
from ci_eval.run.selection import Selection
from ci_eval.run.settings import Settings
from ci_eval.store.answer_files import RecordedCase
from ci_eval.text.wording import count
from ci_eval.verdicts.regression import BASELINE_TRIALS

_Identity = Callable[[RunCase | CaseResult], Hashable]


class Baseline(NamedTuple):
    report: Report
    # Where it came from, for readers.
    label: str


class Matched(NamedTuple):
    # Those of this shard.
    cases: list[RunCase]
    # How many cases of all shards are compared with the baseline.
    compared: int
    # It has only the lists of ids so far.
    comparison: Comparison | None


def match(
    selection: Selection,
    settings: Settings,
    baseline: Baseline | None,
    replay: Report | None,
    recorded: Mapping[str, RecordedCase],
) -> Matched:
    stored = [replace(c, trials=c.fair_trials) for c in baseline.report.cases if c.fair_trials] if baseline else []
    found = _pair(selection.everything, stored)
    # One expired key on the base branch must not excuse everything.
    nothing_passed = not any(case.passes for case in stored)
    replayed = {case.id: len(case.trials) for case in replay.cases} if replay else {}
    rows = Counter(each.case.rows for each in selection.selected if each.case.rows)
    matched = {}
    for each in selection.selected:
        case = each.case
        least = BASELINE_TRIALS if case.pass_rate == "baseline" and settings.records else 1
        has_all_rows = case.rows and rows[case.rows] == case.rows.count
        repeat = max(case.repeat, least, replayed.get(case.id, 0))
        planned = replace(each, case=replace(case, repeat=repeat, rows=case.rows if has_all_rows else None))
        if baseline:
            matched[each] = _with_old(planned, found.get(each), nothing_passed=nothing_passed)
        else:
            matched[each] = replace(planned, doubt="The case is new" if settings.record else "There is no baseline")
        matched[each] = with_recorded(matched[each], recorded.get(each.id), compares=settings.record and not baseline)
    compared = sum(each.case.pass_rate == "baseline" and not each.doubt for each in active(matched.values()))
    comparison = _comparison(baseline.label, selection, stored, found) if baseline else None
    return Matched([matched[each] for each in selection.mine], compared, comparison)


def _pair(cases: Sequence[RunCase], stored: Sequence[CaseResult]) -> dict[RunCase, CaseResult]:
    """By id while a case is unchanged, by content after a rename, then by what is left of either after an edit."""
    found: dict[RunCase, CaseResult] = {}
    ids = {each.id for each in cases}

    def pair_by(key: _Identity, is_allowed: Callable[[RunCase, CaseResult], object] = lambda each, old: True) -> None:
        taken, by_key = set(map(id, found.values())), defaultdict(list)
        for old in stored:
            if id(old) not in taken:
                by_key[key(old)].append(old)
        for each in cases if by_key else ():
            twins = [] if each in found else by_key.get(key(each), [])
            if len(twins) == 1 and is_allowed(each, twins[0]):
                found[each] = twins.pop()

    pair_by(lambda case: (case.id, case.input_hash, case.gates_hash))
    pair_by(lambda case: (case.input_hash, case.gates_hash))
    pair_by(lambda case: (case.id, case.input_hash))
    # A dataset's rows shift their ids. Any other case with a new id and new gates is a new case.
    pair_by(lambda case: case.input_hash, lambda each, old: each.case.row and old.row and old.id in ids)
    pair_by(lambda case: case.id)
    return found


def _with_old(each: RunCase, old: CaseResult | None, *, nothing_passed: bool) -> RunCase:
    if not old:
        return replace(each, change="new", doubt="The case is new")
    each = replace(each, old=old, before=_before(old))
    if not each.was_played_as(old):
        return replace(each, change="edited", doubt="The case was edited")
    return replace(each, doubt="No trial passed on the base branch" if nothing_passed else _doubt(old))


def _doubt(old: CaseResult) -> str | None:
    if all(trial.verdict == "errored" for trial in old.trials):
        return "Every trial errored on the base branch"
    if len(old.trials) < BASELINE_TRIALS:
        return f"The baseline has only {count(len(old.trials), 'trial')} of it"
    return None


def _before(old: CaseResult) -> Before:
    example = next((trial for trial in old.trials if trial.passed), old.trials[0])
    return Before(old.id, old.passes, len(old.trials), example.run, *spending(old.trials), old.scores(), example.checks)


def _comparison(
    label: str, selection: Selection, stored: list[CaseResult], found: dict[RunCase, CaseResult]
) -> Comparison:
    taken, chosen = set(map(id, found.values())), set(selection.selected)
    left, files = [old for old in stored if id(old) not in taken], {each.suite.file for each in selection.everything}
    # A manifest that is still there, but was not named this time, has lost nothing.
    gone = {file for file in {old.file for old in left} if file in files or not Path(file).exists()}
    known = [each for each in selection.everything if each in found]
    return Comparison(
        label,
        removed=[old.id for old in left if old.file in gone],
        newly_skipped=[each.id for each in known if each.case.skip],
        not_selected=[each.id for each in known if each not in chosen],
    )


def has_new_gates(each: RunCase) -> bool:
    return each.old is not None and not each.change and each.old.gates_hash != each.gates_hash


def with_regraded(each: RunCase, regraded: list[TrialSummary | None]) -> RunCase:
    """`regraded` are the baseline's under the new gates. There are none if they cannot be graded again."""
    assert each.old
    trials = list(filter(None, regraded)) if all(regraded) else []
    # A gate that cannot be evaluated on a stored record must not make the baseline look worse than it was.
    pairs = zip(each.old.trials, trials, strict=True)
    if not trials or any(old.passed and new.verdict == "errored" for old, new in pairs):
        return replace(each, change="edited", doubt="The case's gates were edited")
    if each.old.passes and not any(trial.passed for trial in trials):
        return replace(each, change="edited", doubt="No baseline trial passes the edited gates")
    old = replace(each.old, trials=trials)
    return replace(each, old=old, before=_before(old), doubt=each.doubt or _doubt(old), regraded=True)
