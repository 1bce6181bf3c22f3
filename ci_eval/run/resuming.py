"""Opening a run's journal: a new one, or that of the lost run which this one goes on from."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO

from ci_eval.errors import RunError
from ci_eval.manifest.environment import for_agent
from ci_eval.manifest.fingerprints import digest_of
from ci_eval.manifest.suite import Suite
from ci_eval.model.report import Report
from ci_eval.model.results import Trial
from ci_eval.run.selection import Selection, fingerprint
from ci_eval.run.settings import Settings
from ci_eval.store import entries, journal_files
from ci_eval.store.entries import Entry, Header, Learnt, Opened, Pulse
from ci_eval.store.journal import Journal
from ci_eval.store.learnt import require_key_of
from ci_eval.system import files, revision, sources, variables
from ci_eval.system.invocation import places_of_code
from ci_eval.system.programs import SCRIPTS
from ci_eval.text.wording import count, listed
from ci_eval.worker.copies import SEARCH_PATHS

Say = Callable[[str], None]
_NOTES = b'[{"type":"pulse"', b'[{"type":"learnt"'


def header_of(
    selection: Selection, settings: Settings, outputs: Collection[Path], baseline: Report | None, replay: Report | None
) -> Header:
    flags = {"--timeout": settings.timeout, "--strict": settings.strict, "--debug": settings.debug}
    terms: dict[str, object] = flags | {"--replay": _identity(replay)}
    if any(suite.reuse for suite in selection.suites):
        terms |= {"--baseline": _identity(baseline), "--as-baseline": settings.as_baseline, "--fresh": settings.fresh}
    # A manifest is compared by what it says, so that its `concurrency` may change.
    apart = [*outputs, *(Path(suite.file) for suite in selection.suites)]
    code = revision.current([*apart, *sources.tracked_data()])
    terms |= {"the commit": code.commit, "the manifest, its datasets or its variables": fingerprint(selection)}
    terms |= {"tracked files": code.edits}
    selecting = [settings.filters, settings.tags, settings.exclude_tags, settings.shard, settings.only is not None]
    return Header(
        {name: str(value) if value else None for name, value in terms.items()},
        digest_of(selecting) if any(selecting) else "",
        sources.marks([folder for suite in selection.suites for folder in _code_folders(suite)], apart),
        variables.digests(for_agent(os.environ)),
    )


def _code_folders(suite: Suite) -> list[Path]:
    """Also those of the scripts that its target names, and those that an interpreter is told to search."""
    target = suite.target.target
    written = getattr(target, "value", ""), getattr(target, "start", "")
    commands = (words for words in written if isinstance(words, list))
    scripts = [suite.folder / words[place] for words in commands for place in places_of_code(words)]
    # A program that is given by its whole path, such as /usr/bin/python3, belongs to the machine.
    own = (path for path in scripts if path.is_file() and (path.name.endswith(SCRIPTS) or ".." in path.parts))
    searched = (path for name in SEARCH_PATHS for path in suite.variables.get(name, "").split(os.pathsep) if path)
    return [*suite.source_folders, *(path.parent for path in own), *map(Path, searched)]


def _identity(report: Report | None) -> str | None:
    return digest_of([report.commit, report.created, report.seconds]) if report else None


def begin(report: Path, header: Header) -> Journal:
    path, lock = journal_files.claim(report)
    with lock:
        return Journal(path, [(header, None)])


def resume(report: Path, header: Header, outputs: Collection[Path], say: Say) -> Journal:
    """From the latest lost run that was the same as this one."""
    found = [(path, _header_in(path)) for path in journal_files.beside(report)]
    if not found:
        say(f"There is no journal beside {files.shown(report)} to resume from, so every trial is played.")
        return begin(report, header)
    refusals = []
    for path, old in sorted(found, key=lambda pair: not pair[1] or pair[1].selection != header.selection):
        try:
            lock = journal_files.locked(path)
        except OSError as error:
            raise RunError(f"{files.shown(path)}: cannot be opened: {error.strerror}") from None
        if not lock:
            refusals.append(f"the run that has {files.shown(path)} is still going.")
            continue
        with lock:
            if old and not (change := _change(old, header, outputs, lock)):
                return _go_on(report, path, lock, header, say, is_same_run=header.selection in ("", old.selection))
        cause = f"{change} changed since that run" if old else "its first line is damaged, or from another release"
        refusals.append(f"{cause}. To start again, leave out --resume or delete {files.shown(path)}.")
    raise RunError(f"Cannot resume: {refusals[0]}")


def _header_in(path: Path) -> Header | None:
    with files.opened(path) as file:
        line = entries.decode(file.readline())
    return line[0] if line and isinstance(line[0], Header) else None


def _change(old: Header, now: Header, outputs: Collection[Path], journal: IO[bytes]) -> str | None:
    changed = [name for name in now.terms if name in old.terms and old.terms[name] != now.terms[name]]
    # A flag may change what the manifest comes to.
    if flags := [name for name in changed if name.startswith("--")]:
        return listed(flags)
    if changed:
        return changed[0]
    decoded = (entries.decode(line) for line in _lines(journal) if line.startswith(_NOTES))
    notes = [line[0] for line in decoded if line]
    pulses = [Pulse(), *(note for note in notes if isinstance(note, Pulse))]
    loaded = {name: mark for pulse in pulses for name, mark in pulse.loaded.items()}
    if edited := sources.edited(old.files, now.files, outputs, _ending(pulses)) or sources.edited_since_loaded(loaded):
        return listed(edited)
    if read := variables.changed(old.variables, now.variables, sources.texts({*now.files, *loaded})):
        return listed([f"${name}" for name in read])
    for note in notes:
        if isinstance(note, Learnt):
            require_key_of(note)
    return None


def _ending(pulses: list[Pulse]) -> sources.Ending:
    written = {name for pulse in pulses for name in pulse.written or ()}
    return sources.Ending(pulses[-1].time, pulses[-1].written is None, written)


def _go_on(report: Path, path: Path, lost: IO[bytes], header: Header, say: Say, *, is_same_run: bool) -> Journal:
    """A look at some of a lost run's cases takes their trials, and leaves its journal and its worlds alone."""

    def lines() -> Iterator[tuple[Entry, Trial | None]]:
        yield header, None
        damaged = 0
        for line in _lines(lost):
            if not (decoded := entries.decode(line)):
                # A death may have cut the last one.
                damaged += line.endswith(b"\n")
            elif not isinstance(decoded[0], Header if is_same_run else Header | Opened | Pulse):
                yield decoded
        if damaged:
            say(f"{files.shown(path)} has {count(damaged, 'damaged line')}. A trial that one held is played again.")

    if is_same_run:
        return Journal(path, lines())
    own, lock = journal_files.claim(report)
    with lock:
        return Journal(own, lines())


def _lines(journal: IO[bytes]) -> Iterator[bytes]:
    with open(journal.fileno(), "rb", closefd=False) as file:
        file.seek(0)
        yield from file
