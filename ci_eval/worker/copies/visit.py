"""A worker's stay in one trial's copy: its working directory, its variables and its imports."""

from __future__ import annotations

import importlib
import os
import sys

from ci_eval.worker.copies import site_of, variables_in
from ci_eval.worker.copies.holders import holders_of, namespaces
from ci_eval.worker.copies.imports import CopyFirst
from ci_eval.worker.copies.noting import process_in
from ci_eval.worker.own_code import is_own
from ci_eval.worker.refusal import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Visit(CopyFirst):
    def __init__(self, copy: str, entry_point: str) -> None:
        super().__init__(site_of(copy))
        # The modules that the manifest names. They are never the agent's to replace.
        self._spared = {"ci_eval"}
        self.spare(entry_point)
        # What each file of the copy held when it was imported.
        self._imported: dict[str, bytes | None] = {}
        # From each module that holds code which the agent has since changed, to the module of that code.
        self._stale: dict[str, str] = {}
        old, new = dict(os.environ), variables_in(copy, os.environ)
        self._variables = {name: old.get(name) for name in {*old, *new} if old.get(name) != new.get(name)}
        self._home, self._wrote_no_bytecode = os.getcwd(), sys.dont_write_bytecode
        _set({name: new.get(name) for name in self._variables})
        sys.dont_write_bytecode = True
        sys.meta_path.insert(0, self)

    def enter(self) -> None:
        if os.path.islink(self.copy):
            raise OSError(0, "it was replaced by a link")
        os.chdir(self.copy)

    def end(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        sys.dont_write_bytecode = self._wrote_no_bytecode
        _set(self._variables)
        os.chdir(self._home)

    @property
    def has_spoiled_worker(self) -> bool:
        """Its modules or processes are now this trial's, and the next must not use them."""
        return bool(self._imported or self._stale or process_in(self.copy))

    def spare(self, entry_point: str) -> None:
        words = entry_point.rpartition(":")[0].split(".")
        self._spared.update(".".join(words[: end + 1]) for end in range(len(words)))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = None if name in self._spared else super().find_spec(name, path, target)
        if spec and spec.has_location and os.path.abspath(spec.origin).startswith(self.copy + os.sep):
            self._imported[spec.origin] = _read(spec.origin)
        return spec

    def forget_stale_code(self) -> None:
        """So that a check imports the code as the agent left it."""
        importlib.invalidate_caches()
        modules = {name: names for name, names in namespaces().items() if is_own(names["__file__"])}
        copied = {name for name in modules.keys() - self._spared if self._is_from_folder(modules[name]["__file__"])}
        changed = [name for name in copied if self._has_changed(modules[name]["__file__"])]
        self._stale.update(holders_of(changed, modules))
        for name in copied.intersection(self._stale):
            del sys.modules[name]
            # `from package import module` looks there first.
            modules.get(name.rpartition(".")[0], {}).pop(name.rpartition(".")[2], None)

    def require_fresh(self, check: Any) -> None:
        if changed := self._stale.get(getattr(check, "__module__", "")):
            raise Refused(f"its module imported {changed} before the agent changed that. Import it in the function.")

    def _is_from_folder(self, file: str) -> bool:
        return file in self._imported or self.moved(file) != file

    def _has_changed(self, file: str) -> bool:
        return (self._imported[file] if file in self._imported else _read(file)) != _read(self.moved(file))


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def _set(variables: dict[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
