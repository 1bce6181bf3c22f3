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
_OUTWARD_FILES = r"(^|/)\.git/(modules/.+/)?((logs/)?refs/remotes|remotes|branches|worktrees|FETCH_HEAD)$"
_PACKED_REFERENCES = r"(^|/)\.git/(modules/.+/)?packed-refs$"
# The rest of a repository belongs to its main checkout.
_SHARED_FILES = r"(?s)(objects|refs|hooks|info|lfs|logs/refs)(/.*)?|logs|config|packed-refs|shallow"
_SETTINGS = r"(^|/)\.git/(modules/.+/)?config(\.worktree)?$"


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
    return bool(re.search(_OUTWARD_FILES, path))


def filter_for(path: str) -> Callable[[bytes], bytes] | None:
    """What takes the remotes out of this file, if it can hold any."""
    if re.search(_PACKED_REFERENCES, path):
        return lambda packed: re.sub(rb"(?m)^\w+ refs/remotes/.*\n(\^.*\n)?", b"", packed)
    return without_remotes if re.search(_SETTINGS, path) else None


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
            key, _, value = (part.strip().lower() for part in setting.partition(b"="))
            # A worktree may belong to a bare repository.
            is_outward = key in _OUTWARD_KEYS or (key, value) == (b"bare", b"true")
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
    for key, start in ("branches", "refs/heads/"), ("tags", "refs/tags/"), ("notes", "refs/notes/"):
        state[key] = {name.removeprefix(start): commit for name, commit in commits.items() if name.startswith(start)}
    has_stash = "refs/stash" in commits
    state["stash"] = _ask(repository, "rev-list", "--walk-reflogs", "refs/stash", "--").split() if has_stash else []
    return state | _index_of(repository) | {"config": _settings_of(repository)}


def _ask(repository: str, *arguments: str) -> str:
    return legible(_git(repository, "--git-dir=.", "-c", "core.fsmonitor=", *arguments) or "")


def _index_of(repository: str) -> dict[str, dict[str, str]]:
    """How it differs from HEAD. Its bytes would not do, since `git status` rewrites them."""
    tree = re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)\0", _ask(repository, "ls-tree", "-rz", "--full-tree", "HEAD"))
    index = re.findall(r"(\S) (\d+) (\w+) \d\t([^\0]*)\0", _ask(repository, "ls-files", "-svz"))
    committed, staged = ({name: f"{mode} {blob}" for *_, mode, blob, name in rows} for rows in (tree, index))
    names = sorted(name for name in committed | staged if committed.get(name) != staged.get(name))
    hidden = {
        name: "skip-worktree" if flag in "Ss" else "assume-unchanged" for flag, *_, name in index if flag in "hSs"
    }
    return {"staged": {name: staged.get(name, "removed") for name in names}, "flags": hidden}


def _settings_of(repository: str) -> dict[str, str]:
    settings: dict[str, list[str]] = {}
    for file in "config", "config.worktree":
        if os.path.isfile(os.path.join(repository, file)):
            for setting in _ask(repository, "config", "--file", file, "--list", "-z").split("\0")[:-1]:
                key, _, value = setting.partition("\n")
                settings.setdefault(key, []).append(value)
    # These come and go with their branch.
    return {key: "\n".join(values) for key, values in settings.items() if not re.fullmatch(r"branch\..+\.merge", key)}


def folders_behind(pointer: str) -> list[str]:
    """For the .git file of a worktree or a submodule: its own folder, and then any that it shares with others."""
    with suppress(OSError, ValueError):
        line = os.fsdecode(Path(pointer).read_bytes()).strip()
        own = Path(pointer).parent / line.removeprefix("gitdir: ")
        if line.startswith("gitdir: ") and (own / "HEAD").is_file():
            if not (own / "commondir").is_file():
                return [os.path.realpath(own)]
            # Two tables of references cannot be put into one folder.
            if not (own / "reftable").exists():
                shared = own / os.fsdecode((own / "commondir").read_bytes()).strip()
                return [os.path.realpath(own), os.path.realpath(shared)]
    return []


def is_taken(name: str, *, is_shared: bool) -> bool:
    """Whether a repository that is made from those folders has this path of one."""
    return bool(re.fullmatch(_SHARED_FILES, name)) if is_shared else name not in ("commondir", "gitdir", "locked")


def _digest_of_references(repository: Path) -> str:
    digest = blake2b(digest_size=16)
    for pattern in "HEAD", "packed-refs", "refs/**/*", "reftable/*":
        for file in sorted(filter(Path.is_file, repository.glob(pattern))):
            digest.update(b"%a %a" % (file.relative_to(repository).as_posix(), file.read_bytes()))
    return digest.hexdigest()


def legible(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")
