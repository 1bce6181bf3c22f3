"""Giving a probe to each of the user's functions that has a watched name: those there are, and those to come."""

from __future__ import annotations

import gc
import inspect
import sys
import threading
from importlib.machinery import SourceFileLoader
from types import CodeType, CoroutineType, FunctionType
from typing import Any

from ci_eval.worker.leftovers import stacks
from ci_eval.worker.own_code import is_own
from ci_eval.worker.patching import wrap
from ci_eval.worker.watched import probes
from ci_eval.worker.watched.runs import Names


class Placer:
    """Probes stay in place. One that no turn wants switches itself off."""

    def __init__(self) -> None:
        self._names = Names()
        # Those of the user's functions that have no probe.
        self._others: set[str] = set()
        self._searched_with: list[Any] | None = None
        self._lock = threading.RLock()
        wrap(SourceFileLoader, "get_code", self._load)

    def watch(self, names: Names, *, is_in_users_process: bool = False) -> bool:
        """Gives whether it had to search memory, which takes a few hundredths of a second."""
        with self._lock:
            is_new = not names.patterns <= self._names.patterns
            if is_new:
                self._names = Names(self._names.patterns | names.patterns)
            definitions = _definitions() if is_in_users_process else []
            must_search = definitions != self._searched_with or (is_new and any(name in names for name in self._others))
            if must_search:
                is_whole = self._search() or not is_in_users_process
                self._searched_with = definitions if is_whole else None
        for probe in list(probes.probes.values()):
            if not probe and probe.function.name in names:
                probe.switch(True)
        return must_search

    def _load(self, get_code: Any, loader: Any, name: str) -> Any:
        code = get_code(loader, name)
        return self._with_probes(code) if code and is_own(code.co_filename) else code

    def _search(self) -> bool:
        """Gives False if code that is already running, and so cannot be changed, may yet define such a function."""
        gc.unfreeze()  # Frozen objects are not listed.
        self._others = set()
        running = [frame.f_code for frame in stacks.of_work(threading.main_thread())]
        changed: dict[int, tuple[CodeType, CodeType]] = {}
        for found in gc.get_objects():
            if type(found) is CoroutineType:
                running.append(found.cr_code)
            elif type(found) is FunctionType:
                code = found.__code__
                if id(code) not in changed:
                    changed[id(code)] = code, self._with_probes(code) if is_own(code.co_filename) else code
                if (new := changed[id(code)][1]) is not code:
                    found.__code__ = new
        return all(self._inside(code) is code for code in running if is_own(code.co_filename))

    def _with_probes(self, code: CodeType) -> CodeType:
        code = self._inside(code)
        if not code.co_flags & inspect.CO_OPTIMIZED:  # A module, or the body of a class.
            return code
        if code.co_name in self._names:
            return probes.attach(code)
        self._others.add(code.co_name)
        return code

    def _inside(self, code: CodeType) -> CodeType:
        """The code of a nested function or a method is one of the constants."""
        inner = tuple(self._with_probes(each) if isinstance(each, CodeType) else each for each in code.co_consts)
        return code if all(new is old for new, old in zip(inner, code.co_consts)) else code.replace(co_consts=inner)


def _definitions() -> list[Any]:
    """This changes when pytest or a notebook, which go round the usual loader, may have defined more."""
    in_main = list(vars(sys.modules["__main__"]).values())
    return [len(sys.modules), *(id(value) for value in in_main if callable(value))]


placer = Placer()
