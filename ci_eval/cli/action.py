"""ci-eval action: what both Actions run. It finds the baseline, checks, and publishes."""

import os
from pathlib import Path

import click
from msgspec.structs import replace

from ci_eval.cli import check
from ci_eval.cli.checking import Checking, Request
from ci_eval.cli.publish import merged
from ci_eval.errors import RunError
from ci_eval.github import artifacts, keys, policy, workflow
from ci_eval.github.context import Context
from ci_eval.github.publish import publish, with_conclusion
from ci_eval.model.report import Report, unevaluated
from ci_eval.report import digest
from ci_eval.run.match import Baseline
from ci_eval.run.settings import Settings
from ci_eval.store import report_files
from ci_eval.system import files
from ci_eval.system.platform import split_command

_INPUTS = "path", "args", "working-directory", "github-token", "comment", "key", "baseline", "reports", "matrix", "job"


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
    step = _Step(inputs, context, into or Path(os.environ.get("RUNNER_TEMP") or "ci-eval-report"))
    if inputs["reports"] and not step.problem:
        step.publish_uploads(Path(inputs["reports"]))
    else:
        raise SystemExit(step.check())


class _Step:
    def __init__(self, inputs: dict[str, str], context: Context, into: Path) -> None:
        self.context, self.into, self.start = context, into, Path.cwd()
        self.comment, self.baseline = inputs["comment"].lower() != "false", inputs["baseline"] or "auto"
        self.problem: str | None = None
        self.key_problem: str | None = None
        try:
            self.request = _request(inputs, context)
        except (click.ClickException, ValueError, OSError) as error:
            cause = error.format_message() if isinstance(error, click.ClickException) else error
            self.request, self.problem = Request((), Settings()), f"The step's inputs are not valid: {cause}"
        self.shard = self.request.settings.shard
        self.key = inputs["key"] or self._default_key(inputs)

    def _default_key(self, inputs: dict[str, str]) -> str:
        try:
            caller = keys.caller(self.context, inputs["job"])
        except keys.UnknownCaller as error:
            caller, self.key_problem = "", f"{error}. Set key, or add actions: read to the permissions"
        variant = keys.variant(caller, inputs["matrix"], self.shard)
        return keys.default_key(inputs["working-directory"].strip("."), inputs["path"], variant)

    def check(self) -> int:
        request, settings = self.request, self.request.settings
        if self.baseline not in ("auto", "none"):
            request.baselines += (self.baseline,)
        is_automatic = self.baseline == "auto" and not request.baselines and not request.replay
        records = policy.records(self.context) and (is_automatic or settings.as_baseline)
        is_fresh = settings.fresh or policy.wants_fresh_trials(self.context)
        request.settings = replace(settings, as_baseline=settings.as_baseline or records, fresh=is_fresh)

        artifact = artifacts.name_for(keys.slug(self.key), self.shard, is_baseline=records)
        folder = self._folder(artifact)
        request.outputs += [("json", str(folder / artifacts.REPORT_NAME)), ("html", str(folder / "report.html"))]
        # An earlier job's baseline would be kept, and uploaded as this one's.
        (folder / artifacts.REPORT_NAME).unlink(missing_ok=True)
        checking = Checking(request)
        report = unevaluated(self.problem) if self.problem else self._evaluate(checking, is_automatic)
        report, code = checking.deliver(replace(report, shard=self.shard))
        self._offer(artifact)
        key = f"{self.key} shard {self.shard[0]}" if self.shard else self.key
        publish(report, self.context, key, comment=self.comment, artifact=artifact)
        return code

    def _evaluate(self, checking: Checking, is_automatic: bool) -> Report:
        if not is_automatic:
            lookup = policy.Lookup(None, False, [])
        elif self.key_problem:
            lookup = policy.unreadable(self.key_problem)
        else:
            lookup = policy.look_up(self.context, keys.slug(self.key), self.shard)
        self.request.settings = replace(self.request.settings, baseline_unreadable=lookup.unreadable)
        report = checking.evaluate(Baseline(lookup.found.report, lookup.found.label) if lookup.found else None)
        return policy.reviewed(report, self.context, lookup)

    def publish_uploads(self, folder: Path) -> None:
        """Publish what other jobs uploaded. They have done the gating."""
        paths = artifacts.downloaded(folder)
        try:
            if not paths:
                raise RunError(f"No {artifacts.REPORT_NAME} was uploaded, so nothing was checked.")
            report = merged(paths)
        except RunError as error:
            publish(unevaluated(str(error)), self.context, self.key, comment=self.comment)
            raise
        # Each shard of a later run then downloads one artifact, and not one for every shard.
        if policy.records(self.context) and (artifact := artifacts.joined_name(paths)):
            files.write_atomically(self._folder(artifact) / artifacts.REPORT_NAME, report_files.render(report))
            self._offer(artifact)
        report = with_conclusion(report, self.context)
        publish(report, self.context, self.key, comment=self.comment)
        click.echo(digest.headline(report))

    def _folder(self, artifact: str) -> Path:
        folder = self.start / self.into / artifact
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _offer(self, artifact: str) -> None:
        """For the step that uploads it."""
        folder = self.into / artifact
        workflow.set_outputs(report=str(folder / artifacts.REPORT_NAME), artifact=artifact, folder=str(folder))


def _request(inputs: dict[str, str], context: Context) -> Request:
    os.chdir(inputs["working-directory"] or ".")
    if inputs["comment"].lower() not in ("", "true", "false"):
        raise ValueError("comment must be true or false")
    lines = filter(None, map(str.strip, inputs["path"].splitlines()))
    paths = [path for line in lines for path in ([line] if os.path.exists(line) else split_command(line))]
    # Without --help and --list, which would pass the step with nothing checked.
    flags = check.command.make_context("check", [*split_command(inputs["args"]), *paths], help_option_names=[]).params
    if flags["only_list"]:
        raise ValueError("--list checks nothing")
    if flags["debug"]:
        raise ValueError("--debug needs a terminal, and would let the agent write to the job's log")
    if flags["record"]:
        raise ValueError("--record writes a file for its author to commit, so run it outside the Action")
    if flags["as_baseline"] and policy.is_proposal(context):
        raise ValueError(
            "a pull request cannot be its own baseline. Remove --as-baseline: a push records one by itself"
        )
    return check.to_request(flags)
