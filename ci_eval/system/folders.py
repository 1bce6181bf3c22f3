"""A folder that is copied for each trial, and read back as text. No link is followed out of it."""

import functools
import os
import stat
import tempfile
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path

from ci_eval import limits
from ci_eval.system import files

_LONGEST_TEXT = limits.MIB


class Unusable(Exception):
    """It cannot be read, or is past a limit."""


def _walk(root: str, *, with_git: bool) -> Iterator[tuple[str, "os.DirEntry[str]"]]:
    """Each entry with its path from the root, a folder before what it holds."""
    waiting, count, size = [""], 0, 0
    while waiting:
        folder = waiting.pop()
        with os.scandir(os.path.join(root, folder)) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                # As a file, .git points to a repository elsewhere.
                if entry.name == ".git" and not (with_git and is_folder):
                    continue
                count, size = count + 1, size + (0 if is_folder else entry.stat(follow_symlinks=False).st_size)
                if count > limits.FOLDER_FILES or size > limits.FOLDER_BYTES:
                    most = f"{limits.FOLDER_FILES:,} files and {limits.FOLDER_BYTES // limits.MIB} MiB"
                    raise Unusable(f"holds more than the limit of {most}")
                yield folder + entry.name, entry
                waiting += [f"{folder}{entry.name}/"] if is_folder else []


class Source:
    def __init__(self, root: str) -> None:
        self._root = root
        self._folders: list[str] = []
        self._modes: dict[str, int] = {}
        self._links: dict[str, str] = {}
        for name, entry in _walk(root, with_git=True):
            if entry.is_symlink():
                if Path(target := os.path.realpath(entry.path)).is_relative_to(root):
                    self._links[name] = os.path.relpath(target, os.path.dirname(entry.path))
            elif entry.is_dir():
                self._folders.append(name)
            elif entry.is_file():
                self._modes[name] = stat.S_IMODE(entry.stat().st_mode) & 0o777 | 0o600
        self.digest = self._digest()

    def _digest(self) -> str:
        """Of what two checkouts of one commit have in common."""
        digest = blake2b(repr(sorted(self._links.items())).encode(), digest_size=10)
        for name in sorted(self._modes):
            if not {".git", "__pycache__"}.intersection(name.split("/")):
                data = _read(os.path.join(self._root, name))
                digest.update(b"%a %d " % (name, len(data)) + data)
        return digest.hexdigest()

    def copy(self) -> "tempfile.TemporaryDirectory[str]":
        copy = tempfile.TemporaryDirectory(prefix="ci-eval-", ignore_cleanup_errors=True)
        try:
            for name in self._folders:
                os.mkdir(f"{copy.name}/{name}")
            for name, mode in self._modes.items():
                with open(f"{copy.name}/{name}", "xb", opener=functools.partial(os.open, mode=mode)) as file:
                    file.write(_read(f"{self._root}/{name}"))
            for name, target in self._links.items():
                os.symlink(target, f"{copy.name}/{name}")
        except BaseException:
            remove(copy)
            raise
        return copy


def remove(copy: "tempfile.TemporaryDirectory[str]") -> None:
    if os.path.islink(copy.name):
        os.unlink(copy.name)
    copy.cleanup()


def source_at(path: Path) -> Source:
    try:
        return _source_at(os.path.realpath(path))
    except OSError as error:
        raise Unusable(f"{files.shown(Path(error.filename or path))}: cannot be read: {error.strerror}") from None
    except Unusable as error:
        raise Unusable(f"{files.shown(path)} {error}") from None


# The rows of a dataset often share a folder.
_source_at = functools.cache(Source)


def texts_in(root: str) -> dict[str, str]:
    """What is not text is described, so that a change to it still shows."""
    try:
        if os.path.islink(root):
            raise Unusable("was replaced by a link")
        found = ((name, entry) for name, entry in _walk(root, with_git=False))
        return dict(sorted((_legible(n), _text(e)) for n, e in found if not e.is_dir(follow_symlinks=False)))
    except OSError as error:
        raise Unusable(f"cannot be read: {error}") from None


def _text(entry: "os.DirEntry[str]") -> str:
    if entry.is_symlink():
        return f"<a link to {_legible(os.readlink(entry.path))}>"
    if not entry.is_file():
        return "<neither a file nor a folder>"
    data = _read(entry.path)
    if len(data) <= _LONGEST_TEXT and b"\0" not in data and (text := data.decode(errors="replace")).encode() == data:
        return text
    return f"<{len(data):,} bytes, digest {blake2b(data, digest_size=16).hexdigest()}>"


def _legible(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()
