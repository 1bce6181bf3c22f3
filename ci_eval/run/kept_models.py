"""Whether a lost run's trials were of the same model as this run's."""

import threading
from collections.abc import Callable, Iterable

from ci_eval.errors import RunError
from ci_eval.model.record import TrialRecord
from ci_eval.store.entries import Key
from ci_eval.text.wording import listed


class KeptModels:
    """A variable or a provider may change the model while no file changes."""

    def __init__(self, kept: Iterable[tuple[Key, tuple[str, ...]]]) -> None:
        # For each model that has not answered in this run, a trial in which it did.
        self._unconfirmed = {model: key for key, models in kept for model in models}
        self._known, self._lock = set(self._unconfirmed), threading.Lock()
        self._refusal: RunError | None = None

    def is_in_doubt(self, record: TrialRecord) -> bool:
        models = set(record.models or ())
        return bool(self._refusal or (models - self._known and self._unconfirmed.keys() - models))

    def require_same(self, record: TrialRecord, play_again: Callable[[Key], TrialRecord]) -> None:
        """An agent may choose its model by the case, so only a kept case can show that one has been replaced."""
        with self._lock:
            self._confirm(record)
            while self._unconfirmed and self.is_in_doubt(record) and not self._refusal:
                model, key = next(iter(self._unconfirmed.items()))
                self._confirm(play_again(key))
                if model in self._unconfirmed:
                    change = f"from {model} to {listed(sorted(set(record.models or ()) - self._known))}"
                    self._refusal = RunError(
                        f"Cannot resume: the model has changed {change}. To start again, leave out --resume."
                    )
            if self._refusal:
                raise self._refusal

    def _confirm(self, record: TrialRecord) -> None:
        models = record.models or ()
        self._unconfirmed = {model: key for model, key in self._unconfirmed.items() if model not in models}
