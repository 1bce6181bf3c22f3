"""Each Python that an agent with `tools` starts runs this first, so that its calls are seen too."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec


def _customize() -> None:
    site = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != site]
    # This file stands in front of any that the environment has.
    ours = sys.modules.pop("sitecustomize")
    if find_spec("sitecustomize"):
        import_module("sitecustomize")
    sys.modules.setdefault("sitecustomize", ours)
    if sys.version_info >= (3, 9):  # noqa: UP036
        start = os.path.join(os.path.dirname(os.path.dirname(site)), "start.py")
        with open(start, "rb") as file:
            exec(compile(file.read(), start, "exec"), {"__name__": "__mp_main__", "__file__": start})
        import_module("ci_eval.worker.watched.children").become_child()
        import_module("ci_eval.worker.watched.scripts").follow()


if __name__ == "sitecustomize":
    _customize()
