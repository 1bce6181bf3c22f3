"""ci-eval init"""

import json
import os
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import click

from ci_eval.errors import RunError
from ci_eval.system import files, revision

_STARTER = Path(__file__).with_name("starter")
_PLACEHOLDER = "OWNER/ci-eval@main"


@click.command("init", short_help="Write a starter manifest, agent and workflow.")
def command() -> None:
    """Write evals.yaml, a small agent and a GitHub workflow. No file is overwritten.

    \b
    Example:
      ci-eval init && ci-eval check
    """
    workflow = Path(_git("rev-parse", "--show-cdup")) / ".github/workflows/evals.yml"
    manifest, action = Path("evals.yaml"), _action()
    wanted = {manifest: _starter("evals.yaml"), workflow: _workflow(action)}
    if not manifest.exists():
        wanted[Path("starter_agent.py")] = _starter("starter_agent.py")
    written = [path for path, text in wanted.items() if _create(path, text)]

    steps = ["Run `ci-eval check`. It needs no key."] if manifest in written else ["Run `ci-eval check`."]
    if manifest in written:
        steps.append("Point `target` in evals.yaml at your own agent. Its tools will really run, so use fakes.")
    if workflow in written and action == _PLACEHOLDER:
        steps.append(f"In {files.shown(workflow)}, replace OWNER with the account that hosts ci-eval.")
    steps.append("Commit, push and open a pull request.")
    click.echo("\nNext:\n" + "\n".join(f"  {number}. {step}" for number, step in enumerate(steps, 1)))


def _starter(name: str) -> str:
    return (_STARTER / name).read_text(encoding="utf-8")


def _workflow(action: str) -> str:
    branch = _git("symbolic-ref", "--short", "refs/remotes/origin/HEAD").partition("/")[2]
    usual = _git("branch", "--list", "--format=%(refname:short)", "main", "master").split()
    branch = branch or next(iter(usual), None) or _git("branch", "--show-current") or "main"
    text = _starter("workflow.yml").replace("[main]", f"[{json.dumps(branch)}]").replace(_PLACEHOLDER, action)
    if folder := _git("rev-parse", "--show-prefix").rstrip("/"):
        return text.replace("args:", f"working-directory: {json.dumps(folder)}\n          args:")
    return text


def _action() -> str:
    """The repository and commit that this copy was installed from, if that was on GitHub."""
    with suppress(metadata.PackageNotFoundError, ValueError, KeyError):
        origin = json.loads(metadata.distribution("ci-eval").read_text("direct_url.json") or "")
        if match := re.search(r"github\.com[/:]([\w.-]+/[\w.-]+?)(\.git)?$", origin["url"]):
            return f"{match[1]}@{origin['vcs_info']['commit_id']}"
    return _PLACEHOLDER


def _git(*arguments: str) -> str:
    return revision.run_git("-c", "core.quotePath=false", *arguments).strip()


def _create(path: Path, text: str) -> bool:
    if os.path.lexists(path):
        click.echo(f"Kept    {files.shown(path)} (it exists)")
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise RunError(f"{files.shown(path)}: cannot be written: {error.strerror}") from None
    click.echo(f"Wrote   {files.shown(path)}")
    return True
