"""A `command` check's program as it was before the agent ran."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from ci_eval.errors import RunError
from ci_eval.system.invocation import places_of_code
from ci_eval.system.programs import Program, program_for
from ci_eval.system.scratch import remove_tree


class Folder(NamedTuple):
    copy: str
    original: str
    # The paths that the case's `changes` lists.
    expected: Collection[str]

    def is_subject(self, path: str) -> bool:
        """The agent is asked to change it, so its old text would prove nothing."""
        return f"files.{Path(os.path.relpath(path, self.copy)).as_posix()}" in self.expected

    def find(self, word: str, home: Path) -> str | None:
        """The original has what the copy leaves out, such as a virtual environment."""
        paths = [os.path.abspath(os.path.join(top, word)) for top in (self.copy, self.original, home)]
        if self.is_subject(paths[0]) or os.path.isdir(paths[0]):
            return paths[0]
        # With `..`, a path from the original would name a neighbour that the copy does not have.
        if word.startswith(os.pardir):
            del paths[1]
        return next(filter(os.path.isfile, paths), None)


class PinnedProgram:
    def __init__(self, words: list[str], home: Path, environment: Mapping[str, str], folder: Folder | None) -> None:
        """`home` is the manifest's folder. Raises RunError if there is no such program."""
        self._copy = folder and folder.copy
        # For code in the copy, and the file that it links to: a spare, which lies beside the copy.
        self._spares: dict[str, str] = {}
        words = list(words)
        if folder:
            for place in places_of_code(words):
                if path := folder.find(words[place], home):
                    self._keep(path, folder)
                    if not (place and Path(path).is_relative_to(folder.copy)):
                        words[place] = path
        self._program = program_for(words, home, environment).moved_to(self._copy)

    def _keep(self, code: str, folder: Folder) -> None:
        for path in {code, os.path.realpath(code)}:
            if Path(path).is_relative_to(folder.copy) and os.path.isfile(path) and not folder.is_subject(path):
                spare = os.path.join(tempfile.mkdtemp(dir=os.path.dirname(folder.copy)), "original")
                self._spares[path] = shutil.copy2(path, spare, follow_symlinks=False)

    @property
    def as_edited(self) -> Program | None:
        """The program with the agent's edits, if it made any."""
        kept = (
            filecmp.cmp(path, spare, shallow=False) for path, spare in self._spares.items() if _are_files(path, spare)
        )
        return None if all(kept) else self._program

    @contextmanager
    def in_place(self) -> Iterator[Program]:
        """It runs where it lay, since a script finds its files by its own path. Raises RunError or OSError."""
        with ExitStack() as stack:
            for path, spare in self._spares.items():
                stack.enter_context(self._restored(path, spare))
            yield self._program

    @contextmanager
    def _restored(self, path: str, spare: str) -> Iterator[None]:
        assert self._copy
        if not Path(os.path.realpath(os.path.dirname(path))).is_relative_to(self._copy):
            raise RunError(f'cannot run "{os.path.basename(path)}": its folder was replaced by a link')
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if was_left := os.path.lexists(path):
            os.rename(path, f"{spare}.left")
        shutil.copy2(spare, path, follow_symlinks=False)
        try:
            yield
        finally:
            # Other checks see the folder as the agent left it.
            remove_tree(path)
            if was_left:
                os.rename(f"{spare}.left", path)


def _are_files(*paths: str) -> bool:
    return all(os.path.isfile(path) and not os.path.islink(path) for path in paths)
