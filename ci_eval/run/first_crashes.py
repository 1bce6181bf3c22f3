"""Stopping a suite whose first trials all crash, as they do with a wrong key."""

import itertools

from ci_eval import limits
from ci_eval.manifest.suite import Endpoint
from ci_eval.store.entries import Key
from ci_eval.store.journal import Journal
from ci_eval.trial.play import Played


class FirstCrashes:
    def __init__(self, target: Endpoint, journal: Journal | None) -> None:
        self._target, self._journal = target, journal
        self._started = itertools.count()
        self._errors: dict[Key, str | None] = {}

    def admit(self) -> bool:
        """Whether a trial that starts now is among the first. Crashes are often the first to finish."""
        return next(self._started) < limits.FIRST_TRIALS

    def note(self, key: Key, played: Played) -> None:
        """For one of the first. Raises RunError once they have all crashed."""
        trial = played.trial
        if trial.run.status != "error" or trial.verdict != "errored" or played.playback.reused:
            return
        self._errors[key] = trial.run.error
        if self.has_stopped(key):
            if self._journal:
                # They say nothing of the agent, so they must not come back once the key is mended.
                self._journal.take_back(self._errors)
            cause = next(iter(self._errors.values()))
            raise self._target.failure(f"the first {limits.FIRST_TRIALS} trials all crashed. {cause}")

    def has_stopped(self, key: Key) -> bool:
        """Whether this trial is one of those that stopped the suite."""
        return key in self._errors and len(self._errors) == limits.FIRST_TRIALS
