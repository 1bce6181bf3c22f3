"""Changing code before it runs. Every loader of modules ends in `exec`, and so does a copy made by hand."""

from __future__ import annotations
import __future__

import builtins
import functools
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from ci_eval.worker.own_code import is_own

NO_FILE = "<string>"


def change_before_exec(change: Callable[[CodeType], CodeType]) -> None:
    original = builtins.exec

    @functools.wraps(original)
    def execute(source: Any, /, globals: Any = None, locals: Any = None, **named: Any) -> None:
        # `exec` takes from its caller the variables that it is not given, and how to read annotations.
        caller = sys._getframe(1)
        if globals is None:
            globals = caller.f_globals
            if locals is None:
                locals = caller.f_locals if isinstance(caller.f_locals, dict) else dict(caller.f_locals)
        flags = caller.f_code.co_flags & __future__.annotations.compiler_flag
        code = source if isinstance(source, CodeType) else compile(source, NO_FILE, "exec", flags, dont_inherit=True)
        # A library writes wrappers that have a tool's name, and runs what a model wrote. Neither is the tool.
        is_librarys = code.co_filename.startswith("<") and not is_own(caller.f_code.co_filename)
        original(code if is_librarys else change(code), globals, locals, **named)

    builtins.exec = execute
