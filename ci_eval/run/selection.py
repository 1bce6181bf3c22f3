"""Which cases to run."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import UNSET

from ci_eval import limits
from ci_eval.errors import RunError
from ci_eval.manifest.fingerprints import digest_of, gates_hash, input_hash
from ci_eval.manifest.hook_code import HookCode
from ci_eval.manifest.suite import Suite
from ci_eval.model.report import Report
from ci_eval.model.results import BLOCKING
from ci_eval.run.cases import RunCase
from ci_eval.run.settings import Left, Settings
from ci_eval.text.wording import quote, suggest


class Selection(NamedTuple):
    suites: Sequence[Suite]
    everything: list[RunCase]
    # Those of all shards, and those of this one.
    selected: list[RunCase]
    mine: list[RunCase]


def select(suites: Sequence[Suite], settings: Settings) -> Selection:
    overrides = limits.TIMEOUT_SECONDS if settings.debug else settings.timeout, settings.repeat, settings.strict
    everything = [each for suite in suites for each in _cases_of(suite, *overrides)]
    selected = _filtered(everything, settings.filters, settings.tags, settings.exclude_tags)
    if settings.only is not None:
        selected = _among(selected, settings.only)
    return Selection(suites, everything, selected, _shard(selected, *settings.shard) if settings.shard else selected)


def _cases_of(suite: Suite, timeout: float | None, repeat: int | None, strict: bool) -> Iterator[RunCase]:
    code = HookCode(suite)
    for written in suite.cases:
        case = written.overridden(timeout, repeat, strict)
        hashes = input_hash(case, suite.simulator), gates_hash(case, suite.judge)
        yield RunCase(case, suite, *hashes, code.of_case(case))


def _filtered(
    cases: Sequence[RunCase], globs: Sequence[str], tags: Sequence[str], excluded: Sequence[str]
) -> list[RunCase]:
    _require_matches(cases, globs, tags)
    chosen = [
        each
        for each in cases
        if (not globs or any(_matches(each, glob) for glob in globs))
        and (not tags or any(tag in each.case.tags for tag in tags))
        and (not excluded or not any(tag in each.case.tags for tag in excluded))
    ]
    if not chosen:
        raise RunError("No case is selected: none meets all of --filter, --tag and --exclude-tag.")
    return chosen


def left_by(report: Report) -> Left:
    """What blocked in it, and what it did not reach."""
    ids = frozenset(case.id for case in report.cases if case.verdict in BLOCKING).union(report.unreached or ())
    if report.error and report.unreached is UNSET:
        # It does not say what its run had selected.
        return Left(ids, frozenset(case.id for case in report.cases if not case.unsettled))
    return Left(ids)


def _among(cases: Sequence[RunCase], ids: Left) -> list[RunCase]:
    if chosen := [each for each in cases if each.id in ids]:
        return chosen
    raise RunError("No case is selected: none of those that blocked in the --failed report is among them.")


def _matches(each: RunCase, glob: str) -> bool:
    return each.id == glob or fnmatchcase(each.id, glob)


def _require_matches(cases: Sequence[RunCase], globs: Sequence[str], tags: Sequence[str]) -> None:
    """A slip in one of several would leave its cases unchecked, and the run green."""
    for glob in globs:
        if not any(_matches(each, glob) for each in cases):
            hint = suggest(glob, (each.id for each in cases[:5000]))
            raise RunError(f"No case is selected by --filter {quote(glob)}. {hint}")
    known = sorted({tag for each in cases for tag in each.case.tags}) if tags else []
    for tag in tags:
        if tag not in known:
            raise RunError(f"No case has the tag {quote(tag)}. {suggest(tag, known) if known else ''}".strip())


def fingerprint(selection: Selection) -> str:
    """What must be the same for one run's trials to count in another."""
    cases = [(each.id, each.input_hash, each.gates_hash, each.hook_hashes) for each in selection.everything]
    return digest_of([[suite.fingerprint for suite in selection.suites], cases])


def digest(cases: Sequence[RunCase]) -> str:
    """Shards fit together only if they were cut from the same list. A row's id may be only its place in the file."""
    return digest_of([(each.id, each.input_hash, each.case.rows is not None) for each in cases])


def _shard(cases: Sequence[RunCase], index: int, total: int) -> list[RunCase]:
    """Every job computes the same split, each group going to the shard that has the fewest cases so far."""
    groups: dict[object, list[RunCase]] = {}
    for each in cases:
        groups.setdefault(each.case.rows or each, []).append(each)
    sizes, mine = [0] * total, []
    for group in groups.values():
        emptiest = sizes.index(min(sizes))
        sizes[emptiest] += len(group)
        if emptiest == index - 1:
            mine += group
    return mine
