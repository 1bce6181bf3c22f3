"""Telling the user's own code from that of libraries."""

from __future__ import annotations

import os
import sys

_STANDARD = os.path.dirname(os.__file__) + os.sep, "<frozen"
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_claimed: list[str] = []


def claim(entry_point: str) -> None:
    """The agent's package is the user's own, even where it is installed among the libraries."""
    module = sys.modules.get(entry_point.partition(":")[0].partition(".")[0])
    # A namespace package has no file, and is shared with others.
    if path := getattr(module, "__file__", None):
        _claimed.append(path.removesuffix("__init__.py"))


def is_installed(path: str) -> bool:
    return ("site-packages" in path or "dist-packages" in path) and not path.startswith(tuple(_claimed))


def is_own(path: str) -> bool:
    if "site-packages" in path or "dist-packages" in path:
        return not is_installed(path)
    return not path.startswith((*_STANDARD, _OURS))
