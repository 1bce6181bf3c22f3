"""A `command` check's program as it was before the agent ran."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ci_eval.errors import RunError
from ci_eval.system.programs import Program, program_for
from ci_eval.system.scratch import remove_tree

_INTERPRETER = re.compile(r"(python[\d.]*|node|tsx|deno|bun|(ba|da|z)?sh|pwsh|ruby|perl|php)(\.exe)?")


class PinnedProgram:
    def __init__(self, words: list[str], home: Path, environment: Mapping[str, str], copy: str | None) -> None:
        """`home` is the manifest's folder. Raises RunError if there is no such program."""
        self._copy = copy
        program = program_for(words, Path(copy) if copy and Path(copy, words[0]).is_file() else home, environment)
        # Only an interpreter's script is a program. In `test -f a.py`, the file that is meant is the trial's.
        runs_script = _INTERPRETER.fullmatch(os.path.basename(words[0])) and not {"-m", "-c"}.intersection(words)
        self._program = program._replace(folder=home).inside(copy) if runs_script else program.moved_to(copy)
        # For a program in the copy, and the file that it links to: a spare, which lies beside the copy.
        self._spares: dict[str, str] = {}
        for path in {program.arguments[0], os.path.realpath(program.arguments[0])}:
            if copy and Path(path).is_relative_to(copy):
                spare = os.path.join(tempfile.mkdtemp(dir=os.path.dirname(copy)), "original")
                self._spares[path] = shutil.copy(path, spare, follow_symlinks=False)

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
        shutil.copy(spare, path, follow_symlinks=False)
        try:
            yield
        finally:
            # Other checks see the folder as the agent left it.
            remove_tree(path)
            if was_left:
                os.rename(f"{spare}.left", path)
