"""Each trial, saved as it finishes, so that no death loses it."""

import threading
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from ci_eval.errors import RunError
from ci_eval.model.results import Trial
from ci_eval.system import files


class Header(msgspec.Struct):
    """What must be the same for a journal's trials to count in another run."""

    manifests: str
    commit: str | None
    edits: str | None


# A case's id, and the number of its trial.
Entry = tuple[str, int, Trial]
Encode = Callable[[Sequence[Entry]], bytes]
_LINE = msgspec.json.Decoder(Entry)


def path_for(report: Path) -> Path:
    return report.with_name(f"{report.name}.journal")


class Journal:
    """`encode` gives JSON lines, with secrets masked. `shelve` takes a large trial out of memory."""

    def __init__(self, path: Path, encode: Encode, shelve: Callable[[Trial], None], *, resume: bool) -> None:
        self._path, self._encode, self._shelve, self._resume = path, encode, shelve, resume
        self._lock = threading.Lock()
        self._file: BinaryIO | None = None
        # The length of what earlier runs saved.
        self._inherited = 0
        self.saved: dict[tuple[str, int], Trial] = {}

    def open(self, header: Header) -> None:
        try:
            whole = self._read(header) if self._resume and self._path.exists() else 0
            self._file = self._path.open("ab", buffering=0)
            self._file.truncate(whole)
            self._inherited = whole
            if not whole:
                self._file.write(msgspec.json.encode(header) + b"\n")
        except OSError as error:
            raise RunError(f"{files.shown(self._path)}: cannot be written: {error.strerror}") from None

    def _read(self, header: Header) -> int:
        """Gives the length of the whole lines. A death may have cut the last one."""
        whole = 0
        with self._path.open("rb") as file, suppress(msgspec.DecodeError, UnicodeError):
            for line in file:
                if not line.endswith(b"\n"):
                    break
                if whole:
                    case, number, trial = _LINE.decode(line)
                    self._shelve(trial)
                    self.saved[case, number] = trial
                else:
                    self._require_same(msgspec.json.decode(line, type=Header), header)
                whole += len(line)
        return whole

    def _require_same(self, saved: Header, now: Header) -> None:
        differences = {
            "the commit has": saved.commit != now.commit,
            "the manifest, its datasets or its variables have": saved.manifests != now.manifests,
            "tracked files have": saved.edits != now.edits,
        }
        for what, differs in differences.items():
            if differs:
                raise RunError(f"Cannot resume: {what} changed since that run. Leave out --resume to start again.")

    def save(self, entries: Sequence[Entry]) -> None:
        lines = self._encode(entries)
        with self._lock:
            try:
                if self._file:
                    self._file.write(lines)
            except OSError:
                pass  # On a full disk the run goes on, and the report says so if it cannot be written either.

    def take_back(self, keys: Container[tuple[str, int]]) -> None:
        """Forget these trials of this run, and save no more."""
        self.close()
        with suppress(OSError), self._path.open("r+b") as file:
            file.seek(self._inherited)
            head = [] if self._inherited else [file.readline()]
            kept = [line for line in file if line.endswith(b"\n") and _LINE.decode(line)[:2] not in keys]
            file.seek(self._inherited)
            file.writelines(head + kept)
            file.truncate()

    def close(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()
                self._file = None

    def discard(self) -> None:
        self.close()
        with suppress(OSError):
            self._path.unlink()
