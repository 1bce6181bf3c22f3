"""The end of matching: for each case, the stored trials that it is played from."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ci_eval.manifest.fingerprints import check_hash, digest_of
from ci_eval.model.answers import Answer, packed, unpacked
from ci_eval.model.report import timestamp
from ci_eval.model.results import BLOCKING, Trial, TrialSummary
from ci_eval.run.cases import RunCase, StoredTrial
from ci_eval.run.settings import Settings
from ci_eval.store.answer_files import RecordedCase, RecordedTrial
from ci_eval.text.wording import listed
from ci_eval.verdicts import rules

_LONGEST_DAYS = 7
_NO_ANSWERS = "The baseline has no stored answers: it was recorded without `reuse`."
_UNSEEN = (
    "No request to the model was seen, so the agent may have gone round the proxy. "
    "Let its client take its address from the provider's usual variable."
)
SEES_NO_MODEL = "`reuse` needs `observe` on the target, or a `chat` target, judge or simulator."


def with_stored(each: RunCase, settings: Settings) -> RunCase:
    """The committed file comes before the baseline."""
    if not each.suite.reuse or each.case.skip:
        return each
    if each.recorded:
        stored, digests = _in_file(each, each.recorded), each.recorded.depends_on
    elif each.old:
        stored, digests = _on_baseline(each, carries=settings.records), each.old.depends_on
    else:
        return each
    if not stored:
        return each
    if not each.suite.sees_model:
        return replace(each, not_reused=SEES_NO_MODEL)
    if not any(trial.answers for trial in stored):
        return replace(each, not_reused=stored[0].unstored)
    if changed := [name for name, digest in each.suite.reuse.depends_on.items() if digests.get(name) != digest]:
        return replace(each, not_reused=f"{listed(changed)} changed, and `depends_on` names it.")
    oldest = timestamp(seconds_ago=_LONGEST_DAYS * 86_400)
    if settings.records and not each.recorded and any(t.answers and (t.answered or "") < oldest for t in stored):
        return replace(each, not_reused=f"The baseline's answers are more than {_LONGEST_DAYS} days old.")
    return replace(each, stored=stored)


def has_answers(each: RunCase, roles: Sequence[str]) -> bool:
    # A request that the agent made round the proxy would otherwise pass for one that matched.
    return "target" in roles if each.suite.target.target.sees_model else bool(roles)


def why_unstored(each: RunCase, trial: Trial | TrialSummary) -> str | None:
    """For a trial of a run that records."""
    if has_answers(each, [answer.role for answer in trial.answers]):
        return None
    if not each.suite.sees_model:
        return SEES_NO_MODEL
    return trial.unstored or ("A trial was an error, so it has no stored answers." if trial.run.error else _UNSEEN)


def not_reusable(each: RunCase, trials: Sequence[TrialSummary]) -> str | None:
    """Why a later run will not reuse the trials that this one records."""
    from ci_eval.reuse.fresh import why_not_reusable

    unstored = next(filter(None, (why_unstored(each, trial) for trial in trials)), None)
    return unstored or why_not_reusable([[answer.load() for answer in trial.answers] for trial in trials])


def _is_comparable(each: RunCase) -> bool:
    return not each.change and not (each.doubt and each.case.pass_rate == "baseline")


def _on_baseline(each: RunCase, *, carries: bool) -> list[StoredTrial]:
    rate, repeat = each.case.pass_rate, each.case.repeat
    trials = each.old_trials if rate == "baseline" else each.old_trials[:repeat]
    if not _is_comparable(each):
        return []
    # One bad draw on the base branch must not be every pull request's.
    is_forbidden = any(map(rules.is_intolerable, trials))
    if rate != "baseline" and not is_forbidden and rules.at_fixed_rate(trials, repeat, rate)[0] in BLOCKING:
        return []
    stored = [_of_baseline(each, trial) for trial in trials]
    return sorted(stored, key=lambda trial: not trial.answers) if carries else stored


def _of_baseline(each: RunCase, trial: TrialSummary) -> StoredTrial:
    answers = trial.answers if has_answers(each, [answer.role for answer in trial.answers]) else []
    unstored = trial.unstored or (each.old and each.old.not_reusable) or _NO_ANSWERS
    return StoredTrial("baseline", answers, trial.answered, unstored, trial.passed, trial)


def _in_file(each: RunCase, recorded: RecordedCase) -> list[StoredTrial]:
    """What a trial did on the baseline comes from there, and never from the file."""
    twins = defaultdict(list)
    for trial in each.old_trials if _is_comparable(each) else ():
        twins[_digest([answer.load() for answer in trial.answers])].append(trial)

    # A replay does not examine the judge, so its answers hold only for the examples that it had passed.
    is_judge_examined = examples_of(each) in ("", recorded.examples)

    def stored(trial: RecordedTrial) -> StoredTrial:
        if not is_judge_examined:
            trial = replace(trial, answers=packed([one for one in unpacked(trial.answers) if one.role != "judge"]))
        answers = trial.answers if has_answers(each, [answer.role for answer in trial.answers]) else []
        same = twins[_digest(answers)] if answers else []
        old = same.pop(0) if same else None
        had_passed = old.passed if old else trial.passed if each.last_recorded else None
        unstored = trial.unstored or "The file has no answers for a trial."
        return StoredTrial("file", answers, trial.answered, unstored, had_passed, old)

    return list(map(stored, recorded.trials))


def examples_of(each: RunCase) -> str:
    """A digest of the checks that have examples for the judge, if there are any."""
    found = sorted(check_hash(part, None) for part in each.case.parts if part.given.get("examples"))
    return digest_of(found) if found else ""


def _digest(answers: list[Answer]) -> str:
    return digest_of(msgspec.json.encode(answers).decode())
