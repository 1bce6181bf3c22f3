"""What only a worker can know, and ci-eval must: the variables that were set in it, and the code that it has loaded."""

from __future__ import annotations

import os
import sys

from ci_eval.worker.copies.holders import namespaces
from ci_eval.worker.own_code import is_installed, is_own
from ci_eval.worker.serialise import to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ci_eval.worker.pipes import Pipes


class News:
    def __init__(self, pipes: Pipes) -> None:
        self._pipes, self._variables, self._modules = pipes, dict(os.environ), 0
        self._code: set[str] = set()

    def tell(self) -> None:
        """Before each answer, which may hold a secret that a hook has just put in the environment."""
        variables = dict(os.environ)
        news = {"variables": dict(variables.items() - self._variables.items()), "code": self._new_code()}
        self._variables = variables
        if any(news.values()):
            self._pipes.answer("news", to_json(news))

    def _new_code(self) -> list[str]:
        """The user's own files, and the folders in which libraries are installed."""
        if self._modules == len(sys.modules):
            return []
        self._modules = len(sys.modules)
        files = (namespace["__file__"] for namespace in namespaces().values())
        found = {file for file in files if is_own(file)}
        found.update(entry for entry in sys.path if isinstance(entry, str) and is_installed(entry))
        new, self._code = found - self._code, found | self._code
        return sorted(map(os.path.abspath, filter(os.path.isabs, new)))
