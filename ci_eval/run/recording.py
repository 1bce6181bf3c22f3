"""`reuse.file` in a run: finding each case in it, and with `--record`, writing it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from ci_eval.errors import RunError
from ci_eval.manifest.fingerprints import digest_of
from ci_eval.manifest.suite import Suite
from ci_eval.model.results import TrialSummary
from ci_eval.run import no_key
from ci_eval.run.cases import RunCase
from ci_eval.run.play import PlayedRun
from ci_eval.run.selection import Selection
from ci_eval.run.settings import Settings
from ci_eval.run.stored import SEES_NO_MODEL, why_unstored
from ci_eval.store import answer_files, redaction
from ci_eval.store.answer_files import RecordedCase, RecordedTrial, Recording
from ci_eval.system import files
from ci_eval.text.wording import count, quote
from ci_eval.verdicts.regression import BASELINE_TRIALS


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
    is_short = each.case.pass_rate == "baseline" and len(passed) < BASELINE_TRIALS
    if is_short or (recorded.input, recorded.gates) != (_input_of(each), _gates_of(each)):
        return replace(each, recorded=recorded, doubt="The case was edited since the last recording")
    return replace(each, recorded=recorded, last_recorded=(sum(passed), len(passed)), doubt=None)


def write(selection: Selection, earlier: Mapping[str, RecordedCase], played: PlayedRun) -> list[str]:
    """Gives a note for each file. A case that this run has no answers for keeps those that it had."""
    cases = dict(earlier)
    for case in played.cases:
        each, trials = case.each, [_recorded(case.each, trial) for trial in case.trials if not trial.outage]
        if each.suite.reuse and any(trial.answers for trial in trials):
            if each.recorded and each.stored and (played.failure or len(trials) < len(case.trials)):
                trials += [trial for trial in each.recorded.trials[len(trials) :] if trial not in trials]
            cases[each.id] = RecordedCase(_input_of(each), _gates_of(each), trials, each.suite.reuse.depends_on)
    notes = []
    for suite in selection.suites:
        own = {case.id: cases[case.id] for case in suite.cases if case.id in cases}
        if (path := suite.answers_file) and (own or not played.failure):
            is_new = answer_files.write(path, _manifest_of(suite), own)
            advice = "Commit it." if is_new else "It did not change."
            notes.append(f"{files.shown(path)} has the model's answers for {count(len(own), 'case')}. {advice}")
    return notes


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
