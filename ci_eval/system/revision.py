"""Which version of the user's code is being run."""

import functools
import os
import re
import subprocess
from collections.abc import Collection
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from ci_eval.system import files


class Revision(NamedTuple):
    commit: str | None = None
    # A digest of the tracked files that differ from the commit, if any do.
    edits: str | None = None


def repository_root() -> Path | None:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)


def current(outputs: Collection[Path]) -> Revision:
    """`outputs` are the files that this run writes, which may be tracked."""
    root = repository_root()
    commit = _git("rev-parse", "--verify", "--quiet", "HEAD").strip() if root else ""
    if not root or not commit:
        return Revision(os.environ.get("GITHUB_SHA") or os.environ.get("CI_COMMIT_SHA") or None)
    written = {path.resolve() for path in outputs}
    edited = [name for name in _edited_in(root) if (root / name).resolve() not in written]
    digest = blake2b(digest_size=10)
    for name in edited:
        digest.update(os.fsencode(name))
        if (root / name).is_dir():  # a submodule
            digest.update(os.fsencode(_git("-C", str(root), "diff", "HEAD", "--submodule=diff", "--", name)))
        with suppress(OSError):  # It was deleted.
            digest.update((root / name).read_bytes())
    return Revision(commit, digest.hexdigest() if edited else None)


def uncommitted() -> list[Path]:
    """The tracked files that differ from the commit."""
    root = repository_root()
    return [root / name for name in _edited_in(root)] if root else []


def _edited_in(root: Path) -> list[str]:
    return _git("-C", str(root), "diff", "HEAD", "--name-only", "--no-renames", "-z").split("\0")[:-1]


def untracked() -> list[Path] | None:
    """Files and whole folders, those that are ignored too. None if there is no commit to go by."""
    root = repository_root()
    if not root or not _git("rev-parse", "--verify", "--quiet", "HEAD"):
        return None
    return [
        root / name
        for name in run_git("-C", str(root), "ls-files", "--others", "--directory", "-z").split("\0")
        if name
    ]


def lines_with(text: str, *, is_tracked: bool) -> list[tuple[Path, int]]:
    """The file and number of each line that holds it: in the files that git tracks, or in all that it could."""
    root = repository_root() or Path.cwd()
    scope = () if is_tracked else ("--no-index", "--exclude-standard")
    found = run_git("-C", str(root), "grep", *scope, "--no-color", "--no-column", "-IFnoz", "-e", text)
    return [((root / name).resolve(), int(number)) for name, number in re.findall(r"(?m)^([^\0\n]+)\0(\d+)\0", found)]


def sides_of_conflict(path: Path) -> list[str]:
    """A file's common ancestor, our side and theirs, while git has it as unmerged. One that is missing is empty."""
    sides = (run_git("-C", str(path.parent), "cat-file", "blob", f":{stage}:./{path.name}") for stage in (1, 2, 3))
    return [files.as_text(os.fsencode(side), files.shown(path)) for side in sides]


def run_git(*arguments: str) -> str:
    """What it prints. Nothing if there is no git."""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "--no-optional-locks", *arguments]
        return os.fsdecode(subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=30).stdout)
    return ""


# A run asks about its commit for both the report and the journal.
_git = functools.cache(run_git)
