"""A pull request gate for AI agents."""

# Workers import this file in the user's interpreter, which may be Python 3.9 and lack our dependencies.
from __future__ import annotations

from ci_eval.worker.recorder import record_tool_call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ci_eval.api import Result, aevaluate, evaluate

__version__ = "0.3.0"
__all__ = ["Result", "aevaluate", "evaluate", "record_tool_call"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'ci_eval' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("ci_eval.api"), name)
