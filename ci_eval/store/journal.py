"""A store of trials beside the JSON report, so that no death loses one that has finished."""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ci_eval.model.results import Trial, TrialSummary
from ci_eval.store import entries, journal_files
from ci_eval.store.entries import Closed, Entry, Header, Key, Opened, Pulse, Saved, Unchecked
from ci_eval.store.learnt import LearntSecrets
from ci_eval.store.trials import TrialStore
from ci_eval.system import files, scratch, sources
from ci_eval.text import masking

_PULSE_SECONDS = 0.25
# After a search for new secrets, the next waits this many times as long as it took.
_REST = 10


class Journal:
    """Its run holds a lock on it. It is rewritten into a new file, so earlier summaries can still read the old one."""

    def __init__(self, path: Path, lines: Iterable[tuple[Entry, Trial | None]]) -> None:
        """`lines` start with the header. The caller holds the lock on `path`."""
        self.path, self._lock = path, threading.RLock()
        self._started = time.time()
        # What the lost run left.
        self.saved: dict[Key, tuple[Saved, TrialSummary]] = {}
        self.owed: dict[str, Opened] = {}
        self.unchecked_calls: Counter[str] = Counter()
        # An outage or the judge left a trial of this run without a verdict.
        self.has_unfinished = False
        self.earlier, self._secrets = Pulse(), LearntSecrets()
        self._has_trials, self._known, self._next_search = False, masking.known(), 0.0
        try:
            for entry, trial in self._rewritten(lines):
                self._take_in(entry, trial)
        except OSError as error:
            raise files.unwritable(path, error) from None
        self._pulse = Pulse()
        self.pulse(0, 0)

    def _rewritten(self, lines: Iterable[tuple[Entry, Trial | None]]) -> list[tuple[Entry, TrialSummary | None]]:
        draft = self.path.with_name(f".{self.path.name}.{os.getpid()}.tmp")
        try:
            file = journal_files.locked(draft)
            assert file
            file.truncate(0)
            store = TrialStore(file)
            stored = [(entry, _append(store, entry, trial)) for entry, trial in lines]
            if store.is_full:
                raise OSError(0, "the disk is full")
            draft.replace(self.path)
            self._store, self._identity = store, os.fstat(file.fileno())
            return stored
        finally:
            draft.unlink(missing_ok=True)

    def _take_in(self, entry: Entry, trial: TrialSummary | None) -> None:
        if isinstance(entry, Header):
            self.header = entry
        elif isinstance(entry, Saved) and trial:
            self.saved[entry.key], self._has_trials = (entry, trial), True
        elif isinstance(entry, Saved):
            self.saved.pop(entry.key, None)
        elif isinstance(entry, Pulse):
            self.earlier = entry
        elif isinstance(entry, Opened):
            self.owed[entry.session_id] = entry
        elif isinstance(entry, Closed):
            self.owed.pop(entry.session_id, None)
        elif isinstance(entry, Unchecked):
            self.unchecked_calls += Counter({entry.name: -1 if entry.is_shown else 1})
        else:
            self._secrets.add(entry)

    def recognise_secrets(self, trial: Trial) -> None:
        self._secrets.recognise_in(trial)

    def add(self, entry: Saved, trial: Trial) -> TrialSummary:
        self.recognise_secrets(trial)
        with self._lock:
            self._has_trials = True
            if loaded := sources.newly_loaded(self._started):
                _append(self._store, replace(self._pulse, loaded=loaded))
            self._mask_new_secrets()
            return self._store.add(trial, _masked(entry))

    def note(self, entry: Opened | Closed) -> None:
        with self._lock:
            opened = entry if isinstance(entry, Opened) else self.owed.get(entry.session_id)
            if opened and opened.folder:
                scratch.keep_for(opened.folder, self.path if opened is entry else None)
            self._take_in(entry, None)
            _append(self._store, entry)

    def note_unchecked(self, entry: Unchecked) -> None:
        with self._lock:
            _append(self._store, entry)

    def take_back(self, keys: Iterable[Key]) -> None:
        """A later run is to play these again."""
        with self._lock:
            for key in keys:
                self.saved.pop(key, None)
                _append(self._store, Saved(key))

    def pulse(self, sent: int, reused: int) -> None:
        """Given this run's own counts."""
        with self._lock:
            pulse = Pulse(time.time(), self.earlier.sent + sent, self.earlier.reused + reused)
            if replace(self._pulse, time=pulse.time) != pulse or pulse.time - self._pulse.time > _PULSE_SECONDS:
                self._pulse = pulse
                _append(self._store, pulse)
            self._mask_new_secrets()

    def _mask_new_secrets(self) -> None:
        """An earlier line may hold a secret that only a later trial showed to be one."""
        started = time.monotonic()
        if masking.known() == self._known or started < self._next_search or not self._is_in_place():
            return
        self._known = masking.known()
        for entry in self._secrets.news():
            _append(self._store, entry)
        with suppress(OSError):
            if any(masking.holds_known(line.decode(errors="replace")) for line in self._store.lines()):
                self._rewritten(filter(None, map(entries.decode, self._store.lines())))
        self._next_search = time.monotonic() + _REST * (time.monotonic() - started)

    def _is_in_place(self) -> bool:
        with suppress(OSError):
            return os.path.samestat(self.path.stat(), self._identity)
        return False

    @property
    def is_full(self) -> bool:
        return self._store.is_full

    @property
    def holds_work(self) -> bool:
        return self._has_trials or bool(self.owed)

    def leave(self, written: list[str]) -> None:
        """For `--resume`."""
        with self._lock:
            self._next_search = 0.0
            self._mask_new_secrets()
            _append(self._store, replace(self._pulse, time=time.time(), written=written))

    def remove(self) -> None:
        """Its trials can still be read."""
        with self._lock, suppress(OSError):
            if self._is_in_place():
                self.path.unlink()


def _append(store: TrialStore, entry: Entry, trial: Trial | None = None) -> TrialSummary | None:
    if trial and isinstance(entry, Saved):
        return store.add(trial, _masked(entry))
    store.append(entries.encode(entry))
    return None


def _masked(entry: Saved) -> Saved:
    return replace(entry, difference=entry.difference and masking.mask(entry.difference))
