"""The files that an agent may be made of, where git does not track them, and whether they have changed since a run."""

import os
import re
import stat
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ci_eval.system import files, revision, scratch

# From a file's path to what shows a change to it.
Marks = dict[str, str]

_MOST_FILES, _LARGEST_READ, _LARGEST_SEARCHED = 5000, 256 * 1024, 2**24
# An edit to one of these is never taken for the agent's own output.
_CODE = (
    ".py .js .mjs .cjs .jsx .ts .mts .cts .tsx .go .rs .rb .php .java .kt .cs .swift .c .cpp .h .sh .ps1 .lua .ex "
    ".yaml .yml .toml .ini .cfg .j2 .jinja .jinja2 .tmpl .hbs .prompt .prompty .baml"
)
# These may be either.
_TEXT = ".txt", ".json", ".md"
# Text whose name or folder says that the model is told it.
_PROMPT = r"(?i)(?<![a-z])((prompts?|instructions?|skills?|policy|rules)(?![a-z])(?!.*log).*|agents|claude)\.(txt|md)$"
# A new one of these is taken for the output of another run.
_OUTPUTS = "", ".out", ".html", ".xml"
_NEVER = ".log", ".journal", ".tmp", ".pyc", ".swp", ".DS_Store", "~"
# The terminal's report ends with its headline.
_HEADLINE = rb"(?m)^((Passed|Failed|Incomplete|Interrupted): [\d,]+ [^\n]*case[^\n]*|Not evaluated|Interrupted)\r?\n\Z"
_NOT_SOURCES = {".git", ".hg", "node_modules", "__pycache__"}
_SIGNS_OF_NO_SOURCE = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}
# An agent that was killed may have written after the run's last sign of life.
_UNSEEN_SECONDS = 2

_loaded: set[str] = set()
_unmarked: list[str] = []


class Ending(NamedTuple):
    """What is known of how a run ended."""

    last_seen: float
    was_killed: bool
    # Files that it is known to have written.
    written: Collection[str]


def marks(folders: Iterable[Path], apart: Collection[Path]) -> Marks:
    """Of the files in the repository, or outside one in the working directory, and in `folders`."""
    here, root, untracked = Path.cwd(), revision.repository_root(), revision.untracked()
    tops = [top for top in map(Path.resolve, folders) if untracked is None or not (root and top.is_relative_to(root))]
    tops += [root or here] if untracked is None else [*tracked_data(), *untracked]
    left_out = {str(path.resolve()) for path in apart}
    found = (path for path in islice(_walk(tops), _MOST_FILES) if path not in left_out)
    return {_name_of(path): _mark(path) for path in found}


def tracked_data() -> list[Path]:
    """Committed databases and logs that have been written to. They count as untracked files do."""
    return list(filter(_is_data, revision.uncommitted()))


def _is_data(path: Path) -> bool:
    if path.suffix in (*_OUTPUTS, *_TEXT) or _is_code(path):
        return False
    with suppress(OSError), path.open("rb") as file:
        return path.suffix == ".log" or file.read(13) == b"SQLite format"
    return False


def _name_of(path: str) -> str:
    """A journal cannot hold a name that is not UTF-8."""
    return os.fsencode(files.shown(Path(path))).decode(errors="backslashreplace")


def _walk(tops: list[Path]) -> Iterator[str]:
    """The nearest first."""
    queue, seen = deque((str(top), top.is_dir()) for top in tops), set[str]()
    while queue and len(seen) < 4 * _MOST_FILES:
        path, is_folder = queue.popleft()
        if path in seen or path.endswith(_NEVER) or os.path.basename(path) in _NOT_SOURCES:
            continue
        seen.add(path)
        if not is_folder:
            yield path
            continue
        with suppress(OSError), os.scandir(path) as listing:
            inside = {entry.name: entry for entry in islice(listing, _MOST_FILES)}
            if _SIGNS_OF_NO_SOURCE.isdisjoint(inside):
                queue += ((inside[name].path, inside[name].is_dir()) for name in sorted(inside))


def _mark(path: str) -> str:
    """It is empty for a file that says nothing of the agent."""
    with suppress(OSError):
        found = os.stat(path)
        if not stat.S_ISREG(found.st_mode) or not found.st_size:
            return ""
        with open(path, "rb") as file:
            data = file.read(_LARGEST_READ if found.st_size <= _LARGEST_READ else 100)
            file.seek(max(found.st_size - 1000, 0))
            ending = file.read(1000)
        if (data.startswith(b'{"version":') and b'"passed":' in data[:30]) or re.search(_HEADLINE, ending):
            return ""  # A run's report, or what it printed.
        if found.st_size > _LARGEST_READ:
            return f"{found.st_size} {found.st_mtime_ns}"
        return blake2b(data, digest_size=10).hexdigest()
    return ""


def differing(before: Marks, now: Marks, apart: Collection[Path] = ()) -> list[str]:
    left_out = {files.shown(path.resolve()) for path in apart}
    now = {name: _mark(name) for name in before.keys() - now.keys() - left_out} | now
    return [name for name, mark in sorted(now.items()) if mark != before.get(name, "")]


def edited(before: Marks, now: Marks, outputs: Collection[Path], ending: Ending) -> list[str]:
    """An agent may write logs and data as it works, and that is no change to it."""
    return [name for name in differing(before, now, outputs) if _is_edit(name, before, ending)]


def _is_code(path: Path) -> bool:
    return path.suffix in _CODE.split() or path.name.startswith(".env") or os.access(path, os.X_OK)


def _is_edit(name: str, before: Marks, ending: Ending) -> bool:
    path = Path(name)
    is_code = _is_code(path)
    if name in before and (is_code or re.search(_PROMPT, name)):
        return True
    if name in ending.written:
        return False
    try:
        found = path.stat()
    except OSError:
        return path.suffix in _TEXT
    unseen = _UNSEEN_SECONDS if ending.was_killed and not is_code and path.suffix not in _TEXT else 0
    is_later = max(found.st_mtime, found.st_ctime) > ending.last_seen + unseen
    return is_later and (is_code or name in before or path.suffix not in _OUTPUTS)


def note_loaded(paths: Iterable[str]) -> None:
    """Code that the agent has loaded, wherever it lies, and the folders of its libraries."""
    for path in paths:
        if path not in _loaded and not scratch.holds(path):
            _loaded.add(path)
            _unmarked.append(path)


def newly_loaded(started: float) -> Marks:
    """Without what the agent has written itself since the run `started`."""
    found = {}
    while _unmarked:
        with suppress(OSError):
            if os.path.isdir(path := _unmarked.pop()) or os.path.getmtime(path) < started:
                found[_name_of(path)] = _mark_of_code(path)
    return found


def edited_since_loaded(loaded: Marks) -> list[str]:
    found = []
    for name, mark in sorted(loaded.items()):
        # What has gone may have been temporary, or another machine's.
        with suppress(OSError):
            found += [name] if _mark_of_code(name) != mark else []
    return found


def _mark_of_code(path: str) -> str:
    if not os.path.isdir(path):
        return blake2b(Path(path).read_bytes(), digest_size=10).hexdigest()
    releases = sorted(name for name in os.listdir(path) if name.endswith(".dist-info"))
    return blake2b(ascii(releases).encode(), digest_size=10).hexdigest()


def texts(untracked: Iterable[str]) -> Iterator[bytes]:
    """Of these files and those that git tracks, where they may be code or settings."""
    from ci_eval.system.folders import git

    root = revision.repository_root()
    for path in [*map(Path, untracked), *([root / name for name in git.tracked_in(str(root))] if root else [])]:
        with suppress(OSError):
            if path.is_file() and (_is_code(path) or path.suffix == ".json") and _mark(str(path)):
                with path.open("rb") as file:
                    yield file.read(_LARGEST_SEARCHED)
