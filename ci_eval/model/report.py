"""What a run found, as a whole. It is the JSON report: add fields with defaults, never change one."""

import time
from collections import Counter
from collections.abc import Sequence
from math import comb
from typing import Annotated, Any, get_args

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import replace

from ci_eval import limits
from ci_eval.errors import Located, RunError
from ci_eval.model.edits import Blame, Cause, Edit
from ci_eval.model.record import Count
from ci_eval.model.results import BLOCKING, CaseResult, Verdict

VERSION = 1
# In UTC.
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"

Shard = Annotated[int, Meta(ge=1, le=limits.SHARDS)]


class Summary(Struct, frozen=True):
    passed: int
    warned: int
    failed: int
    errored: int
    skipped: int
    agent_calls: int
    # Attempts that an outage spoiled, and that were made again.
    set_aside: int = 0
    # Requests that went to a model that we can see, and those that were answered from the baseline.
    model_calls: int = 0
    reused: int = 0
    pass_k: dict[str, float] | UnsetType = UNSET
    pass_rate: float | None = None


def summarise(cases: Sequence[CaseResult], agent_calls: int, *, every_trial_ran: bool = False) -> Summary:
    verdicts = Counter(case.verdict for case in cases)
    counts = {verdict: verdicts[verdict] for verdict in get_args(Verdict)}
    return Summary(**counts, agent_calls=agent_calls, pass_k=_pass_k(cases) if every_trial_ran else UNSET)


def _pass_k(cases: Sequence[CaseResult]) -> dict[str, float] | UnsetType:
    """The chance that k trials of a case all pass, averaged over cases (Yao et al., 2024)."""
    kinds = Counter((case.passes, len(case.trials)) for case in cases if case.trials)
    if not kinds:
        return UNSET
    return {
        str(k): round(
            sum(n * (comb(passes, k) / comb(trials, k)) for (passes, trials), n in kinds.items()) / kinds.total(), 6
        )
        for k in range(1, min(trials for _, trials in kinds) + 1)
    }


class Recorded(Struct, frozen=True):
    """A baseline that later ones are compared with. Each has the number after that of the one before."""

    number: Count
    commit: str | None = None


class Slide(Struct, frozen=True):
    """A fall in the pass rate of `cases` since the baseline of `commit`, which was so many `baselines` ago."""

    commit: str | None
    baselines: Count
    cases: Count
    fall: Annotated[float, Meta(ge=0, le=1)]
    # The ids of the cases that fell most.
    worst: list[str] = []


class UntestedTool(Struct, frozen=True):
    name: str
    # The baseline did not offer it.
    new: bool = False


class Comparison(Struct, frozen=True):
    baseline: str
    # Mean pass rates over the `cases` that both sides ran unchanged.
    cases: Count = 0
    before: float | None = None
    after: float | None = None
    # Whether the fall across the suite is more than noise.
    dropped: bool = False
    # Whether every case that blocks does so only by comparison with the baseline's draws.
    by_statistics: bool = False
    removed: list[str] = []
    newly_skipped: list[str] = []
    not_selected: list[str] = []
    still_failing: list[str] = []
    # Whether the fall since an earlier baseline is more than noise, which makes a run that records red.
    slid: bool = False
    slide: Slide | None = None


class Point(Struct, frozen=True):
    """One baseline, in a history of them."""

    commit: str | None = None
    created: str | None = None
    pass_rate: float | None = None
    # Of a mean trial.
    cost: float | None = None
    # The pass rates of the baseline before it and of this one, over the cases that both ran.
    shared_rates: tuple[float, float] | None = None
    # Those were all the cases of both.
    same_cases: bool = False


class Report(Struct, kw_only=True, frozen=True):
    version: int
    # Only `judged` sets this.
    passed: bool
    error: str | None = None
    # The parts of `error` that are about a line of a file.
    problems: list[Located] = []
    name: str | None = None
    interrupted: bool = False
    replayed: bool = False
    as_baseline: bool = False
    has_gates: bool = True
    # Cases asked for `pass_rate: baseline`, and there was none.
    lacks_baseline: bool = False
    # There may be one that could not be read, so nothing was excused.
    baseline_unreadable: bool = False
    notes: list[str] = []
    shard: tuple[Shard, Shard] | None = None
    # For a shard, a digest of the list of cases that it was cut from.
    cut_from: str | None = None
    commit: str | None = None
    # A digest of the tracked files that differ from the commit.
    edits: str | None = None
    created: str | None = None
    # The arguments of `ci-eval check` that select the same manifests and rules.
    arguments: list[str] = []
    # The working directory, from the repository's root. Every `file` is relative to it.
    directory: str = "."
    # Where this run wrote its JSON report, for `--failed`.
    json_file: str | None = None
    seconds: float = 0.0
    summary: Summary
    comparison: Comparison | None = None
    # For each manifest, its target, judge and simulator as they ran: variables filled in, and secrets masked.
    targets: dict[str, dict[str, Any]] = {}
    history: list[Point] = []
    # In a baseline: those that the next is compared with, ending with this one.
    past: list[Recorded] = []
    untested_tools: list[UntestedTool] = []
    # The tools that a gate forbids or limits, and that ran where no trial could see it. They make it red.
    unchecked_calls: list[str] = []
    # With `reuse`: every edit to what the model sees. With --blame: those that broke a case.
    differences: list[Edit] = []
    causes: list[Cause] = []
    blame: Blame | None = None
    # If the run stopped early: the ids of the cases that it left without a verdict.
    unreached: list[str] | UnsetType = UNSET
    cases: list[CaseResult]


def judged(report: Report, *, vetoed: bool = False) -> Report:
    """With `vetoed`, something that its cases do not show makes it red."""
    is_red = vetoed or report.error or report.unchecked_calls or (report.comparison and report.comparison.slid)
    return replace(report, passed=not (is_red or any(c.verdict in BLOCKING for c in report.cases)))


def with_error(report: Report, error: str) -> Report:
    is_new = error not in (report.error or "")
    return judged(replace(report, error="\n".join(filter(None, [report.error, error])))) if is_new else report


def timestamp(seconds_ago: float = 0) -> str:
    return time.strftime(TIME_FORMAT, time.gmtime(time.time() - seconds_ago))


def unevaluated(error: str | RunError) -> Report:
    problems = error.problems if isinstance(error, RunError) else []
    return Report(
        version=VERSION, passed=False, error=str(error), problems=problems, summary=summarise([], 0), cases=[]
    )
