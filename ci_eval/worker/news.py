"""What only a worker can know, and ci-eval must: the variables that were set in it, and the code that it has loaded."""

from __future__ import annotations

import os
import sys
from functools import partial
from itertools import takewhile
from operator import is_not

from ci_eval.worker.copies.holders import namespace_of
from ci_eval.worker.own_code import is_installed, is_own
from ci_eval.worker.patching import wrap
from ci_eval.worker.serialise import to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ci_eval.worker.pipes import Pipes


class News:
    """It is made before the agent is imported."""

    def __init__(self, pipes: Pipes) -> None:
        self._pipes, self._modules = pipes, 0
        self._last_library = next(reversed(sys.modules.values()))
        self._code: set[str] = set()
        self._process = os.getpid()
        # Each assignment to `os.environ` calls it.
        wrap(os, "putenv", self._set_variable)

    def answer(self, kind: str, text: str) -> None:
        if code := self._new_code():
            self._pipes.answer("code", to_json(code))
        self._pipes.answer(kind, text)

    def _set_variable(self, putenv: Callable[..., None], name: str | bytes, value: str | bytes) -> None:
        """It is told at once, since it may be a secret that the agent prints before it hangs or dies."""
        putenv(name, value)
        # A forked child has no pipe, and another thread may have held its lock at the fork.
        if os.getpid() == self._process:
            self._pipes.answer("variables", to_json({os.fsdecode(name): os.fsdecode(value)}))

    def _new_code(self) -> list[str]:
        """The user's own files, and the folders in which libraries are installed."""
        if self._modules == len(sys.modules):
            return []
        self._modules = len(sys.modules)
        # A fork copies each page of memory that it touches, so the libraries from before the agent are left alone.
        modules = list(takewhile(partial(is_not, self._last_library), reversed(sys.modules.values())))
        files = (namespace_of(module).get("__file__") for module in modules)
        found = {file for file in files if isinstance(file, str) and is_own(file)}
        found.update(entry for entry in sys.path if isinstance(entry, str) and is_installed(entry))
        new, self._code = found - self._code, found | self._code
        return sorted(map(os.path.abspath, filter(os.path.isabs, new)))
