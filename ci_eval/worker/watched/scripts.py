"""A tool's file that a child runs as a script. Python runs it without `exec`, so we run it instead."""

from __future__ import annotations

import os
import sys
from typing import Any

from ci_eval.worker.watched.placing import placer


def follow() -> None:
    """As Python starts."""
    if sys.argv and placer.has_tools(os.path.abspath(sys.argv[0])):
        vars(_run)["__cantrace__"] = True  # Otherwise no probe would be called.
        sys.addaudithook(_run)


def _run(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "cpython.run_file":
        scope = vars(sys.modules["__main__"])
        scope.update(__file__=arguments[0], __cached__=None)
        with open(arguments[0], "rb") as file:
            code = compile(file.read(), os.path.abspath(arguments[0]), "exec", dont_inherit=True)
        exec(code, scope)
        sys.exit()
