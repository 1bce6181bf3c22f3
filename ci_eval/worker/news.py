"""What only a worker can know, and ci-eval must: the variables that were set in it, and the code that it has loaded."""

from __future__ import annotations

import os
import sys
from functools import partial
from itertools import takewhile
from operator import is_not

from ci_eval.worker.copies.holders import namespace_of
from ci_eval.worker.own_code import is_installed, is_own
from ci_eval.worker.serialise import to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ci_eval.worker.pipes import Pipes


class News:
    """It is made before the agent is imported."""

    def __init__(self, pipes: Pipes) -> None:
        # As the system has them, since decoding them all would take longer than the rest of a quick turn.
        self._environment = vars(os.environ)["_data"]
        self._pipes, self._variables, self._modules = pipes, dict(self._environment), 0
        self._last_library = next(reversed(sys.modules.values()))
        self._code: set[str] = set()

    def tell(self) -> None:
        """Before each answer, which may hold a secret that a hook has just put in the environment."""
        variables = dict(self._environment)
        changed = {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items() - self._variables.items()}
        news, self._variables = {"variables": changed, "code": self._new_code()}, variables
        if any(news.values()):
            self._pipes.answer("news", to_json(news))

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
