"""Which words of a command name the code that it runs. In `test -f a.py`, the file is only data."""

import os
import re
from typing import NamedTuple


class _Interpreter(NamedTuple):
    name: str
    # Options with which it runs no script: it runs a module or a text, or only inspects the file.
    runs_none: str
    takes_value: str


_INTERPRETERS = (
    _Interpreter(r"(python|pypy)[\d.]*", r"-[a-zA-VYZ]*[cm].*", r"-[a-zA-Z]*[WX]"),
    _Interpreter(r"(ba|da|k|z)?sh", r"-[a-z]*[cns][a-z]*", r"-[a-z]*[oO]"),
    _Interpreter(
        r"node|tsx|ts-node|deno|bun",
        r"-[cep]+|--(check|eval|print|run)(=.*)?",
        r"-r|--(require|import|loader|env-file|config|tsconfig|test-reporter|test-name-pattern)",
    ),
    _Interpreter(r"ruby|perl", r"-[alnpstw\d]*[ceES].*", r"-[Ir]"),
    _Interpreter(r"php", r"-[lr]", r"-[cd]"),
    _Interpreter(r"pwsh", r"(?i)-c(ommand)?", r"(?i)-ExecutionPolicy"),
)
# Each runs the command that follows its own arguments.
_LAUNCHER = r"env|timeout|time|nice|nohup|stdbuf|xvfb-run|uv|poetry|pipenv|pdm|hatch|npx|pnpm|bundle"
_OWN_ARGUMENT = r"(?s)-.*|\w+=.*|[\d.]+[smhd]?|run|exec"
_LAUNCHER_TAKES_VALUE = r"-[uspk]|--(unset|signal|with|python|extra|group|package|project|env-file)"
_TEST_RUNNER = r"py\.?test(-3)?|unittest|nose2|jest|vitest|mocha|ava|bats|rspec|phpunit|prove|--test"
_RUNNER_TAKES_VALUE = r"-[kmpWcostn]|--(cov|ignore|deselect|rootdir|junit-?xml|coverage.*|tb|maxfail)"
_TEST_NAME = r"[^-].*\.(py|[cm]?[jt]sx?|bats|rb|php|t)(::.*)?|\w+(\.\w+)*|[^-].*/\w*"


def places_of_code(words: list[str]) -> list[int]:
    """Those of the programs that are given by a path, of an interpreter's script, and of a test runner's tests."""
    return sorted({*_places_of_programs(words), *(places_of_tests(words) or ())})


def places_of_tests(words: list[str]) -> list[int] | None:
    """Of the files, folders and modules that a test runner is given. None if it is no test runner that we know."""
    start = next((place for place in range(len(words)) if _is_test_runner(place, words)), None)
    if start is None:
        return None
    places = (
        place for place in range(start + 1, len(words)) if not re.fullmatch(_RUNNER_TAKES_VALUE, words[place - 1])
    )
    named = [place for place in places if re.fullmatch(_TEST_NAME, words[place])]
    # With this option, a file that it is given may be the code under test.
    return [place for place in named if "--doctest-modules" not in words or "test" in words[place]]


def _is_test_runner(place: int, words: list[str]) -> bool:
    first = os.path.basename(words[0]).removesuffix(".exe")
    can_run_it = re.fullmatch(_LAUNCHER, first) or re.fullmatch(r"(python|pypy)[\d.]*|node|tsx|yarn|coverage", first)
    name = re.sub(r"^-[a-zA-Z]*?m", "", os.path.basename(words[place]).removesuffix(".exe"))
    return bool((not place or can_run_it) and re.fullmatch(_TEST_RUNNER, name))


def _places_of_programs(words: list[str]) -> list[int]:
    places, place = [], 0
    while place < len(words):
        word = words[place]
        name = os.path.basename(word).removesuffix(".exe")
        if place and re.fullmatch(_OWN_ARGUMENT, word):
            place += 2 if re.fullmatch(_LAUNCHER_TAKES_VALUE, word) else 1
            continue
        # `uv run` takes a script as it takes a program.
        if os.path.dirname(word) or (place and word.endswith(".py")):
            places.append(place)
        if not re.fullmatch(_LAUNCHER, name):
            interpreter = next((known for known in _INTERPRETERS if re.fullmatch(known.name, name)), None)
            return places + (_script_after(place, words, interpreter) if interpreter else [])
        place += 1
    return places


def _script_after(start: int, words: list[str], interpreter: _Interpreter) -> list[int]:
    has_subcommands = os.path.basename(words[start]).startswith(("deno", "bun"))
    for place, word in enumerate(words[start + 1 :], start + 1):
        if re.fullmatch(interpreter.runs_none, word):
            break
        is_value = re.fullmatch(interpreter.takes_value, words[place - 1])
        if not (word.startswith("-") or is_value or (has_subcommands and word in ("run", "test"))):
            return [place]
    return []
