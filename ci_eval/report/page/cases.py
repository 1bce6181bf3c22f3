"""The page's list of cases."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import UNSET, Raw, Struct, UnsetType

from ci_eval.model.report import Report
from ci_eval.model.results import BLOCKING, CaseResult, TrialSummary
from ci_eval.report import digest

BASE = "base"
_KINDS = {
    "failed": "failed",
    "errored": "errored",
    "broken": "newly broken",
    "unconfirmed": "not confirmed",
    "still_failing": "failing on both sides",
    "mended": "mended",
    "flaky": "flaky",
    "warned": "warned",
    "new": "new",
    "edited": "edited",
    "unchanged": "unchanged",
    "passed": "passed",
    "unfinished": "unfinished",
    "skipped": "skipped",
}


class ShownTrial(Struct, omit_defaults=True):
    verdict: str
    about: str = ""
    content: Raw | UnsetType = UNSET


class ShownCase(Struct, omit_defaults=True, kw_only=True, rename="camel"):
    # What a link to it holds: its id, unless merged reports repeat that.
    key: str | None = None
    id: str
    # Its verdict, and then whatever else it can be filtered by.
    kinds: list[str]
    reason: str
    place: str
    description: str | None = None
    tags: tuple[str, ...] = ()
    # How it differs from the baseline's case.
    edited: Sequence[str] = ()
    asked_again: str | None = None
    context: Raw | UnsetType = UNSET
    # By "1", "2" and so on, and "base" for the baseline's.
    trials: dict[str, ShownTrial]
    # The trial that it opens on, and the one that stands beside it.
    opens: str | None = None
    beside: str | None = None


def listed(report: Report) -> list[tuple[CaseResult, ShownCase]]:
    """In the order in which a reviewer needs them, and still without their content."""
    cases = [case for group in digest.grouped(report) for case in group]
    pairs = [(case, _case(case)) for case in sorted(cases, key=lambda case: case.verdict not in BLOCKING)]
    for (_, shown), key in zip(pairs, keys_of(case.id for case, _ in pairs), strict=True):
        shown.key = key
    return pairs


def filters(cases: list[ShownCase]) -> list[tuple[str, str]]:
    """An error counts as a failure too, as it does in the headline."""
    found = {kind for case in cases for kind in case.kinds}
    return [
        (kind, label) for kind, label in _KINDS.items() if kind in found or (kind == "failed" and "errored" in found)
    ]


def _case(case: CaseResult) -> ShownCase:
    shown = {str(number): ShownTrial(trial.verdict, _about(trial)) for number, trial in enumerate(case.trials, 1)}
    if before := case.before:
        about = f"The case passed {before.passes} of {before.trials} trials there"
        about += ", and this is one that passed" if before.passes and before.trials > 1 else ""
        shown[BASE] = ShownTrial("passed" if before.passes else "failed", about)
    telling = case.telling_trial
    opens = _name(case, telling)
    beside = None
    if telling and digest.shows_baseline(case):
        beside = BASE
    elif telling and not telling.passed:
        beside = passing(case) or (BASE if before and before.passes else None)
    return ShownCase(
        id=case.id,
        kinds=_kinds(case),
        reason=case.reason,
        place=case.row or f"{case.file}:{case.line}",
        description=case.description,
        tags=case.tags,
        edited=case.edited or (),
        asked_again=case.asked_again,
        trials=shown,
        opens=opens,
        beside=beside,
    )


def _name(case: CaseResult, trial: TrialSummary | None) -> str | None:
    return next((str(number) for number, each in enumerate(case.trials, 1) if each is trial), None)


def passing(case: CaseResult) -> str | None:
    return _name(case, next((trial for trial in case.trials if trial.passed), None))


def _about(trial: TrialSummary) -> str:
    parts = [
        digest.spent(trial.run),
        "from an earlier baseline" if trial.kept else "",
        "played because of earlier results" if trial.extra else "",
        "ended by an outage" if trial.outage else "",
    ]
    return " · ".join(filter(None, parts))


def _kinds(case: CaseResult) -> list[str]:
    kinds: list[str] = ["unfinished" if case.unsettled and case.verdict == "skipped" else case.verdict]
    if case.unsettled and case.verdict in BLOCKING:
        kinds.append("unconfirmed")
    elif case.change and case.change != "same":
        kinds.append(case.change)
    if digest.is_flaky(case):
        kinds.append("flaky")
    if case.unchanged:
        kinds.append("unchanged")
    return kinds


def keys_of(ids: Iterable[str]) -> Iterator[str | None]:
    """What a link holds in place of an id that is repeated."""
    seen: Counter[str] = Counter()
    for id in ids:
        seen[id] += 1
        yield f"{id} ({seen[id]})" if seen[id] > 1 else None
