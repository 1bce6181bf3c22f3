"""A case as a run knows it before any trial. Each phase gives a copy with what it has learnt."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from ci_eval.manifest.suite import Case, Suite
from ci_eval.model.answers import Answer
from ci_eval.model.results import Before, CaseResult, Change, TrialSummary
from ci_eval.model.summaries import AnswerSummary
from ci_eval.store.answer_files import RecordedCase


class StoredTrial(NamedTuple):
    """What a trial is played again from."""

    source: Literal["baseline", "file"]
    answers: Sequence[Answer | AnswerSummary]
    answered: str | None = None
    # Why it has no answers, if it has none.
    unstored: str = ""
    # How it went with these very answers, if that is known, and the baseline's trial that had them.
    had_passed: bool | None = None
    old: TrialSummary | None = None

    def load(self) -> list[Answer]:
        return [answer if isinstance(answer, Answer) else answer.load() for answer in self.answers]


class RunCase(Struct, frozen=True, eq=False):
    # With this run's `repeat`, and with `rows` only if the whole dataset is selected.
    case: Case
    suite: Suite
    input_hash: str
    gates_hash: str
    hook_hashes: dict[str, str] = {}
    # The case as the baseline has it, and its figures.
    old: CaseResult | None = None
    before: Before | None = None
    # Only "new" and "edited" are known this early.
    change: Change | None = None
    # Why the baseline cannot speak for it.
    doubt: str | None = None
    # Its gates changed, and the baseline's trials were graded again.
    regraded: bool = False
    # The case as `reuse.file` has it. If the run compares with that and not a baseline, its passes and trials.
    recorded: RecordedCase | None = None
    last_recorded: tuple[int, int] | None = None
    # Its nth trial is played from the nth of these. Or why there are none, where there could have been.
    stored: Sequence[StoredTrial] = ()
    not_reused: str | None = None

    @property
    def id(self) -> str:
        return self.case.id

    @property
    def old_trials(self) -> list[TrialSummary]:
        return self.old.trials if self.old else []

    @property
    def lacks_key(self) -> bool:
        """Whether its stored requests could not be sent here."""
        needed = (answer.credentials for trial in self.stored for answer in trial.answers if answer.credentials)
        return any(map(self.suite.missing_keys.issuperset, needed))

    @property
    def has_stored_requests(self) -> bool:
        """Whether the baseline has the agent's requests for this very case."""
        return not self.change and any(answer.role == "target" for trial in self.old_trials for answer in trial.answers)

    def was_played_as(self, stored: CaseResult, *, whatever_the_checks: bool = False) -> bool:
        """Whether the agent met the same case there. Code that only one of the runs found shows no edit."""
        names = (name for name in self.hook_hashes if not (whatever_the_checks and name.startswith("command ")))
        is_same_code = all(stored.hook_hashes.get(name) in (None, self.hook_hashes[name]) for name in names)
        return stored.input_hash == self.input_hash and is_same_code

    @property
    def is_guarded(self) -> bool:
        """Whether it has a gate that must hold in each of several trials."""
        return self.case.repeat > 1 and any(check.is_always for check in self.case.all_checks())


def active(cases: Iterable[RunCase]) -> list[RunCase]:
    return [each for each in cases if not each.case.skip]
