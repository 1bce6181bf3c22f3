"""The results of checks, trials and cases, as in the JSON report: add fields with defaults, never change one."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Generic, Literal, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import asdict

from ci_eval.model.answers import Answer
from ci_eval.model.record import Count, TrialRecord, Usage
from ci_eval.model.summaries import AnswerSummary, RecordSummary

Verdict = Literal["passed", "warned", "failed", "errored", "skipped"]
Severity = Literal["gate", "soft"]
Change = Literal["broken", "mended", "still_failing", "same", "new", "edited"]
BLOCKING = ("failed", "errored")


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
