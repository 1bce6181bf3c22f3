"""Git's rules for ignoring files. They are read here, since they must be kept as they were, and git may be missing."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ci_eval.system.folders import git

_CLASSES = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "upper": "A-Z", "lower": "a-z", "space": r"\s"}
_CLASSES |= {"xdigit": "0-9a-fA-F", "blank": r" \t", "punct": r"!-/:-@\[-`{-~"}
_MEMBER = r"\[:\w+:\]|\\.|[^]\\]"
_PIECE = rf"(?<![^/])\*\*+(?:/|$)|\*|\[[!^]?+\]?+(?:{_MEMBER})*+\]|\\.|."
_ANY_NAME = "no file has this name"


class _Rule(NamedTuple):
    # Of a path from the rule's own folder, or of a name at any depth.
    pattern: re.Pattern[str]
    is_of_name: bool
    ignores: bool
    only_folders: bool
    # To get that path from ours: what to cut off, and what to put in front.
    cut: int
    added: str

    def matches(self, path: str, name: str, is_folder: bool) -> bool:
        subject = name if self.is_of_name else self.added + path[self.cut :]
        return (is_folder or not self.only_folders) and bool(self.pattern.fullmatch(subject))


class Rules(NamedTuple):
    """Those that hold in one folder. The first that matches decides."""

    each: tuple[_Rule, ...] = ()

    def ignore(self, path: str, is_folder: bool) -> bool:
        name = path.rpartition("/")[2]
        return next((rule.ignores for rule in self.each if rule.matches(path, name, is_folder)), False)

    def with_file(self, file: str | Path, cut: int = 0, added: str = "") -> "Rules":
        with suppress(OSError):
            if os.path.isfile(file):
                lines = os.fsdecode(Path(file).read_bytes().removeprefix(b"\xef\xbb\xbf")).split("\n")
                return Rules((*filter(None, (_rule(line, cut, added) for line in reversed(lines))), *self.each))
        return self


def rules_from_outside(root: str) -> Rules:
    """The user's own, and those of the repository that holds this folder."""
    folders = [Path(root), *Path(root).parents]
    if not (top := next((folder for folder in folders if os.path.lexists(folder / ".git")), None)):
        return Rules()
    files = [(file, top) for file in git.exclude_files(top)]
    files += [(folder / ".gitignore", folder) for folder in folders[folders.index(top) : 0 : -1]]
    rules = Rules()
    for file, folder in files:
        rules = rules.with_file(file, added="".join(f"{part}/" for part in Path(root).relative_to(folder).parts))
    # A rule such as `fixtures/**` keeps the whole folder out of git. Obeyed, it would hide every new file.
    return Rules(tuple(rule for rule in rules.each if not rule.matches(_ANY_NAME, _ANY_NAME, False)))


def _rule(line: str, cut: int, added: str) -> _Rule | None:
    line = re.sub(r"(?<!\\) +$", "", line.removesuffix("\r"))
    glob = line.removeprefix("!").removesuffix("/")
    if not glob or line.startswith("#"):
        return None
    try:
        pattern = re.compile("".join(map(_translated, re.findall(_PIECE, glob.removeprefix("/")))), re.DOTALL)
    except (re.error, KeyError):  # Git matches nothing with these.
        return None
    return _Rule(pattern, "/" not in glob, not line.startswith("!"), line.endswith("/"), cut, added)


def _translated(piece: str) -> str:
    if piece.startswith("*"):
        return "[^/]*" if piece == "*" else "(?:.*/)?" if piece.endswith("/") else ".*"
    if piece in ("[", "\\"):
        return "(?!)"
    if piece.startswith("["):
        is_negated = piece[1] in "!^"
        members = re.findall(rf"{_MEMBER}|\]", piece[1 + is_negated : -1])
        inside = (_CLASSES[m[2:-2]] if m.startswith("[:") else m if m == "-" else re.escape(m[-1]) for m in members)
        return f"(?!/)[{'^' * is_negated}{''.join(inside)}]"
    return "[^/]" if piece == "?" else re.escape(piece[-1])
