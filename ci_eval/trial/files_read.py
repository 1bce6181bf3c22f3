"""Which files of a trial's folder its checks may read in the state, and so must be there as text."""

import re
from collections.abc import Callable

from ci_eval.checks.base import Check
from ci_eval.checks.values import ValueCheck
from ci_eval.checks.world import Changes
from ci_eval.manifest.suite import Case
from ci_eval.syntax.paths import Lookup

_ONE_FILE = re.compile(r"""state\.files\[(['"])([^'"\\*]+)\1\]""")
_NOT_FILES = re.compile(r"state\.(?!files\b)\w[^`|]*")


def files_read_by(case: Case) -> Callable[[str], bool]:
    paths = {path for part in case.parts for path in _paths_of(part)}
    if paths & {"", "files"}:
        return lambda name: True
    # A path may go on into the JSON that a file holds.
    starts = {".".join(words[:end]) for words in (path.split(".") for path in paths) for end in range(len(words) + 1)}
    return lambda name: f"files.{name}" in starts


def _paths_of(check: Check) -> list[str]:
    """From the top of the state. An empty one is all of it."""
    if isinstance(check, Changes):
        return list(check.value)
    if isinstance(check, ValueCheck) and check.of and check.of.first == "state":
        return _looked_up(check.of)
    return [""] if check.kind == "python" else []


def _looked_up(lookup: Lookup) -> list[str]:
    if not lookup.query:
        return [".".join(lookup.keys[1:])]
    text = lookup.text.removeprefix("$.")
    if one := _ONE_FILE.fullmatch(text):
        return [f"files.{one[2]}"]
    return [] if _NOT_FILES.fullmatch(text) else [""]
