"""Imports that lead into a world's `files`, as after `pip install -e`, go to the trial's copy instead.

This file is also the `sitecustomize` of each Python that a trial starts, so it needs nothing of ci-eval's.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STANDARD = os.path.realpath(os.path.dirname(os.__file__)) + os.sep


class CopyFirst:
    """A finder, since an editable install may be a finder too, and not an entry of `sys.path`."""

    def __init__(self, site: str) -> None:
        with open(os.path.join(site, "folders"), "rb") as file:
            self.source, self.copy = os.fsdecode(file.read()).split("\0")
        self._moved: dict[str, str] = {}

    def moved(self, path: str) -> str:
        if not (isinstance(path, str) and os.path.isabs(path)):
            return path
        if path not in self._moved:
            real = os.path.realpath(path) + os.sep
            rest = real[len(self.source) : -1]
            # An environment inside the folder holds libraries, and may not have been copied.
            is_library = "site-packages" in rest or real.startswith((_STANDARD, os.path.dirname(self.copy) + os.sep))
            self._moved[path] = self.copy + rest if real.startswith(self.source + os.sep) and not is_library else path
        return self._moved[path]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        moved = None if path is None else [self.moved(entry) for entry in path]
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            places = [self.moved(entry) for entry in sys.path] if finder is PathFinder and path is None else moved
            spec = finder.find_spec(name, places, target) if hasattr(finder, "find_spec") else None
            if spec:
                return self._in_copy(spec)
        return None

    def _in_copy(self, spec: Any) -> Any:
        if not spec.has_location or self.moved(spec.origin) == spec.origin:
            return spec
        if not os.path.isfile(self.moved(spec.origin)):
            raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
        return spec_from_file_location(spec.name, self.moved(spec.origin))


def _customize() -> None:
    site = os.path.dirname(__file__)
    finder = CopyFirst(site)
    # pytest has a finder of its own, which goes by `sys.path`.
    sys.path[:] = [finder.moved(entry) for entry in sys.path if entry != site]
    sys.meta_path.insert(0, finder)
    # This file stands in front of any that the environment has.
    ours = sys.modules.pop("sitecustomize")
    if find_spec("sitecustomize"):
        import_module("sitecustomize")
    sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    _customize()
