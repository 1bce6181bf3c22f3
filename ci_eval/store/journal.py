"""A store of trials beside the JSON report, so that no death loses one that has finished."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ci_eval.errors import RunError
from ci_eval.model.results import Trial, TrialSummary
from ci_eval.store.trials import Key, TrialStore
from ci_eval.system import files, platform


class Header(msgspec.Struct):
    """What must be the same for a journal's trials to count in another run."""

    manifests: str
    commit: str | None
    edits: str | None


# With no trial, the line takes back an earlier one.
_LINE = msgspec.json.Decoder(tuple[str, int, Trial | None])


class Journal(TrialStore):
    def __init__(self, report: Path, header: Header, *, resume: bool) -> None:
        """Each run has a file of its own, since it reads its trials back, which takes the last run's name."""
        self._path = report.with_name(f"{report.name}.journal")
        self.saved: dict[Key, TrialSummary] = {}
        own = self._path.with_name(f".{self._path.name}.{os.getpid()}.tmp")
        try:
            super().__init__(file := platform.create_removable(own))
            self._identity = os.fstat(file.fileno())
            self.append(msgspec.json.encode(header) + b"\n")
            for key, trial in self._earlier(header) if resume and self._path.exists() else ():
                if trial:
                    self.saved[key] = self.add(trial, key)
                else:
                    self.take_back([key])
            if self.is_full:
                raise OSError(0, "the disk is full")
            own.replace(self._path)
        except OSError as error:
            raise RunError(f"{files.shown(self._path)}: cannot be written: {error.strerror}") from None
        finally:
            own.unlink(missing_ok=True)

    def _earlier(self, header: Header) -> Iterator[tuple[Key, Trial | None]]:
        """A death may have cut the last line."""
        with self._path.open("rb") as file, suppress(msgspec.DecodeError, UnicodeError):
            _require_same(msgspec.json.decode(file.readline(), type=Header), header)
            for line in file:
                case, number, trial = _LINE.decode(line)
                yield (case, number), trial

    def take_back(self, keys: Iterable[Key]) -> None:
        """A later run is to play these again."""
        for key in keys:
            self.saved.pop(key, None)
            self.append(msgspec.json.encode([*key, None]) + b"\n")

    def remove(self) -> None:
        """Its trials can still be read."""
        with suppress(OSError):
            if os.path.samestat(self._path.stat(), self._identity):
                self._path.unlink()


def _require_same(saved: Header, now: Header) -> None:
    differences = {
        "the commit has": saved.commit != now.commit,
        "the manifest, its datasets or its variables have": saved.manifests != now.manifests,
        "tracked files have": saved.edits != now.edits,
    }
    for what, differs in differences.items():
        if differs:
            raise RunError(f"Cannot resume: {what} changed since that run. Leave out --resume to start again.")
