"""ci-eval action: what both Actions run. It finds the baseline, checks, and publishes."""

import json
import os
import re
from pathlib import Path

import click

from ci_eval.cli import check
from ci_eval.cli.checking import Checking, Request
from ci_eval.cli.publish import merged
from ci_eval.engine.baseline import Baseline
from ci_eval.engine.settings import Settings
from ci_eval.errors import CannotGate
from ci_eval.github import baseline as artifacts
from ci_eval.github import workflow
from ci_eval.github.context import Context, default_key, slug
from ci_eval.github.publish import publish
from ci_eval.model.results import Report, unevaluated
from ci_eval.report import digest
from ci_eval.system.platform import split_command

_INPUTS = "path", "args", "working-directory", "github-token", "comment", "key", "baseline", "reports", "matrix"
_LACKS_KEY = re.compile(r"is not set|api.?key|credential|authenticat|unauthori[sz]ed|HTTP 40[13]|_(KEY|TOKEN)\b", re.I)


def _take_inputs() -> dict[str, str]:
    """Out of the environment, so that the agent does not inherit them."""
    inputs = {}
    for name in _INPUTS:
        spellings = {f"INPUT_{name.upper()}", f"INPUT_{name.upper().replace('-', '_')}"}
        inputs[name] = max(os.environ.pop(spelling, "").strip() for spelling in spellings)
    return inputs


@click.command("action", hidden=True)
@click.option("--into", type=click.Path(path_type=Path), help="The folder for reports. By default, RUNNER_TEMP.")
def command(into: Path | None) -> None:
    inputs = _take_inputs()
    context = Context(inputs["github-token"])
    if context.token:
        # So that it is withheld from the agent under any other name too.
        os.environ["GITHUB_TOKEN"] = context.token
    start = Path.cwd()
    problem = None
    try:
        request = _request(inputs)
    except (click.ClickException, ValueError, OSError) as error:
        cause = error.format_message() if isinstance(error, click.ClickException) else error
        request, problem = Request((), Settings()), f"The step's inputs are not valid: {cause}"

    shard = request.settings.shard
    # The jobs of a matrix differ, say in the model, unless they are shards of one run.
    matrix = "" if shard else " ".join(map(str, (json.loads(inputs["matrix"] or "null") or {}).values()))
    key = inputs["key"] or default_key(inputs["working-directory"].strip("."), inputs["path"], matrix)
    comment = inputs["comment"].lower() != "false"
    if inputs["reports"] and not problem:
        return _publish_only(inputs["reports"], context, key, comment)

    artifact = artifacts.artifact_name(slug(key), shard)
    folder = (into or Path(os.environ.get("RUNNER_TEMP") or "ci-eval-report")) / artifact
    request.outputs += [
        ("json", str(start / folder / artifacts.REPORT_NAME)),
        ("html", str(start / folder / "report.html")),
    ]
    (start / folder).mkdir(parents=True, exist_ok=True)
    checking = Checking(request)
    report = unevaluated(problem) if problem else _evaluate(checking, context, slug(key), inputs["baseline"] or "auto")
    report.shard = shard
    code = checking.deliver(report)
    workflow.set_outputs(report=str(folder / artifacts.REPORT_NAME), artifact=artifact, folder=str(folder))
    publish(report, context, f"{key} shard {shard[0]}" if shard else key, comment=comment, artifact=artifact)
    raise SystemExit(code)


def _request(inputs: dict[str, str]) -> Request:
    os.chdir(inputs["working-directory"] or ".")
    if inputs["comment"].lower() not in ("", "true", "false"):
        raise ValueError("comment must be true or false")
    lines = filter(None, map(str.strip, inputs["path"].splitlines()))
    paths = [path for line in lines for path in ([line] if os.path.exists(line) else split_command(line))]
    # Without --help and --list, which would pass the step with nothing checked.
    flags = check.command.make_context("check", [*split_command(inputs["args"]), *paths], help_option_names=[]).params
    if flags["only_list"]:
        raise ValueError("--list checks nothing")
    return check.to_request(flags)


def _evaluate(checking: Checking, context: Context, name: str, choice: str) -> Report:
    request, baseline, notes = checking.request, None, []
    is_chosen = request.baselines or request.replay or request.settings.as_baseline
    if choice not in ("auto", "none"):
        request.baselines += (choice,)
    elif choice == "auto" and not is_chosen and context.is_push_to_default_branch:
        request.settings.as_baseline = True
    elif choice == "auto" and not is_chosen:
        try:
            baseline = Baseline(*artifacts.find(context, name))
        except artifacts.NoBaseline as reason:
            notes.append(str(reason))
    report = checking.evaluate(baseline)
    report.notes += notes
    if context.is_fork and _lacks_key(report):
        report.notes.insert(0, "This pull request was not evaluated: forks get no secrets.")
    return report


def _lacks_key(report: Report) -> bool:
    errors = [trial.run.error or "" for case in report.cases for trial in case.trials]
    return bool(_LACKS_KEY.search(report.error) if report.error else errors and all(map(_LACKS_KEY.search, errors)))


def _publish_only(folder: str, context: Context, key: str, comment: bool) -> None:
    """Publish what other jobs uploaded. They have done the gating."""
    paths = [Path(folder)] if Path(folder).is_file() else sorted(Path(folder).rglob(artifacts.REPORT_NAME))
    try:
        if not paths:
            raise CannotGate(f"No {artifacts.REPORT_NAME} was uploaded, so nothing was checked.")
        report = merged(paths)
    except CannotGate as error:
        publish(unevaluated(str(error)), context, key, comment=comment)
        raise
    publish(report, context, key, comment=comment)
    click.echo(digest.headline(report))
