"""What an evaluation found. These records are the JSON report: add fields with defaults, never change one."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from math import comb
from typing import Annotated, Any, Generic, Literal, TypeVar, get_args

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict, replace

from ci_eval import limits
from ci_eval.errors import Located, RunError
from ci_eval.model.answers import Answer
from ci_eval.model.edits import Blame, Cause, Edit
from ci_eval.model.record import Count, TrialRecord, Usage
from ci_eval.model.summaries import AnswerSummary, RecordSummary

VERSION = 1
# In UTC.
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"

Verdict = Literal["passed", "warned", "failed", "errored", "skipped"]
Severity = Literal["gate", "soft"]
Change = Literal["broken", "mended", "still_failing", "same", "new", "edited"]
BLOCKING = ("failed", "errored")
Shard = Annotated[int, Meta(ge=1, le=limits.SHARDS)]


class Rubric(Struct, omit_defaults=True, frozen=True):
    """What a judge was asked."""

    criteria: str
    reference: str | None = None


class CheckResult(Struct, omit_defaults=True, frozen=True):
    name: str
    severity: Severity
    passed: bool
    score: float
    message: str
    # Could not be evaluated.
    error: bool = False
    always: bool = False
    label: str | None = None
    line: int | None = None
    turn: int | None = None
    # For a judged check, what it asked and of whom.
    signature: str | None = None
    # Of each judge in it, if it did not pass.
    rubrics: tuple[Rubric, ...] = ()

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def is_scored(self) -> bool:
        return self.severity == "soft" or self.name in ("judge", "similarity")


R = TypeVar("R")
A = TypeVar("A")


def as_type(kind: type[R], value: Struct, **changes: Any) -> R:
    """The same fields in a sibling type."""
    return kind(**asdict(value) | changes)


class TrialOf(Struct, Generic[R, A], omit_defaults=True, frozen=True):
    verdict: Verdict
    run: R
    checks: list[CheckResult]
    judge_usage: Usage | None = None
    judge_cost: float | None = None
    simulator_usage: Usage | None = None
    simulator_cost: float | None = None
    # A secret was removed from the record, so it cannot be graded again.
    masked: bool = False
    # It is an error because an outage outlasted its retries.
    outage: bool = False
    # It was played because of how earlier trials went, so it is no fair draw for a baseline.
    extra: bool = False
    # It comes from an earlier baseline of the same commit.
    kept: bool = False
    # With `reuse`, in a baseline: what the model answered, and when.
    answers: list[A] = []
    answered: str | None = None
    # Why it has no answers.
    unstored: str | None = None
    # Where the stored answers that it got came from.
    reused: Literal["baseline", "file"] | None = None

    @property
    def passed(self) -> bool:
        return self.verdict in ("passed", "warned")


class Trial(TrialOf[TrialRecord, Answer], frozen=True):
    pass


class TrialSummary(TrialOf[RecordSummary, AnswerSummary], frozen=True):
    """A trial whose record and answers are in the store."""

    def load(self) -> Trial:
        return as_type(Trial, self, run=self.run.load(), answers=[answer.load() for answer in self.answers])


def count_passes(trials: Sequence[TrialSummary]) -> int:
    return sum(trial.passed for trial in trials)


class Before(Struct, omit_defaults=True, frozen=True):
    """A case on the baseline. Figures are means over its trials."""

    id: str
    passes: Count
    trials: Annotated[int, Meta(ge=1)]
    # A passing trial's record, if there was one.
    run: RecordSummary
    seconds: float
    tokens: float | None = None
    cost: float | None = None
    scores: dict[str, float] = {}
    # Those of the trial whose record is `run`.
    checks: list[CheckResult] = []


class CaseResult(Struct, omit_defaults=True, frozen=True):
    id: str
    verdict: Verdict
    reason: str
    file: str
    line: int
    trials: list[TrialSummary]
    # Together these recognise an unchanged case in a later run.
    input_hash: str = ""
    gates_hash: str = ""
    # Of the code of each hook of its world, where that was found.
    hook_hashes: dict[str, str] = {}
    description: str | None = None
    tags: tuple[str, ...] = ()
    row: str | None = None
    context: Any = None
    before: Before | None = None
    change: Change | None = None
    # Its gates changed, and `before` is the baseline's trials under the new ones.
    regraded: bool = False
    # It lacks the trials that would confirm its verdict.
    unsettled: bool = False
    # The model would have been asked just what it was asked on the baseline, so its answers were reused.
    unchanged: bool = False
    # Otherwise, why not: a short diff of the first request that differs, or a sentence.
    asked_again: str | None = None
    # In a run that records: why its answers will not be reused, and what to write.
    not_reusable: str | None = None
    # Replays that are not among its trials: they only confirmed a failure, or crashed for a cause of their own.
    replays_set_aside: Count = 0
    # A digest of each file in `reuse.depends_on`.
    depends_on: dict[str, str] = {}
    # As the manifest had them. Older reports have neither.
    pass_rate: float | Literal["baseline"] | None = None
    row_pass_rate: float | None = None
    # Where it could stop early: how many trials it would have had whatever they showed.
    counted: Count | None = None
    # Why the gate could not compare it with the baseline.
    doubt: str | None = None
    # Of its input, context, world, fakes and user, if it has more than an input.
    part_hashes: dict[str, str] = {}
    # How it differs from the baseline's case.
    edited: list[str] = []
    # In a baseline: the number of a baseline, and the passes and trials that the case had from that one on.
    past: list[tuple[Count, Count, Count]] = []

    @property
    def fair_trials(self) -> list[TrialSummary]:
        return [trial for trial in self.trials if not trial.extra]

    @property
    def passes(self) -> int:
        return count_passes(self.trials)

    @property
    def telling_trial(self) -> TrialSummary | None:
        """The trial that best explains the verdict."""
        return min(self.trials, key=_importance, default=None)

    def scores(self) -> dict[str, float]:
        """The mean of each soft or judged check, over the trials in which it could be evaluated."""
        return mean_scores((c for trial in self.trials for c in trial.checks if c.is_scored), lambda check: check.title)


def mean_scores(checks: Iterable[CheckResult], key: Callable[[CheckResult], R]) -> dict[R, float]:
    scores: dict[R, list[float]] = {}
    for check in checks:
        if not check.error:
            scores.setdefault(key(check), []).append(check.score)
    return {name: sum(values) / len(values) for name, values in scores.items()}


def spending(trials: list[TrialSummary]) -> tuple[float, float | None, float | None]:
    """The seconds, tokens and cost of a mean trial."""
    tokens = [trial.run.usage.total for trial in trials if trial.run.usage]
    costs = [trial.run.cost for trial in trials if trial.run.cost is not None]
    return mean([trial.run.seconds for trial in trials]) or 0.0, mean(tokens), mean(costs)


def mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


def _importance(trial: TrialSummary) -> tuple[bool, bool, int]:
    forbidden = any(check.always and not check.passed for check in trial.checks)
    return trial.kept, not forbidden, ("failed", "errored", "warned", "passed", "skipped").index(trial.verdict)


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
    # With `reuse`: every edit to what the model sees. With --blame: those that broke a case.
    differences: list[Edit] = []
    causes: list[Cause] = []
    blame: Blame | None = None
    # If the run stopped early: the ids of the cases that it left without a verdict.
    unreached: list[str] | UnsetType = UNSET
    cases: list[CaseResult]


def judged(report: Report, *, vetoed: bool = False) -> Report:
    """With `vetoed`, something that its cases do not show makes it red."""
    is_red = vetoed or report.error or (report.comparison and report.comparison.slid)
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
