"""`reuse.file` in a run: finding each case in it, and with `--record`, writing it."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ci_eval.errors import RunError
from ci_eval.manifest.fingerprints import digest_of
from ci_eval.manifest.suite import Suite
from ci_eval.model.answers import Answer, unpacked
from ci_eval.model.results import TrialSummary
from ci_eval.run import no_key
from ci_eval.run.cases import RunCase
from ci_eval.run.play import PlayedCase, PlayedRun, says_something
from ci_eval.run.selection import Selection
from ci_eval.run.settings import Settings
from ci_eval.run.stored import SEES_NO_MODEL, examples_of, why_unstored
from ci_eval.store import answer_files, redaction
from ci_eval.store.answer_files import RecordedCase, RecordedTrial, Recording
from ci_eval.system import files, platform
from ci_eval.text.wording import count, listed, quote
from ci_eval.verdicts import rules
from ci_eval.verdicts.regression import BASELINE_TRIALS

if TYPE_CHECKING:
    from ci_eval.reuse.lookups import Lookups


def check_files(recordings: Mapping[Suite, Recording | None], settings: Settings) -> None:
    """Before anything is paid for."""
    if settings.record and not recordings:
        raise RunError("--record needs a file to write. Add `reuse: {file: evals.answers.json}` to the manifest.")
    owners: dict[Path, Suite] = {}
    for suite, recording in recordings.items():
        assert suite.answers_file
        path = suite.answers_file
        if (other := owners.setdefault(path.resolve(), suite)) is not suite:
            raise RunError(f"{other.file} and {suite.file} both name {files.shown(path)}. Each needs its own file.")
        if not suite.sees_model:
            raise RunError(f"{suite.file}: {SEES_NO_MODEL}")
        if settings.record:
            files.check_writable(path)
        elif not recording and not suite.missing_keys:
            no_key.require_some_key(suite, settings)
        is_foreign = recording and recording.manifest != _manifest_of(suite)
        if settings.record and recording and is_foreign and os.path.isfile(path.parent / recording.manifest):
            cause = f"holds the answers of {quote(recording.manifest)}. Give {suite.file} its own file."
            raise RunError(f"{files.shown(path)}: {cause}")


def recorded_cases(cases: Sequence[RunCase], recordings: Mapping[Suite, Recording | None]) -> dict[str, RecordedCase]:
    """By id. A case that was renamed, or a row that moved, is found by its input."""
    found = {}
    for suite, recording in recordings.items():
        by_id = recording.cases if recording else {}
        inputs = {each.id: _input_of(each) for each in cases if each.suite is suite}
        moved = {old.input: old for id, old in by_id.items() if inputs.get(id) != old.input}
        for id, input in inputs.items():
            own = by_id.get(id)
            if old := own if own and own.input == input else moved.get(input, own):
                found[id] = old
    return found


def with_recorded(each: RunCase, recorded: RecordedCase | None, *, compares: bool) -> RunCase:
    """A run that records with no baseline `compares` with the file, so that it plays what the gate will ask for."""
    if not recorded or not compares:
        return replace(each, recorded=recorded)
    passed = [trial.passed for trial in recorded.trials[: each.case.repeat]]
    if (recorded.input, recorded.gates) != (_input_of(each), _gates_of(each)):
        return replace(each, recorded=recorded, doubt="The case was edited since the last recording")
    if each.case.pass_rate == "baseline" and len(passed) < BASELINE_TRIALS:
        return replace(each, recorded=recorded, doubt="The last recording has too few of its trials")
    return replace(each, recorded=recorded, last_recorded=(sum(passed), len(passed)), doubt=None)


def lookups_of(suite: Suite, recording: Recording | None, settings: Settings) -> "Lookups":
    from ci_eval.reuse.lookups import Lookups

    cases = [] if settings.fresh else _current_cases(suite, recording)
    return Lookups(suite.matching, [*recording.lookups, *_lookups_in(cases)] if recording and cases else [])


def _current_cases(suite: Suite, recording: Recording | None) -> list[RecordedCase]:
    assert suite.reuse
    return [case for case in recording.cases.values() if case.depends_on == suite.reuse.depends_on] if recording else []


def _lookups_in(cases: Iterable[RecordedCase]) -> Iterator[Answer]:
    from ci_eval.evidence.exchange import is_lookup

    for trial in (trial for case in cases for trial in case.trials):
        if any(is_lookup(answer.method, answer.url) for answer in trial.answers):
            yield from (answer for answer in unpacked(trial.answers) if is_lookup(answer.method, answer.url))


def _lookups_beside(cases: Iterable[RecordedCase], answers: Iterable[Answer]) -> list[Answer]:
    """Each once, unless a trial holds it."""
    held = {(answer.key, answer.values) for answer in _lookups_in(cases)}
    by_request = {(answer.key, answer.values): answer for answer in answers}
    return [by_request[request] for request in sorted(by_request.keys() - held)]


def write(
    selection: Selection, earlier: Mapping[str, RecordedCase], played: PlayedRun, lookups: Mapping[Suite, "Lookups"]
) -> list[str]:
    """Gives a note for each file. A case that this run has no answers for keeps those that it had."""
    new = {case.each.id: found for case in played.cases if (found := _recorded_case(case, bool(played.failure)))}
    notes = []
    for suite in selection.suites:
        if not (path := suite.answers_file):
            continue
        with _turn_to_write(suite):
            cases, last = dict(earlier), None
            # Another run, such as a shard, may have written since this one began.
            with suppress(RunError):
                last = answer_files.read(path, merges=True)
                cases |= recorded_cases(selection.everything, {suite: last})
            cases |= new
            own = {case.id: cases[case.id] for case in suite.cases if case.id in cases}
            is_partial = played.failure or len(selection.selected) < len(selection.everything)
            kept = last.lookups if last and is_partial and _current_cases(suite, last) else []
            beside = _lookups_beside(own.values(), [*kept, *(lookups[suite].used if suite in lookups else ())])
            if own or not played.failure:
                advice = "Record again to finish it." if played.failure else "Commit it."
                advice = advice if answer_files.write(path, _manifest_of(suite), own, beside) else "It did not change."
                notes.append(f"{files.shown(path)} has the model's answers for {count(len(own), 'case')}. {advice}")
    if failing := [case.each.id for case in played.cases if _was_already_failing(case)]:
        notes.append(
            f"{listed(failing, 3)} had failures in the last recording too. The gate compares with the base branch, "
            "so it may block what is tolerated here."
        )
    return notes


def _was_already_failing(case: PlayedCase) -> bool:
    last = case.each.last_recorded
    return last is not None and last[0] < last[1] and case.is_compared and case.passes < len(case.trials)


@contextmanager
def _turn_to_write(suite: Suite) -> Iterator[None]:
    """The lock is on the manifest, since each write replaces the file of answers."""
    with ExitStack() as stack:
        with suppress(OSError):
            file = stack.enter_context(Path(suite.file).open("rb"))
            while not platform.try_lock(file):
                time.sleep(0.01)
        yield


def _recorded_case(case: PlayedCase, was_stopped: bool) -> RecordedCase | None:
    each = case.each
    # The gate may want only the first few, and must not miss one that is never tolerated.
    kept = sorted(filter(says_something, case.trials), key=lambda trial: not rules.is_intolerable(trial))
    trials = [_recorded(each, trial) for trial in kept]
    if not each.suite.reuse or not any(trial.answers for trial in trials):
        return None
    old, depends_on = each.recorded, each.suite.reuse.depends_on
    if old and old.depends_on == depends_on and (was_stopped or len(trials) < len(case.trials)):
        trials += [trial for trial in old.trials[len(trials) :] if trial not in trials]
    return RecordedCase(_input_of(each), _gates_of(each), trials, depends_on, examples_of(each))


def _recorded(each: RunCase, summary: TrialSummary) -> RecordedTrial:
    # A secret may have become known since the trial was stored.
    trial = redaction.masked_trial(summary.load())
    if unstored := why_unstored(each, trial):
        return RecordedTrial(trial.passed, unstored=unstored)
    return RecordedTrial(trial.passed, trial.answered, answers=trial.answers)


def _manifest_of(suite: Suite) -> str:
    assert suite.answers_file
    return Path(os.path.relpath(suite.file, suite.answers_file.parent)).as_posix()


def _input_of(each: RunCase) -> str:
    return digest_of([each.case.inputs, each.case.context, each.case.user and each.case.user.instructions])


def _gates_of(each: RunCase) -> str:
    return digest_of([each.gates_hash, each.case.fakes])
