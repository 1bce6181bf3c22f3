"""ci-eval check"""

import re
from pathlib import Path
from typing import Any

import click

from ci_eval import limits
from ci_eval.cli.checking import RENDERERS, Checking, Request
from ci_eval.cli.common import FILE, concurrency, max_calls, max_cost, refuse_nan
from ci_eval.report.escaping import for_log, one_line
from ci_eval.run.settings import Settings
from ci_eval.system import files, platform


def _shard(context: click.Context, option: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= limits.SHARDS:
        raise click.BadParameter(f"expected I/N, such as 2/4, with I from 1 to N and N at most {limits.SHARDS}")
    return int(match[1]), int(match[2])


@click.command("check", short_help="Run the evals. Never posts.")
@click.argument("paths", nargs=-1, type=FILE, metavar="[PATH]...")
@click.option("--filter", "filters", multiple=True, metavar="GLOB", help="Only cases whose id matches.")
@click.option("--tag", "tags", multiple=True, metavar="T", help="Only cases with this tag.")
@click.option("--exclude-tag", "exclude_tags", multiple=True, metavar="T", help="No cases with this tag.")
@click.option("--failed", type=FILE, metavar="REPORT", help="Only cases that blocked or were not reached.")
@click.option("--list", "only_list", is_flag=True, help="Print the selected ids, and run nothing.")
@click.option("--shard", callback=_shard, metavar="I/N", help="Run the Ith of N parts.")
@concurrency
@click.option(
    "--timeout",
    type=click.FloatRange(0, limits.TIMEOUT_SECONDS, min_open=True),
    callback=refuse_nan,
    metavar="S",
    help="Seconds for each turn.",
)
@click.option("--repeat", type=click.IntRange(1, limits.REPEAT), metavar="N", help="Trials of each case.")
@click.option("--all-trials", is_flag=True, help="Do not stop when a verdict is settled.")
@click.option("--strict", is_flag=True, help="Make every soft check a gate.")
@click.option("-v", "--verbose", is_flag=True, help="Show every case, with its reply and calls.")
@click.option("--debug", is_flag=True, help="One trial at a time, with no timeout. The agent gets the terminal.")
@click.option(
    "--baseline", "baselines", multiple=True, type=FILE, metavar="FILE", help="Compare with this JSON report."
)
@click.option("--as-baseline", is_flag=True, help="Record pass rates, for a later --baseline.")
@click.option("--record", is_flag=True, help="Write the model's answers to the manifest's reuse.file.")
@click.option("--fresh", is_flag=True, help="Reuse none of the model's stored answers.")
@click.option(
    "--blame",
    is_flag=True,
    help="After a red verdict, play the broken cases again to find the edit that broke them. At most 60 trials.",
)
@max_calls
@max_cost
@click.option("--resume", is_flag=True, help="Play only the trials that the last run of this command did not finish.")
@click.option("--replay", type=FILE, metavar="FILE", help="Grade this report's runs again, without the agent.")
@click.option("--json", type=FILE, metavar="FILE", help="Write the JSON report. For each of these, - is stdout.")
@click.option("--junit", type=FILE, metavar="FILE", help="Write JUnit XML.")
@click.option("--markdown", type=FILE, metavar="FILE", help="Write Markdown.")
@click.option("--html", type=FILE, metavar="FILE", help="Write a page that works offline.")
def command(**flags: Any) -> None:
    """Call the agent and check what it says and does. Nothing is posted, but the agent's tools really run.

    PATH is a manifest, or a folder with evals.yaml or *.evals.yaml. The default is evals.yaml, else evals/.

    Exits 0 if no gate failed, 1 if one did, and 2 if nothing could be checked.

    \b
    Examples:
      ci-eval check --filter 'refund*' -v
      ci-eval check --as-baseline --json base.json
      ci-eval check --baseline base.json --html report.html
    """
    request = to_request(flags)
    if flags["only_list"]:
        click.echo(for_log("\n".join(one_line(each.id) for each in request.selection().mine)))
        return
    if request.settings.resume and not request.json_file:
        raise click.UsageError("--resume needs the --json FILE of the run that it goes on with.")
    checking = Checking(request)
    raise SystemExit(checking.deliver(checking.evaluate())[1])


def to_request(flags: dict[str, Any]) -> Request:
    outputs = [(renderer, flags[renderer]) for renderer in RENDERERS if flags[renderer] is not None]
    inputs = {
        Path(path).resolve() for path in (*flags["paths"], *flags["baselines"], flags["replay"], "evals.yaml") if path
    }
    written = [path if path == "-" else Path(path).resolve() for _, path in outputs]
    # The JSON report may replace the one that --failed has read, so that each run narrows the last.
    if flags["failed"] and Path(flags["failed"]).resolve() != Path(flags["json"] or "").resolve():
        inputs.add(Path(flags["failed"]).resolve())
    if len(set(written)) < len(written):
        raise click.UsageError("Two reports would be written to the same place.")
    if inputs.intersection(written):
        raise click.UsageError("A report would overwrite a file that this run reads. Give it another name.")
    if any(isinstance(path, Path) and files.holds_answers(path) for path in written):
        raise click.UsageError("A report would overwrite the model's recorded answers. Give it another name.")
    if flags["replay"] and (flags["as_baseline"] or flags["record"]):
        raise click.UsageError("A replay is never a baseline or a recording, since the agent is not run.")
    if flags["debug"] and (platform.WINDOWS or "-" in written):
        raise click.UsageError("--debug is not available on Windows, or while a report goes to stdout.")
    settings = Settings(**{name: flags[name] for name in Settings.__struct_fields__ if name in flags})
    return Request(
        flags["paths"], settings, flags["baselines"], flags["replay"], outputs, flags["verbose"], flags["failed"]
    )
