"""Giving each watched function its probe or its redirect: those there are, and those to come."""

from __future__ import annotations

import gc
import inspect
import os
import sys
import threading
from collections.abc import Collection, Mapping
from importlib.machinery import SourceFileLoader
from types import CodeType, CoroutineType, FunctionType, ModuleType
from typing import Any

from ci_eval.worker.leftovers import stacks
from ci_eval.worker.own_code import is_own
from ci_eval.worker.patching import wrap
from ci_eval.worker.watched import probes
from ci_eval.worker.watched.calls import UNDER_WAY, Receiver, receiver_in
from ci_eval.worker.watched.executing import NO_FILE, change_before_exec
from ci_eval.worker.watched.runs import Function, Names, Tool
from ci_eval.worker.watched.wrappers import functions_behind, other_names


class Placer:
    """Probes stay in place. One that no turn wants switches itself off."""

    def __init__(self) -> None:
        self._names = Names()
        # Those of the user's functions that have no probe.
        self._others: set[str] = set()
        self._tools: dict[Function, Tool] = {}
        self._tool_files: set[str] = set()
        # The tools that a factory has made.
        self._made: set[Tool] = set()
        # The last word of the name of each module in `tools`.
        self.early: set[str] = set()
        self._searched_with: list[Any] | None = None
        self._lock = threading.RLock()
        change_before_exec(self._changed)

    def watch(self, names: Names, tools: Collection[Tool] = (), *, is_in_users_process: bool = False) -> bool:
        """Gives whether it had to search memory, which takes a few hundredths of a second."""
        with self._lock:
            is_new = not names.patterns <= self._names.patterns
            if is_new:
                self._names = Names(self._names.patterns | names.patterns)
            definitions = _definitions() if is_in_users_process else []
            must_search = definitions != self._searched_with or (is_new and any(name in names for name in self._others))
            for tool in tools:
                must_search |= _key(tool.function) not in self._tools and tool not in self._made
                self._note(tool)
            if must_search:
                is_whole = self._search() or not is_in_users_process
                self._searched_with = definitions if is_whole else None
        for probe in list(probes.probes.values()):
            if not probe and any(name in names for name in probes.names_of(probe.function)):
                probe.switch(True)
        return must_search

    def redirect(self, tools: Mapping[FunctionType, Tool]) -> frozenset[Tool]:
        with self._lock:
            for function, tool in tools.items():
                self._note(tool)
                function.__code__ = _redirected(function.__code__, tool)
            self._search()  # A file may have been imported under two names.
            return frozenset(tools.values())

    def _is_watched(self, code: CodeType) -> bool:
        """`tools` may name a library's function."""
        return is_own(code.co_filename) or code.co_filename in self._tool_files

    def _note(self, tool: Tool) -> None:
        if tool.variable is None:
            self._tools[_key(tool.function)] = tool
            # A copy that `exec` makes from the file's text has no file.
            self._tools[tool.function._replace(file=NO_FILE)] = tool
            self._tool_files.add(tool.function.file)
        else:
            if not self._made:
                wrap(SourceFileLoader, "exec_module", self._run_module)
            self._made.add(tool)

    def has_tools(self, file: str) -> bool:
        return self._is_early(file) or any(function.file == os.path.basename(file) for function in self._tools)

    def _is_early(self, file: str) -> bool:
        is_unknown = probes.at_import.is_under_way or bool(probes.in_child)
        return is_unknown and not self.early.isdisjoint(file.removesuffix(".py").split(os.sep))

    def _changed(self, code: CodeType) -> CodeType:
        return self._with_probes(code, is_early=self._is_early(code.co_filename)) if self._is_watched(code) else code

    def _run_module(self, run: Any, loader: Any, module: ModuleType) -> None:
        run(loader, module)
        self._redirect_made(module)

    def _redirect_made(self, module: ModuleType) -> None:
        """Each import makes them anew."""
        for tool in list(self._made):
            for function in functions_behind(vars(module).get(tool.variable or "")):
                if _key(Function.of(function.__code__)) == _key(tool.function):
                    function.__code__ = _redirected(function.__code__, tool)

    def _search(self) -> bool:
        """Gives False if code that is already running, and so cannot be changed, may yet define such a function."""
        gc.unfreeze()  # Frozen objects are not listed.
        self._others = set()
        running = [frame.f_code for frame in stacks.of_work(threading.main_thread())]
        changed: dict[int, tuple[CodeType, CodeType]] = {}
        objects = gc.get_objects()
        probes.other_names.update(other_names(objects))
        for found in objects:
            if type(found) is CoroutineType:
                running.append(found.cr_code)
            elif type(found) is ModuleType:
                self._redirect_made(found)
            elif type(found) is FunctionType and found.__doc__ is not UNDER_WAY:
                code = found.__code__
                if id(code) not in changed:
                    changed[id(code)] = code, self._with_probes(code) if self._is_watched(code) else code
                if (new := changed[id(code)][1]) is not code:
                    found.__code__ = new
        return all(self._inside(code) is code for code in running if is_own(code.co_filename))

    def _with_probes(self, code: CodeType, *, is_early: bool = False) -> CodeType:
        if receiver := receiver_in(code):
            receiver.code = self._inside(receiver.code)
            receiver.tool = self._tools.get(_key(receiver.tool.function), receiver.tool)
            return code
        code = self._inside(code, is_early=is_early)
        if not code.co_flags & inspect.CO_OPTIMIZED:  # A module, or the body of a class.
            return code
        function = Function.of(code)
        if tool := self._tools.get(_key(function)):
            return _redirected(code, tool)
        if not is_own(code.co_filename):
            return code
        names = probes.names_of(function)
        if any(name in self._names for name in names) and not is_early:
            return probes.attach(code)
        self._others.update(names)
        if is_early and code.co_name.isidentifier():
            # A child may go on to serve turns, and learns only at a call whether the function is a tool.
            return _redirected(code, Tool(function, names)) if probes.in_child else probes.attach(code)
        if probes.at_import.is_under_way and function.name in probes.at_import.faked:
            return probes.attach(code)
        return code

    def _inside(self, code: CodeType, *, is_early: bool = False) -> CodeType:
        """The code of a nested function or a method is one of the constants."""
        inner = tuple(
            self._with_probes(each, is_early=is_early) if isinstance(each, CodeType) else each
            for each in code.co_consts
        )
        return code if all(new is old for new, old in zip(inner, code.co_consts)) else code.replace(co_consts=inner)


def _key(function: Function) -> Function:
    """The same in a world's copy of its file."""
    return function._replace(file=os.path.basename(function.file))


def _redirected(code: CodeType, tool: Tool) -> CodeType:
    from ci_eval.worker.watched.redirects import redirected

    if receiver := receiver_in(code):
        if receiver.tool == tool:
            return code
        code = receiver.code
    probes.retire(tool.function)
    return redirected(code, Receiver(tool, code))


def _definitions() -> list[Any]:
    """This changes when pytest or a notebook, which go round the usual loader, may have defined more."""
    in_main = list(vars(sys.modules["__main__"]).values())
    return [len(sys.modules), *(id(value) for value in in_main if callable(value))]


placer = Placer()
