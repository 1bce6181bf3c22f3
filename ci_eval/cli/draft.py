"""ci-eval draft"""

import os
import sys
from pathlib import Path
from typing import Any

import click

from ci_eval import limits, manifest
from ci_eval.cli.common import FILE, concurrency, max_calls, max_cost, say
from ci_eval.cli.progress import Progress
from ci_eval.drafting import inputs, printing
from ci_eval.drafting.calls import lookups_in
from ci_eval.drafting.cases import draft, fault_in
from ci_eval.errors import RunError
from ci_eval.manifest.suite import Case
from ci_eval.model.record import TrialRecord
from ci_eval.model.results import CaseResult
from ci_eval.run.runner import Sources, run
from ci_eval.run.selection import select
from ci_eval.run.settings import Settings
from ci_eval.store.masked_reports import redact
from ci_eval.system import files, signals
from ci_eval.text.wording import clip, count


@click.command("draft", short_help="Play inputs, and print cases for them.")
@click.argument("file", type=FILE)
@click.argument("path", type=FILE, required=False, metavar="[MANIFEST]")
@click.option("--repeat", type=click.IntRange(2, limits.REPEAT), default=4, metavar="N", help="Trials of each input.")
@concurrency
@max_calls
@max_cost
def command(file: str, path: str | None, **flags: Any) -> None:
    """Play each input of FILE four times, and print cases with the checks that held every time.

    FILE has an input on each line, or is a dataset with an `input` column. MANIFEST needs only a target, and is
    evals.yaml by default. No file is written, but the agent's tools really run.

    Exits 2 if the run was stopped, or if no input could be played.

    \b
    Example:
      ci-eval draft inputs.txt >> evals.yaml
    """
    found, *others = manifest.find([path] if path else [])
    if others:
        raise RunError("There are several manifests. Name the one whose target is to play.")
    suite = inputs.suite_for(found, inputs.read(Path(file)))
    layout = _layout(found)
    is_capped = bool(flags["max_calls"] or flags["max_cost"])
    settings, progress = Settings(all_trials=True, case_by_case=is_capped, **flags), Progress()
    say(f"Playing {count(len(suite.cases), 'input')}, {flags['repeat']} times each. The agent's tools really run.")
    signals.interrupt_once()
    try:
        report = redact(run(select([suite], settings), settings, Sources(say=say), progress, signals.ignore))
    finally:
        progress.clear()
    if report.error and not any(case.trials for case in report.cases):
        raise RunError(report.error)
    results = {result.id: result for result in report.cases}
    # A file that this is appended to may not end in a line break.
    click.echo(("\n" if os.fstat(sys.stdout.fileno()).st_size else "") + layout.heading, nl=False)
    lookups = lookups_in(records for records in map(_records, report.cases) if records and not fault_in(records))
    outcomes = []
    for case in suite.cases:
        lines, outcome = _written(case, _records(results.get(case.id)), flags["repeat"], lookups)
        click.echo(layout.placed(lines).encode())
        outcomes.append(outcome)
    say(f"Drafted {outcomes.count('drafted'):,} of {count(len(outcomes), 'case')}. Read each: it may hold a mistake.")
    if report.error or set(outcomes) == {"unplayed"}:
        raise RunError(report.error or "No input could be played.")


def _layout(path: Path) -> printing.Layout:
    if not os.path.samestat(os.fstat(sys.stdout.fileno()), path.stat()):
        return printing.ALONE
    if layout := printing.layout_after(files.read_text(path)):
        return layout
    raise RunError(
        f"Cases cannot be appended to {files.shown(path)}, since it does not end in its list of `cases`. "
        "Move that to the end, or send the draft to another file."
    )


def _records(result: CaseResult | None) -> list[TrialRecord]:
    return [trial.run.load() for trial in result.trials] if result else []


def _written(case: Case, records: list[TrialRecord], repeat: int, lookups: set[str]) -> tuple[list[str], str]:
    """Its lines, and what became of it."""
    if fault := fault_in(records) or (len(records) < repeat and f"Only {len(records)} of {repeat} trials were played."):
        say(f"{case.id} is not drafted. {clip(fault)}")
        return printing.left_out(case, f"Not drafted. {fault}"), "unplayed"
    found = draft(records, lookups)
    return printing.drafted(case, found, records[0].reply), "drafted" if found.checks else "empty"
