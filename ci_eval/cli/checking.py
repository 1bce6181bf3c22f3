"""A run of `check` from flags to files, as both the command and the Action make it."""

import importlib
import os
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import click
from msgspec.structs import replace

from ci_eval import manifest
from ci_eval.cli.common import say, show
from ci_eval.cli.progress import Progress
from ci_eval.errors import Interrupted, RunError
from ci_eval.manifest.reusing import ReuseKeys
from ci_eval.model.report import Report, unevaluated, with_error
from ci_eval.report import terminal
from ci_eval.report.escaping import for_log
from ci_eval.report.merging import merge
from ci_eval.run import resuming
from ci_eval.run.match import Baseline
from ci_eval.run.runner import Sources, run
from ci_eval.run.selection import Selection, left_by, select
from ci_eval.run.settings import Settings
from ci_eval.store import answer_files, report_files
from ci_eval.store.journal import Journal
from ci_eval.store.masked_reports import redact
from ci_eval.system import files, revision, signals, sources, terminals
from ci_eval.text.wording import listed

# Each flag's module, which has a `render` function. JSON is last, so that it can tell of the others' failure.
RENDERERS = {
    "junit": "report.junit",
    "markdown": "report.markdown",
    "html": "report.html",
    "json": "store.report_files",
}


@dataclass
class Request:
    paths: tuple[str, ...]
    settings: Settings
    baselines: tuple[str, ...] = ()
    replay: str | None = None
    # The renderer and the path of each file to write.
    outputs: list[tuple[str, str]] = field(default_factory=list)
    verbose: bool = False
    failed: str | None = None

    @property
    def files(self) -> list[Path]:
        return [Path(path) for _, path in self.outputs if path != "-"]

    @property
    def json_file(self) -> Path | None:
        paths = (Path(path) for renderer, path in self.outputs if renderer == "json" and path != "-")
        return next((path for path in paths if not files.is_device(path)), None)

    def read_failed(self) -> None:
        if self.failed and self.settings.only is None:
            left = left_by(report_files.read(Path(self.failed)))
            if not left.ids and left.passed is None:
                raise RunError(f"{self.failed}: no case blocked in that run, so --failed selects nothing.")
            self.settings = replace(self.settings, only=left)

    def selection(self, key_variables: manifest.KeyVariables = lambda reuse: ()) -> Selection:
        self.read_failed()
        selection = select(manifest.load(manifest.find(self.paths), key_variables=key_variables), self.settings)
        if self.settings.only and (gone := self.settings.only.ids - {each.id for each in selection.everything}):
            say(f"Not run, since no case has these ids any more: {listed(sorted(gone))}")
        return selection


class Checking:
    def __init__(self, request: Request) -> None:
        self.request = request
        self._interruption: Interrupted | None = None
        self._journal: Journal | None = None
        # The outputs that hold a baseline.
        self._baselines: set[str] = set()
        self._read_answers = cache(partial(answer_files.read, merges=request.settings.record))

    def evaluate(self, baseline: Baseline | None = None) -> Report:
        """Never raises: a run that cannot be made is a report that says why."""
        request, progress = self.request, Progress(is_quiet=self.request.settings.debug)
        try:
            signals.interrupt_once(self._note)
            self._baselines = {
                n for _, n in request.outputs if Path(n).is_file() and report_files.holds_baseline(Path(n))
            }
            # First, since this run may write its own report there.
            request.read_failed()
            self._clear_outputs()
            baseline = baseline or _read_baseline(request.baselines)
            selection = request.selection(partial(self._key_variables, baseline))
            with terminals.lent() if request.settings.debug else nullcontext():
                report = run(selection, request.settings, self._sources(selection, baseline), progress, signals.ignore)
        except RunError as error:
            report = unevaluated(error)
        except Interrupted:
            report = replace(unevaluated("Interrupted before any case had finished."), interrupted=True)
        except MemoryError:
            report = unevaluated(
                "ci-eval ran out of memory. With --json, --resume goes on from the trials that finished."
            )
        except Exception as error:  # Even our own fault must replace a stale green report.
            report = unevaluated(f"ci-eval itself failed, which is a bug: {type(error).__name__}: {error}")
        signals.ignore()
        progress.clear()
        baselines = (word for path in request.baselines for word in ("--baseline", path))
        return replace(
            report,
            shard=request.settings.shard,
            directory=_directory(),
            json_file=files.shown(request.json_file) if request.json_file else None,
            arguments=[*request.paths, *baselines, *(["--strict"] if request.settings.strict else [])],
        )

    def _key_variables(self, baseline: Baseline | None, reuse: ReuseKeys) -> set[str]:
        if self.request.settings.fresh or self.request.replay:
            return set()
        if recording := reuse.file and self._read_answers(reuse.file):
            return recording.key_variables
        trials = (trial for case in (baseline.report.cases if baseline else ()) for trial in case.trials)
        return {name for trial in trials for answer in trial.answers for name in answer.credentials}

    def _clear_outputs(self) -> None:
        """However this run dies, the last one's green reports must not stand for it."""
        for path in self.request.files:
            files.check_writable(path)
        unfinished = unevaluated("The run did not finish. With --json, --resume goes on from the trials that did.")
        for renderer, name in self.request.outputs:
            is_kept = name in self._baselines or self._lists_the_failures(name)
            if name != "-" and Path(name).is_file() and not is_kept:
                _write(renderer, name, unfinished)
        for renderer, name in self.request.outputs:
            if name in self._baselines and not (renderer == "json" and self.request.settings.as_baseline):
                raise RunError(f"{name}: holds a baseline, which only another replaces. Give the report another name.")

    def _lists_the_failures(self, name: str) -> bool:
        """Such a report is red, and a run that gets nowhere must not cost its list."""
        failed = self.request.failed
        return bool(failed and self.request.settings.only and Path(name).resolve() == Path(failed).resolve())

    def _sources(self, selection: Selection, baseline: Baseline | None) -> Sources:
        request, settings = self.request, self.request.settings
        replay = report_files.read(Path(request.replay)) if request.replay else None
        # Asking git takes time, and only a report that is kept has a use for it.
        code = revision.current(request.files) if request.outputs else revision.Revision()
        reads_files = settings.record or not (settings.fresh or replay)
        paths = {suite: suite.answers_file for suite in selection.suites if suite.answers_file and reads_files}
        recordings = {suite: self._read_answers(path) for suite, path in paths.items()}
        written = [*request.files, *(paths.values() if settings.record else ())]
        if path := request.json_file:
            header = resuming.header_of(selection, settings, written, baseline and baseline.report, replay)
            self._journal = (
                resuming.resume(path, header, written, say) if settings.resume else resuming.begin(path, header)
            )
        reports = [*request.files, *map(Path, request.baselines)]
        return Sources(code, baseline, replay, self._journal, say, recordings, reports)

    def _note(self, interruption: Interrupted) -> None:
        self._interruption = interruption

    def deliver(self, report: Report) -> tuple[Report, int]:
        """Write the files and print the report. Gives it as it was shown, and the exit code."""
        report = redact(report)
        outputs = sorted(self.request.outputs, key=lambda output: list(RENDERERS).index(output[0]))
        for renderer, path in outputs:
            try:
                if path in self._baselines and (report.error or not report.as_baseline):
                    say(f"{path} still holds the earlier baseline.")
                elif report.cases or not self._lists_the_failures(path):
                    _write(renderer, path, report)
            except RunError as error:
                report = with_error(report, str(error))
        self._close_journal(report)
        show(terminal.render(report, verbose=self.request.verbose), on_stderr=any(path == "-" for _, path in outputs))
        if self._interruption:
            return report, self._interruption.exit_code
        return report, 2 if report.error else 0 if report.passed else 1

    def _close_journal(self, report: Report) -> None:
        if not (journal := self._journal):
            return
        if journal.holds_work and (report.error or journal.has_unfinished):
            journal.leave(sources.differing(journal.header.files, sources.marks((), ())))
            if journal.is_full:
                say(f"The disk had no room for all of {journal.path.name}, so --resume plays the last trials again.")
        else:
            journal.remove()


def _read_baseline(paths: tuple[str, ...]) -> Baseline | None:
    if not paths:
        return None
    label = ", ".join(paths)
    reports = [report_files.require_baseline(report_files.read(Path(path)), path) for path in paths]
    return Baseline(report_files.require_baseline(merge(reports), label) if reports[1:] else reports[0], label)


def _write(renderer: str, path: str, report: Report) -> None:
    rendered: str | Iterator[bytes] = importlib.import_module(f"ci_eval.{RENDERERS[renderer]}").render(report)
    if path != "-":
        files.write_atomically(Path(path), rendered.encode() if isinstance(rendered, str) else rendered)
    elif not isinstance(rendered, str):
        for line in rendered:
            # Standard output may be a CI log. This spelling is the same JSON.
            click.echo(line.replace(b"##", b"#\\u0023"), nl=False)
    else:
        click.echo(rendered.encode() if renderer == "html" else for_log(rendered).encode(), nl=False)


def _directory() -> str:
    here = Path.cwd()
    root = revision.repository_root() or Path(os.environ.get("GITHUB_WORKSPACE") or here).resolve()
    return here.relative_to(root).as_posix() if here.is_relative_to(root) else "."
