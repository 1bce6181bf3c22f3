"""What a suite takes from the journal, and what its trials put there."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from ci_eval.manifest.suite import Case
from ci_eval.model.results import Trial, TrialSummary
from ci_eval.reuse.cassette import Playback
from ci_eval.run.kept_models import KeptModels
from ci_eval.store import trials
from ci_eval.store.entries import Closed, Key, Opened, Saved
from ci_eval.store.journal import Journal
from ci_eval.targets.context import TrialContext
from ci_eval.trial.grading import shows_forbidden
from ci_eval.trial.keeper import Keeper


def replay_entry(entry: Saved, playback: Playback, case: Case, trial: Trial) -> Saved:
    return replace(
        entry,
        difference=playback.difference,
        has_reused=playback.reused > 0,
        has_sent=bool(playback.sent - {"judge"}),
        was_refused=playback.was_refused,
        replaced_now=playback.replaced_now,
        shows_forbidden=shows_forbidden(case, trial.run),
    )


class KeptTrials:
    def __init__(self, journal: Journal | None, cases: Mapping[str, Case], is_wanted: Callable[[Key], bool]) -> None:
        self._journal, self._is_wanted = journal, is_wanted
        saved = journal.saved.items() if journal else ()
        played = ((key, trial) for key, (_, trial) in saved if key.case in cases and key.job in ("play", "replay"))
        self.models = KeptModels((key, trial.run.models) for key, trial in played)

    def take(self, key: Key) -> tuple[Saved, TrialSummary] | None:
        return self._journal.saved.pop(key, None) if self._journal else None

    def store(self, entry: Saved, trial: Trial) -> TrialSummary:
        """After an outage, whatever was kept of the trial while it was under way stands."""
        journal = self._journal
        if not journal:
            return trials.temporary().add(trial)
        journal.has_unfinished |= trial.outage or entry.awaits_judge
        if not trial.outage and self._is_wanted(entry.key):
            return journal.add(entry, trial)
        journal.recognise_secrets(trial)
        return trials.temporary().add(trial)

    def keeper(self, case: Case, key: Key | None) -> Keeper:
        """With no key, only its world is kept track of."""
        return _TrialKeeper(self._journal, case, key, self._may_keep) if self._journal else Keeper()

    def _may_keep(self, key: Key, trial: Trial) -> bool:
        return self._is_wanted(key) and not self.models.is_in_doubt(trial.run)


class _TrialKeeper(Keeper):
    is_keeping = True

    def __init__(self, journal: Journal, case: Case, key: Key | None, may_keep: Callable[[Key, Trial], bool]) -> None:
        self._journal, self._case, self._key, self._may_keep = journal, case, key, may_keep
        self._has_kept = False

    def keep(self, trial: Trial, context: TrialContext, *, awaits_judge: bool) -> None:
        if not self._key or trial.outage or not self._may_keep(self._key, trial):
            return
        cassette, entry = context.cassette, Saved(self._key, awaits_judge)
        if self._key.job != "play":
            entry = replay_entry(entry, cassette.playback(), self._case, trial)
            if awaits_judge and cassette.unused:
                entry = replace(entry, difference=None, unused=cassette.unused)
        self._journal.add(entry, trial)
        self._has_kept = True

    def take_back(self) -> None:
        if self._key and self._has_kept:
            self._has_kept = False
            self._journal.take_back([self._key])

    def note_opened(self, context: TrialContext, folder: str | None) -> None:
        self._journal.note(Opened(context.case, context.number, context.session_id, folder))

    def note_closed(self, context: TrialContext) -> None:
        self._journal.note(Closed(context.session_id))
