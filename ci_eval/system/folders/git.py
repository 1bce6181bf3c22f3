"""A folder's git repository: what it tracks, where its branches stand, and a copy that leads nowhere else."""

import os
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

from ci_eval.worker.copies import GIT_VARIABLES

# Each can name another repository, or hold the key to one.
_OUTWARD_SECTIONS = b"remote", b"svn-remote", b"submodule", b"url", b"lfs", b"http", b"include", b"includeif"
_OUTWARD_KEYS = b"worktree", b"remote", b"pushremote"
# Remotes in git's older forms, what was fetched from any, and the way to the user's other checkouts.
_OUTWARD_FILES = re.compile(r"(^|/)\.git/(modules/.+/)?((logs/)?refs/remotes|remotes|branches|worktrees|FETCH_HEAD)$")
_PACKED_REFERENCES = re.compile(r"(^|/)\.git/(modules/.+/)?packed-refs$")
_SETTINGS = re.compile(r"(^|/)\.git/(modules/.+/)?config(\.worktree)?$")


def _git(folder: str | Path, *arguments: str) -> str | None:
    """None if it fails, or there is no git."""
    # A hook of git's that runs ci-eval has variables that name its own repository.
    variables = {name: value for name, value in os.environ.items() if name not in GIT_VARIABLES}
    command = ["git", "--no-optional-locks", *arguments]
    with suppress(OSError, subprocess.SubprocessError):
        options: Any = {"capture_output": True, "stdin": subprocess.DEVNULL, "start_new_session": True}
        return os.fsdecode(subprocess.run(command, cwd=folder, env=variables, timeout=60, check=True, **options).stdout)
    return None


def tracked_in(folder: str) -> list[str]:
    return (_git(folder, "ls-files", "-z") or "").split("\0")[:-1]


def exclude_files(top: Path) -> list[Path]:
    """The weaker first."""
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git/ignore")
    users = (_git(top, "config", "--path", "core.excludesFile") or "").strip() or usual
    return [top / users, top / (_git(top, "rev-parse", "--git-path", "info/exclude") or ".git/info/exclude").strip()]


def leads_outward(path: str) -> bool:
    return bool(_OUTWARD_FILES.search(path))


def filter_for(path: str) -> Callable[[bytes], bytes] | None:
    """What takes the remotes out of this file, if it can hold any."""
    if _PACKED_REFERENCES.search(path):
        return lambda packed: re.sub(rb"(?m)^\w+ refs/remotes/.*\n(\^.*\n)?", b"", packed)
    return without_remotes if _SETTINGS.search(path) else None


def refresh_index(top: str) -> None:
    """It holds each file's inode, so in a copy every file would count as edited."""
    quiet = "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}"
    _git(top, "--git-dir=.git", "--work-tree=.", *quiet, "update-index", "-q", "--unmerged", "--refresh")


def without_remotes(settings: bytes) -> bytes:
    kept, section = [], b""
    # A line that ends with a backslash goes on.
    for line in re.findall(rb"(?:[^\n]*\\\r?\n)*[^\n]*\n?", settings.removeprefix(b"\xef\xbb\xbf")):
        header = re.match(rb'\s*\[\s*([\w-]+)(?:"(?:\\.|[^"\\])*"|[^]"])*\]', line)
        section, setting = (header[1].lower(), line[header.end() :]) if header else (section, line)
        if section not in _OUTWARD_SECTIONS:
            is_outward = setting.partition(b"=")[0].strip().lower() in _OUTWARD_KEYS
            kept.append(line.removesuffix(setting) + b"\n" if is_outward else line)
    return b"".join(kept)


def state_of(repository: str) -> dict[str, Any]:
    """`repository` is the .git folder."""
    # Asking for the type makes git look for the object, and fail if that is gone.
    listed = _git(repository, "--git-dir=.", "for-each-ref", "--format=%(refname) %(objectname) %(objecttype)")
    if listed is None:
        return {"unreadable": _digest_of_references(Path(repository))}
    commits = dict(line.split(" ")[:2] for line in legible(listed).split("\n") if line)
    branch = _git(repository, "--git-dir=.", "symbolic-ref", "--quiet", "HEAD")
    head = branch or _git(repository, "--git-dir=.", "rev-parse", "--verify", "HEAD^{commit}") or ""
    state: dict[str, Any] = {"HEAD": legible(head).strip().removeprefix("refs/heads/")}
    for key, start in ("branches", "refs/heads/"), ("tags", "refs/tags/"):
        state[key] = {name.removeprefix(start): commit for name, commit in commits.items() if name.startswith(start)}
    return state


def _digest_of_references(repository: Path) -> str:
    digest = blake2b(digest_size=16)
    for pattern in "HEAD", "packed-refs", "refs/**/*", "reftable/*":
        for file in sorted(filter(Path.is_file, repository.glob(pattern))):
            digest.update(b"%a %a" % (file.relative_to(repository).as_posix(), file.read_bytes()))
    return digest.hexdigest()


def legible(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")
