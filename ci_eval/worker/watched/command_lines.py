"""Whether a command may start a Python that we cannot watch. It is a guess from words, so it only ever adds doubt."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from ci_eval.worker.leftovers.tracking import is_relay

_PYTHON = re.compile(r"(?i)(python|pypy)[\d.]*[tw]?|py|\$\{?\w*py\w*\}?")
_SHELL = re.compile(r"(?i)(ba|da|z|k|a)?sh|cmd|pwsh|powershell")
_NO_PYTHON = re.compile(r"echo|printf|printenv|cat|ls|cd|pwd|true|test|grep|rg|sed|git|curl|node|export|set|unset")
_RUNS_THE_REST = "env", "exec", "source", ".", "nohup"
_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)
_NEW_PATH = re.compile(r"(\$env:)?PYTHONPATH=(?!.*[$%]\{?(env:)?PYTHONPATH)")
_CLEARED_PATH = re.compile(r"\b(unset|env)( \S+)*? (-u|--unset=)?PYTHONPATH( |$)|\benv (-|-i|--ignore-environment) ")
# A comment, a line that only prints, and the PYTHONPATH for when there is none, since ours is there.
_NO_EFFECT = re.compile(
    r"(?m)(^|\s)#.*|^[ \t]*(echo|printf) [^|&;>`(\n]*(>&2)?$"
    r'|-z "?\$\{?PYTHONPATH(:?-)?\}?"? \]\]?[;\s]+then\s+(export )?PYTHONPATH=[^\s;]*'
)
_SCRIPT_BYTES, _DEEPEST = 2**16, 3


def may_hide_calls(command: Any, *, is_shell_line: bool, folder: Any = None) -> bool:
    commands = list(_commands(command, is_shell_line, os.fsdecode(folder or ""), _DEEPEST))
    suspects = list(filter(_may_be_python, commands))
    return bool(suspects) and (any(map(_loses_path, commands)) or any(map(_ignores_path, suspects)))


def _commands(command: Any, is_shell_line: bool, folder: str, depth: int) -> Iterator[list[str]]:
    """The words of each, also in the scripts that it runs."""
    parts = command if isinstance(command, (list, tuple)) else [command]
    words = [os.fsdecode(part) for part in parts if isinstance(part, (str, bytes, os.PathLike))]
    commands = [words]
    # On Windows, one string is a whole command line even without a shell.
    is_line = is_shell_line or (os.name == "nt" and isinstance(command, str))
    if is_line or (_may_be_python(words) and any(_SHELL.fullmatch(_name(word)) for word in words)):
        line = re.sub("[\"']", "", " ".join(words).replace("\\\n", " "))
        commands = [piece.split() for piece in re.split(r"[;&|()`\n]", line)]
    for words in commands:
        yield words
        if depth and (script := _lines_of(os.path.join(folder, _program(words)))):
            yield from _commands(script, True, folder, depth - 1)


def _lines_of(path: str) -> str:
    """All of a shell script. Of any other script, the line that starts its interpreter."""
    if is_relay(path) or not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, errors="replace") as file:
        text = file.read(_SCRIPT_BYTES)
    first = text.partition("\n")[0]
    if first.startswith("#!") and not any(_SHELL.fullmatch(_name(word)) for word in first.split()):
        return first[2:]
    return "" if "\0" in text else _NO_EFFECT.sub("", text)


def _name(word: str) -> str:
    return os.path.basename(word).removesuffix(".exe")


def _program(words: list[str]) -> str:
    plain = (word for word in words if not (_ASSIGNMENT.fullmatch(word) or word.startswith("-")))
    return next((word for word in plain if not (_name(word) in _RUNS_THE_REST or _SHELL.fullmatch(_name(word)))), "")


def _may_be_python(words: list[str]) -> bool:
    """A program of any other name, such as `pytest` or `./run`, may be one."""
    program = _program(words)
    return bool(program) and not _NO_PYTHON.fullmatch(_name(program))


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
