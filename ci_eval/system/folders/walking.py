"""Listing a folder within the limits, without its caches, and through no link."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ci_eval import limits
from ci_eval.system import files
from ci_eval.system.folders import git
from ci_eval.system.folders.ignoring import Rules

Kind = Literal["plain", "ignored", "git", "cache"]
_CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"


class Unusable(Exception):
    """It cannot be read, or is past a limit."""


class Entry(NamedTuple):
    # From the root, with slashes.
    name: str
    kind: Kind
    is_folder: bool
    found: "os.DirEntry[str]"


class Ignored:
    """What git ignores in a folder, by the rules that the first walk finds there."""

    def __init__(self, outside: Rules, known: dict[str, bool]) -> None:
        """`known` has the answer for some paths."""
        self._rules, self._outside, self._known = dict[str, Rules](), outside, known
        self.is_settled = False

    def rules_in(self, root: str, folder: str, above: Rules | None) -> Rules:
        rules = self._outside if above is None else above
        if not self.is_settled:
            self._rules[folder] = rules.with_file(os.path.join(root, folder, ".gitignore"), cut=len(folder))
        return self._rules.get(folder, rules)

    def covers(self, name: str, is_folder: bool, rules: Rules | None) -> bool:
        """There are no `rules` inside an ignored folder."""
        if not is_folder and name in self._known:
            return self._known[name]
        return rules is None or rules.ignore(name, is_folder)


def walk(root: str, ignored: Ignored, skips: Callable[[Entry], bool], top: Kind = "plain") -> Iterator[Entry]:
    """A folder comes before what it holds. What `skips` picks is listed, but is neither counted nor entered."""
    waiting: list[tuple[str, Kind, Rules | None]] = [("", top, None)]
    plain = _Allowance(limits.FOLDER_FILES, limits.FOLDER_BYTES, "")
    others = _Allowance(limits.IGNORED_FILES, limits.IGNORED_BYTES, " in .git and in what git ignores")
    while waiting:
        folder, its_kind, above = waiting.pop()
        if folder.count("/") > limits.NESTING:
            raise Unusable(f"has folders more than {limits.NESTING} levels deep")
        rules = ignored.rules_in(root, folder, above) if its_kind == "plain" else None
        with os.scandir(os.path.join(root, folder)) as entries:
            for found in entries:
                name, is_folder = folder + found.name, found.is_dir(follow_symlinks=False)
                kind: Kind = "ignored" if ignored.covers(name, is_folder, rules) else "plain"
                if its_kind == "git" or (is_folder and found.name == ".git"):
                    kind = "git"
                elif is_folder and _is_cache(found):
                    kind = "cache"
                elif not ignored.is_settled and name.endswith(".json") and files.holds_answers(Path(found.path)):
                    # Otherwise each recording would make its own cases edited.
                    kind = "ignored"
                if kind == "git" and git.leads_outward(name):
                    continue
                entry = Entry(name, kind, is_folder, found)
                if kind != "cache" and not skips(entry):
                    (plain if kind == "plain" else others).spend(entry)
                    waiting += [(f"{name}/", kind, rules)] if is_folder else []
                yield entry


def _is_cache(folder: "os.DirEntry[str]") -> bool:
    if folder.name == "__pycache__":
        return True
    tag = f"{folder.path}/CACHEDIR.TAG"
    return os.path.isfile(tag) and next(pieces_of(tag), b"").startswith(_CACHE_SIGNATURE)


class _Allowance:
    def __init__(self, files: int, size: int, where: str) -> None:
        self._files, self._size = files, size
        self._excess = f"holds more than the limit of {files:,} files and {size // limits.MIB:,} MiB{where}"

    def spend(self, entry: Entry) -> None:
        self._files -= 1
        self._size -= 0 if entry.is_folder else entry.found.stat(follow_symlinks=False).st_size
        if self._files < 0 or self._size < 0:
            raise Unusable(self._excess)


def pieces_of(path: str) -> Iterator[bytes]:
    """So that a large file is never in memory whole."""
    with open(path, "rb", buffering=0) as file:
        while piece := file.read(2**16):
            yield piece
