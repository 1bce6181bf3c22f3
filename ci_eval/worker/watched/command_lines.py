"""Whether a command may start a Python that we cannot watch. It is a guess from words, so it only ever adds doubt."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

_PYTHON = re.compile(r"(?i)(python|pypy)[\d.]*[tw]?|py|\$\{?\w*py\w*\}?")
_SHELL = re.compile(r"(?i)(ba|da|z|k|a)?sh|cmd|pwsh|powershell")
_NO_PYTHON = re.compile(r"echo|printf|printenv|cat|ls|cd|pwd|true|test|grep|rg|sed|git|curl|node|export|set|unset")
_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)
_NEW_PATH = re.compile(r"(\$env:)?PYTHONPATH=(?!.*[$%]\{?(env:)?PYTHONPATH)")
_CLEARED_PATH = re.compile(r"\b(unset|env)( \S+)*? (-u|--unset=)?PYTHONPATH( |$)|\benv (-|-i|--ignore-environment) ")


def may_hide_calls(command: Any, *, is_shell_line: bool) -> bool:
    parts = command if isinstance(command, (list, tuple)) else [command]
    words = [os.fsdecode(part) for part in parts if isinstance(part, (str, bytes, os.PathLike))]
    commands = [words]
    # On Windows, one string is a whole command line even without a shell.
    is_line = is_shell_line or (os.name == "nt" and isinstance(command, str))
    if is_line or (_may_be_python(words) and any(_SHELL.fullmatch(_name(word)) for word in words)):
        line = re.sub("[\"']", "", " ".join(words).replace("\\\n", " "))
        commands = [piece.split() for piece in re.split(r"[;&|()`\n]", line)]
    suspects = list(filter(_may_be_python, commands))
    return bool(suspects) and (any(map(_loses_path, commands)) or any(map(_ignores_path, suspects)))


def _name(word: str) -> str:
    return os.path.basename(word).removesuffix(".exe")


def _may_be_python(words: list[str]) -> bool:
    """A program of any other name, such as `pytest` or `./run`, may be one."""
    names = (_name(word) for word in words if not (_ASSIGNMENT.fullmatch(word) or word.startswith("-")))
    program = next((name for name in names if name != "env" and not _SHELL.fullmatch(name)), None)
    return program is not None and not _NO_PYTHON.fullmatch(program)


def _loses_path(words: list[str]) -> bool:
    return any(map(_NEW_PATH.match, words)) or bool(_CLEARED_PATH.search(" ".join(words)))


def _ignores_path(words: list[str]) -> bool:
    starts = (n for n, word in enumerate(words, 1) if word == sys.executable or _PYTHON.fullmatch(_name(word)))
    return any(re.search("[IES]", _own_flags(words[start:])) for start in starts)


def _own_flags(arguments: list[str]) -> str:
    """Python's own end at its script, `-c` or `-m`."""
    flags, rest = "", iter(arguments)
    for word in rest:
        if word.startswith("--"):
            continue
        if not (found := re.match(r"-([^cmWX]*)(.?)(.*)", word)):
            break
        flags += found[1]
        if found[2] in ("c", "m"):
            break
        if found[2] and not found[3]:
            next(rest, None)
    return flags
