"""Showing a Report on GitHub. Nothing that goes wrong here changes a verdict."""

import click

from ci_eval.github import workflow
from ci_eval.github.context import Context
from ci_eval.model.report import Report, with_error
from ci_eval.report import markdown
from ci_eval.report.escaping import code

# In bytes, which is under GitHub's limit however that is counted.
_COMMENT_BYTES = 64_000


def publish(report: Report, context: Context, key: str, *, comment: bool = True, artifact: str | None = None) -> None:
    links = ["ci-eval"] + ([f"commit {code(context.head_sha[:7])}"] if context.head_sha else [])
    if context.run_url:
        links.append(f"[workflow run]({context.run_url})")
        if artifact:
            links.append(f"[full HTML report]({context.run_url}#artifacts) in the artifact {code(artifact)}")
    footer = f"<sub>{' · '.join(links)}</sub>"

    # One byte too many, and the runner drops the whole summary.
    room = workflow.SUMMARY_BYTES - workflow.size_of("GITHUB_STEP_SUMMARY") - 1000
    workflow.append("GITHUB_STEP_SUMMARY", "\n" + markdown.render(report, limit=room, footer=footer))
    workflow.set_outputs(passed=str(report.passed).lower())
    if context.event_name != "workflow_run":
        workflow.annotate(report)
    if comment:
        _comment(markdown.render(report, limit=_COMMENT_BYTES, footer=footer), context, key)


def with_conclusion(report: Report, context: Context) -> Report:
    """A job that died uploaded nothing, so the reports of a failed run can all be green."""
    run = context.event.workflow_run
    if report.passed and run and run.conclusion not in ("", "success"):
        return with_error(
            report, f"The reports that were uploaded passed, but the workflow run ended with: {run.conclusion}."
        )
    return report


def _comment(body: str, context: Context, key: str) -> None:
    if not context.pull and not context.event.workflow_run:
        click.echo("No comment was posted: this is not a run for a pull request.")
        return
    if not context.token or not context.repository:
        workflow.say("warning", "No comment was posted. Set GITHUB_TOKEN to ${{ github.token }} in the step's env.")
        return
    from ci_eval.github import comment
    from ci_eval.github.client import Refused

    try:
        comment.post(context, key, body)
        click.echo("The pull request's comment is up to date.")
    except comment.NotPosted as reason:
        click.echo(f"No comment was posted: {reason}.")
    except Refused as error:
        if context.pull and context.pull.locked:
            remedy = "The conversation is locked: unlock it."
        elif error.lacks_permission and context.is_fork:
            remedy = "A fork's token is read-only, even with `pull-requests: write`. Post from a workflow_run workflow."
        elif error.lacks_permission:
            remedy = "Give the job `permissions: pull-requests: write`."
        else:
            remedy = "Run the job again later."
        workflow.say("warning", f"No comment was posted ({error}). {remedy} The job summary has the report.")
