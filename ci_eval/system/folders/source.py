"""The folder that a manifest names, and copying it."""

import functools
import os
import re
import stat
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from ci_eval.system import files
from ci_eval.system.folders import git
from ci_eval.system.folders.ignoring import Rules, rules_from_outside
from ci_eval.system.folders.walking import Entry, Ignored, Unusable, pieces_of, walk
from ci_eval.text.wording import count

_MOST_NAMED = 3
# What a copy leaves out, since it leads back to the user's own files: a noun, and what follows it.
_LINK = "link", " to outside it"
_POINTER = ".git file", " whose repository cannot be copied"
_ENVIRONMENT = "virtual environment", ""
# A coding agent's skills, instructions and settings. They are what is tested, so an edit must meet the baseline.
_OF_THE_AGENT = re.compile(r"(^|/)(\.(agents|claude|codex|gemini|opencode)/|(AGENTS|CLAUDE|GEMINI|SKILL)\.md$)")


class Source:
    def __init__(self, root: str) -> None:
        self.root, self.outside_rules = root, rules_from_outside(root)
        # Whether git ignores each file. It ignores none that it tracks.
        self.known = dict.fromkeys(git.tracked_in(root), False)
        self._folders: list[str] = []
        self._modes: dict[str, int] = {}
        # Where each file or folder is read from, if not from under the root.
        self._origins: dict[str, str] = {}
        self._links: dict[str, str] = {}
        self._left_out: dict[tuple[str, str], list[str]] = {}
        shared = set()
        for entry in walk(root, Ignored(self.outside_rules, self.known), _is_environment):
            self._add(entry)
            if entry.kind == "plain" and not _OF_THE_AGENT.search(entry.name):
                shared.add(entry.name)
            elif entry.kind == "ignored" and not entry.is_folder:
                self.known[entry.name] = True
        self.digest = self._digest(shared)

    def _add(self, entry: Entry) -> None:
        name, found = entry.name, entry.found
        if _is_environment(entry):
            self._leave_out(_ENVIRONMENT, name)
        elif found.name == ".git" and not entry.is_folder:
            self._add_repository(entry)
        elif found.is_symlink():
            if Path(target := os.path.realpath(found.path)).is_relative_to(self.root):
                self._links[name] = os.path.relpath(target, os.path.dirname(found.path))
            else:
                self._leave_out(_LINK, name)
        elif entry.is_folder:
            self._folders += [] if entry.kind == "cache" else [name]
        elif found.is_file():
            self._modes[name] = stat.S_IMODE(found.stat().st_mode) & 0o777 | 0o600

    def _add_repository(self, pointer: Entry) -> None:
        """A worktree or a submodule gets a whole repository of its own, which leads nowhere else."""
        if not (folders := git.folders_behind(pointer.found.path)):
            self._leave_out(_POINTER, pointer.name)
            return
        self._folders.append(pointer.name)
        for place, folder in enumerate(folders):

            def skips(entry: Entry, is_shared: bool = bool(place)) -> bool:
                is_outward = entry.found.is_symlink() or git.leads_outward(f".git/{entry.name}")
                return is_outward or not git.is_taken(entry.name, is_shared=is_shared)

            for entry in walk(folder, Ignored(Rules(), {}), skips, "git"):
                name = f"{pointer.name}/{entry.name}"
                if not skips(entry) and name not in self._origins:
                    self._origins[name] = entry.found.path
                    self._add(entry._replace(name=name))

    def _origin(self, name: str) -> str:
        return self._origins.get(name) or f"{self.root}/{name}"

    def _leave_out(self, kind: tuple[str, str], name: str) -> None:
        self._left_out.setdefault(kind, []).append(git.legible(name))

    def _digest(self, shared: set[str]) -> str:
        """Of what two checkouts of one commit have in common."""
        digest = blake2b(
            repr(sorted(link for link in self._links.items() if link[0] in shared)).encode(), digest_size=10
        )
        for name in sorted(shared.intersection(self._modes)):
            digest.update(b"%a %d " % (name, os.path.getsize(path := os.path.join(self.root, name))))
            for piece in pieces_of(path):
                digest.update(piece)
        return digest.hexdigest()

    @property
    def notes(self) -> list[str]:
        """What a report says of it."""
        notes = []
        for (noun, rest), names in sorted(self._left_out.items()):
            more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
            what = f"The copy of {files.shown(Path(self.root))} leaves out {count(len(names), noun)}{rest}"
            notes.append(f"{what}: {', '.join(sorted(names)[:_MOST_NAMED])}{more}.")
        return notes

    def copy_to(self, folder: str) -> None:
        os.mkdir(folder)
        for name in self._folders:
            os.mkdir(f"{folder}/{name}")
        for name, mode in self._modes.items():
            pieces, filtered = pieces_of(self._origin(name)), git.filter_for(name)
            with open(f"{folder}/{name}", "xb", opener=functools.partial(os.open, mode=mode)) as file:
                file.writelines([filtered(b"".join(pieces))] if filtered else pieces)
        for name, target in self._links.items():
            os.symlink(target, f"{folder}/{name}")
        # `make` goes by these. A folder's is set only now, since filling it changes its time.
        for name in *self._modes, *self._folders:
            with suppress(FileNotFoundError):
                status = os.stat(self._origin(name))
                os.utime(f"{folder}/{name}", ns=(status.st_atime_ns, status.st_mtime_ns))
        for name in self._modes:
            if f"/{name}".endswith("/.git/index"):
                git.refresh_index(f"{folder}/{name}".removesuffix("/.git/index"))


def _is_environment(entry: Entry) -> bool:
    """Its scripts hold its own path, so in a copy they would install into the original."""
    return entry.is_folder and os.path.isfile(f"{entry.found.path}/pyvenv.cfg")


def source_at(path: Path) -> Source:
    try:
        return _source_at(os.path.realpath(path))
    except OSError as error:
        raise Unusable(f"{files.shown(Path(error.filename or path))}: cannot be read: {error.strerror}") from None
    except Unusable as error:
        raise Unusable(f"{files.shown(path)} {error}") from None


# The rows of a dataset often share a folder.
_source_at = functools.cache(Source)
