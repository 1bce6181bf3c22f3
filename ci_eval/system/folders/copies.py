"""One trial's copy of a folder, and its part of the state."""

import os
from collections.abc import Callable
from typing import Any

from ci_eval import limits
from ci_eval.system.folders import git
from ci_eval.system.folders.contents import as_text, bytes_with, summary_of
from ci_eval.system.folders.source import Source
from ci_eval.system.folders.walking import Entry, Ignored, Unusable, walk
from ci_eval.system.scratch import ScratchFolder, remove_tree
from ci_eval.worker.copies import redirect_imports

# Not even a digest, from which a short secret could be guessed.
_IGNORED, _EDITED = "<ignored by git>", "<ignored by git, and edited>"
# A setting of git's may hold a key too.
_KEPT = "<as at the start>"


class Copy:
    """In a large folder, a file stands as its summary unless it has changed, or `is_read` says that checks read it."""

    def __init__(self, source: Source, is_read: Callable[[str], bool]) -> None:
        self._source, self._is_read = source, is_read
        self._ignored = Ignored(source.outside_rules, source.known)
        # At the first reading: each file's summary, the ignored folders, the caches, and where each text is.
        self._start: dict[str, str] = {}
        self._ignored_folders: set[str] = set()
        self._caches: set[str] = set()
        self._originals: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        self._settings: dict[str, dict[str, str]] = {}
        self.holds_all_text = True
        self._scratch = ScratchFolder()
        self.path = os.path.join(self._scratch.path, "files")
        try:
            source.copy_to(self.path)
            redirect_imports(source.root, self.path)
        except BaseException:
            self.remove()
            raise

    def remove(self) -> None:
        self._scratch.remove()

    def read(self, *, is_between_turns: bool = False) -> dict[str, Any]:
        """The first reading is the start. Raises Unusable."""
        try:
            if os.path.islink(self.path):
                raise Unusable("was replaced by a link")
            return self._state(self._entries(is_between_turns))
        except OSError as error:
            raise Unusable(f"cannot be read: {error}") from None

    def _is_skipped(self, entry: Entry) -> bool:
        is_new = git.legible(entry.name) not in (self._ignored_folders if entry.is_folder else self._start)
        return entry.kind == "git" or (entry.kind == "ignored" and self._ignored.is_settled and is_new)

    def _entries(self, is_between_turns: bool) -> dict[str, Entry]:
        entries = {}
        for entry in walk(self.path, self._ignored, self._is_skipped):
            if entry.kind == "cache":
                self._clear_cache(entry, is_between_turns)
            elif entry.kind == "git" or not self._is_skipped(entry):
                entries[git.legible(entry.name)] = entry
        return dict(sorted(entries.items()))

    def _clear_cache(self, cache: Entry, is_between_turns: bool) -> None:
        # Python goes by a file's size and the second of its last edit, so bytecode can be stale unnoticed.
        if cache.found.name == "__pycache__":
            remove_tree(cache.found.path)
        elif not self._ignored.is_settled:
            self._caches.add(cache.name)
        # What the state does not show must not sway a check. Until then, the agent may need it.
        elif cache.name not in self._caches and not is_between_turns:
            remove_tree(cache.found.path)

    def _state(self, entries: dict[str, Entry]) -> dict[str, Any]:
        files = {name: entry for name, entry in entries.items() if not entry.is_folder}
        summaries = {name: summary_of(entry.found) for name, entry in files.items()}
        if is_start := not self._ignored.is_settled:
            self._note_start(entries, summaries)
        state: dict[str, Any] = {"files": {name: self._shown(name, files[name], summaries[name]) for name in files}}
        state["executable"] = {name: True for name, entry in files.items() if _is_executable(entry)}
        repositories = {name: self._repository(e, is_start) for name, e in entries.items() if e.kind == "git"}
        if repositories:
            own = repositories.pop(".git", {})
            inner = {name.removesuffix("/.git"): repository for name, repository in repositories.items()}
            state["git"] = own | ({"inner": inner} if inner else {})
        return state

    def _repository(self, entry: Entry, is_start: bool) -> dict[str, Any]:
        state = git.state_of(entry.found.path) | {key: _files_in(entry, key) for key in ("hooks", "info")}
        if (settings := state.get("config")) is None:
            return state
        start = self._settings.setdefault(entry.name, settings if is_start else {})
        return state | {"config": {key: _KEPT if value == start.get(key) else value for key, value in settings.items()}}

    def _note_start(self, entries: dict[str, Entry], summaries: dict[str, str]) -> None:
        self._ignored.is_settled, self._start = True, summaries
        self._ignored_folders = {name for name, e in entries.items() if e.is_folder and e.kind == "ignored"}
        room, texts = limits.STORED_STATE_BYTES, dict[str, str]()
        for name, summary in summaries.items():
            entry = entries[name]
            text = as_text(bytes_with(summary, entry.found.path)) if entry.kind == "plain" else None
            if text is None:
                continue
            room -= len(text)
            if self._is_read(name):
                self._texts[name] = text
            else:
                self._originals[name] = self._kept(entry, summary, text)
                texts |= {name: text} if room >= 0 else {}
        self.holds_all_text = room >= 0 or not self._originals
        if self.holds_all_text:
            self._texts, self._originals = self._texts | texts, {}

    def _kept(self, entry: Entry, summary: str, text: str) -> str:
        """A file that will still have this text after the agent has edited its own."""
        path = os.path.join(self._source.root, entry.name)
        if bytes_with(summary, path) is None:  # `setup` wrote it.
            with open(path := os.path.join(self._scratch.path, f"text-{len(self._originals)}"), "wb") as file:
                file.write(text.encode())
        return path

    def _shown(self, name: str, entry: Entry, summary: str) -> str:
        is_same = summary == self._start.get(name)
        if entry.kind == "ignored":
            return _IGNORED if is_same else _EDITED
        text = self._texts.get(name) if is_same else as_text(bytes_with(summary, entry.found.path))
        return summary if text is None else text

    def with_text(self, state: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
        """With the text of each file that stands as its summary, and is not the same in the `other` state."""
        files, texts = state["files"], {}
        for name, path in self._originals.items():
            if files.get(name) == self._start[name] != other["files"].get(name):
                text = as_text(bytes_with(files[name], path))
                texts[name] = files[name] if text is None else text
        return state | {"files": files | texts}


def _is_executable(entry: Entry) -> bool:
    return entry.found.is_file(follow_symlinks=False) and bool(entry.found.stat().st_mode & 0o100)


def _files_in(repository: Entry, folder: str) -> dict[str, str]:
    """Without git's samples, and what `git gc` writes."""
    if not os.path.isdir(path := os.path.join(repository.found.path, folder)):
        return {}
    with os.scandir(path) as listing:
        kept = [found for found in listing if not found.name.endswith(".sample") and found.name != "refs"]
    entries = (Entry(git.legible(found.name), "git", False, found) for found in kept)
    return dict(sorted((e.name, summary_of(e.found) + ", executable" * _is_executable(e)) for e in entries))
