"""Temporary folders. They lie in one folder that this process holds a lock on, so a later run can tell it has died."""

import os
import stat
import sys
import tempfile
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO

from ci_eval.system import platform

_PREFIX = "ci-eval-"
# It holds its own folder's name and inode, which neither a user's folder nor a copy of ours would match.
_MARK = "made-by-ci-eval"
# In a trial's folder, it names the journal that still has a use for the folder.
_WANTED = "wanted-by"


class _Root:
    def __init__(self) -> None:
        self.path = os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX))
        self.users = 0
        self._mark = open(os.path.join(self.path, _MARK), "xb", buffering=0)  # noqa: SIM115
        # Where there are no locks it stays unmarked, and no other run will touch it.
        if _lock(self._mark):
            self._mark.write(_proof(self.path))

    def close(self) -> None:
        _remove_marked(self.path, self._mark)


_roots: list[_Root] = []
_guard = threading.Lock()


class ScratchFolder:
    def __init__(self) -> None:
        with _guard:
            if not (_roots and os.path.isdir(_roots[0].path)):
                _roots[:] = [_Root()]
            self._root: _Root | None = _roots[0]
            self.path = tempfile.mkdtemp(prefix="", dir=self._root.path)
            self._root.users += 1

    def remove(self) -> None:
        """It may be called again."""
        with _guard:
            root, self._root = self._root, None
        if not root:
            return
        remove_tree(self.path)
        with _guard:
            root.users -= 1
            if not root.users:
                _roots[:] = [other for other in _roots if other is not root]
                root.close()


def holds(path: str) -> bool:
    return any(path.startswith(root.path + os.sep) for root in list(_roots))


def remove_abandoned() -> None:
    """Those of runs that were killed."""
    with suppress(OSError):
        for name in os.listdir(parent := tempfile.gettempdir()):
            if name.startswith(_PREFIX):
                with suppress(OSError):
                    _remove_if_abandoned(os.path.join(parent, name))


def _remove_if_abandoned(path: str) -> None:
    facts, mark_path = os.lstat(path), os.path.join(path, _MARK)
    is_ours = sys.platform == "win32" or facts.st_uid == os.getuid()
    if is_ours and _is_folder(facts) and stat.S_ISREG(os.lstat(mark_path).st_mode):
        with open(mark_path, "r+b", buffering=0) as mark:
            if mark.read(1000) == _proof(path) and _lock(mark) and not _is_wanted(path):
                _remove_marked(path, mark)


def keep_for(copy: str, journal: Path | None) -> None:
    """If this run is killed, no other removes the copy while that journal is there."""
    note = Path(copy).with_name(_WANTED)
    with suppress(OSError):
        if journal:
            note.write_bytes(os.fsencode(journal.absolute()))
        else:
            note.unlink()


def _is_wanted(root: str) -> bool:
    return any(os.path.exists(note.read_bytes()) for note in Path(root).glob(f"*/{_WANTED}"))


def _proof(path: str) -> bytes:
    return b"%a %d\n" % (os.path.basename(path), os.lstat(path).st_ino)


def _lock(file: IO[bytes]) -> bool:
    with suppress(OSError):
        platform.lock(file)
        return True
    return False


def _remove_marked(path: str, mark: IO[bytes]) -> None:
    """The mark goes last, so that another run can finish what this one could not."""
    with suppress(OSError):
        with mark:
            for name in set(os.listdir(path)) - {_MARK}:
                remove_tree(os.path.join(path, name))
        if os.listdir(path) == [_MARK]:
            os.unlink(os.path.join(path, _MARK))
            os.rmdir(path)


def remove_tree(top: str) -> None:
    """As much as it can, and through no link. Folders are first moved up, so no depth is too great for a path."""
    waiting, names = [top], (os.path.join(top, f".removed-{number}") for number in count())
    while waiting:
        with suppress(OSError):
            if not _is_folder(os.lstat(path := waiting.pop())):
                _unlink(path)
                continue
            os.chmod(path, 0o700)
            for inner in [os.path.join(path, name) for name in os.listdir(path)]:
                with suppress(OSError):
                    if not _is_folder(os.lstat(inner)):
                        _unlink(inner)
                        continue
                    if path != top:
                        os.chmod(inner, 0o700)
                        os.rename(inner, inner := next(name for name in names if not os.path.lexists(name)))
                    waiting.append(inner)
            if path != top:
                os.rmdir(path)
    with suppress(OSError):
        os.rmdir(top)


def _is_folder(facts: os.stat_result) -> bool:
    # To `lstat`, a junction on Windows is a folder.
    return stat.S_ISDIR(facts.st_mode) and not getattr(facts, "st_reparse_tag", 0)


def _unlink(path: str) -> None:
    if sys.platform == "win32" and not os.path.islink(path):
        os.chmod(path, stat.S_IWRITE)  # Git's objects are read-only.
    os.unlink(path)
