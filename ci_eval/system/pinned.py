"""A `command` check's program, and what it takes its tests from, as they were before the agent ran."""

import filecmp
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from ci_eval.errors import RunError
from ci_eval.system import harness
from ci_eval.system.invocation import places_of_code, places_of_tests
from ci_eval.system.programs import program_for
from ci_eval.system.scratch import remove_tree


class Folder(NamedTuple):
    copy: str
    original: str
    # The paths that the case's `changes` lists.
    expected: Collection[str]
    # Its files at the start.
    names: Collection[str]

    def name_of(self, path: str) -> str:
        return Path(os.path.relpath(path, self.copy)).as_posix()

    def is_subject(self, name: str) -> bool:
        """The agent is asked to change it, so its old text would prove nothing."""
        return f"files.{name}" in self.expected

    def find(self, word: str, home: Path) -> str | None:
        """The original has what the copy leaves out, such as a virtual environment."""
        paths = [os.path.abspath(os.path.join(top, word)) for top in (self.copy, self.original, home)]
        if self.is_subject(self.name_of(paths[0])) or os.path.isdir(paths[0]):
            return paths[0]
        # With `..`, a path from the original would name a neighbour that the copy does not have.
        if word.startswith(os.pardir):
            del paths[1]
        return next(filter(os.path.isfile, paths), None)

    def file_of_module(self, dotted: str) -> str | None:
        """As unittest reads `tests.test_a.Case.test_b`."""
        words = dotted.split(".")
        names = ("/".join(words[:end]) + ".py" for end in range(len(words), 0, -1))
        return next((os.path.join(self.copy, name) for name in names if name in self.names), None)


class PinnedProgram:
    def __init__(self, words: list[str], home: Path, environment: Mapping[str, str], folder: Folder | None) -> None:
        """`home` is the manifest's folder. Raises RunError if there is no such program."""
        self._folder, self._line = folder, " ".join(words)
        self._is_test_runner = places_of_tests(words) is not None
        # From a name in the copy to its spare, which lies beside the copy: of code, and of what steers tests.
        self._code: dict[str, str] = {}
        self._steering: dict[str, str] = {}
        # If all the tests that it runs are the agent's own, so is the way to run them.
        self._has_old_tests = True
        pinned = self._pin(list(words), home, folder) if folder else words
        self.program = program_for(pinned, home, environment).moved_to(folder and folder.copy)

    def _pin(self, words: list[str], home: Path, folder: Folder) -> list[str]:
        tests, found = places_of_tests(words), set()
        for place in places_of_code(words):
            file, *selector = words[place].partition("::")
            if path := folder.find(file, home):
                if not (place and Path(path).is_relative_to(folder.copy)):
                    words[place] = "".join([path, *selector])
            elif place in (tests or ()):
                path = folder.file_of_module(file)
            if path and os.path.isfile(path):
                found.add(place)
                for name in {folder.name_of(each) for each in (path, os.path.realpath(path))}:
                    if not name.startswith("../") and not folder.is_subject(name):
                        self._code[name] = _spare_of(name, folder)
        if tests is not None:
            names_only_files = tests and all(".py" in words[place] for place in tests)
            is_searching = not names_only_files and any(map(harness.is_test, folder.names))
            self._has_old_tests = is_searching or not found.isdisjoint(tests)
        self._steering = {name: _spare_of(name, folder) for name in folder.names if harness.may_steer(name)}
        return words

    def replaced(self) -> list[str]:
        """The files with which the agent may have taken the check's place. Raises OSError."""
        if not (folder := self._folder):
            return []
        now = harness.names_in(folder.copy)
        new = now.difference(folder.names)
        doubted = harness.shadows(folder.copy, new, folder.names, self._code)
        if self._has_old_tests:
            for name in filter(harness.may_steer, now.union(self._steering)):
                paths = self._steering.get(name), os.path.join(folder.copy, name)
                if harness.steering_in(name, paths[0]) != harness.steering_in(name, paths[1]):
                    doubted.add(name)
        edited = {name for name, spare in self._code.items() if not _is_same(os.path.join(folder.copy, name), spare)}
        doubted = set(filter(self._may_undo, doubted))
        # The agent's own tests may need what is undone.
        own_tests = set(filter(self._may_undo, filter(harness.is_test, new))) if doubted else set()
        return sorted(edited | doubted) + sorted(own_tests - doubted if self._has_old_tests else ())

    def _may_undo(self, name: str) -> bool:
        """One that the command names, and does not run, is what it looks at."""
        assert self._folder
        is_setting = self._is_test_runner and harness.may_steer(name)
        is_named = "." in name and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w.])", self._line)
        return not self._folder.is_subject(name) and (is_setting or not is_named)

    @property
    def can_run_as_left(self) -> bool:
        paths = (os.path.join(self._folder.copy, name) for name in self._code) if self._folder else ()
        return all(os.path.isfile(path) for path in paths)

    @contextmanager
    def without(self, names: Collection[str]) -> Iterator[None]:
        """Each is put back where it lay, since a script finds its files by its own path. Raises RunError or OSError."""
        with ExitStack() as stack:
            for name in names:
                stack.enter_context(self._undone(name))
            yield

    @contextmanager
    def _undone(self, name: str) -> Iterator[None]:
        assert self._folder
        path, spare = os.path.join(self._folder.copy, name), self._code.get(name) or self._steering.get(name)
        if not Path(os.path.realpath(os.path.dirname(path))).is_relative_to(self._folder.copy):
            raise RunError(f'cannot run "{os.path.basename(path)}": its folder was replaced by a link')
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if left := os.path.lexists(path) and _new_place(self._folder):
            os.rename(path, left)
        try:
            if spare:
                shutil.copy2(spare, path, follow_symlinks=False)
            yield
        finally:
            # Other checks see the folder as the agent left it.
            remove_tree(path)
            if left:
                os.rename(left, path)


def _new_place(folder: Folder) -> str:
    return os.path.join(tempfile.mkdtemp(dir=os.path.dirname(folder.copy)), "file")


def _spare_of(name: str, folder: Folder) -> str:
    return shutil.copy2(os.path.join(folder.copy, name), _new_place(folder), follow_symlinks=False)


def _is_same(path: str, spare: str) -> bool:
    if os.path.islink(path) or os.path.islink(spare):
        return os.path.islink(path) and os.path.islink(spare) and os.readlink(path) == os.readlink(spare)
    is_file = os.path.isfile(path) and os.stat(path).st_mode == os.stat(spare).st_mode
    return is_file and filecmp.cmp(path, spare, shallow=False)
