"""`--blame` on the skills of the real Claude Code, with a model that does as they say."""

import json
import os
import subprocess

import pytest
from coding_agents.test_recipes import KEY, PROGRAMS, QUIET
from support import model
from support.project import case, manifest

pytestmark = pytest.mark.agents

COMMAND = "claude -p --output-format stream-json --verbose --allowedTools Skill"
NOTES, DEPLOY = (f"repo/.claude/skills/{name}/SKILL.md" for name in ("notes", "deploy"))
FILES = {
    "repo/CLAUDE.md": "Be polite.\n",
    DEPLOY: "---\nname: deploy\ndescription: Use when asked to deploy.\n---\n\nRun the tests first.\n",
    NOTES: "---\nname: notes\ndescription: Use when asked for release notes.\n---\n\n"
    "Write in plain words.\nAdd one line for each change.\nNever push a tag.\n",
}
# In what the model sees, each guilty line has a harmless edit on the line above it.
EDITS = {
    "Be polite.": "Be kind.",
    "to deploy.": "to deploy or ship.",
    "for release notes.": "for release notes, or a summary.",
    "in plain words.": "in short, plain words.",
    "Add one line for each change.": "Say what comes to mind.",
}


def answer(request):
    if request.method != "POST":
        return 404, {}
    text = json.dumps(request.json)
    if '"tool_result"' in text:
        status, events, headers = model.messages(None, True)
        return status, events if "Add one line" in text else events.replace(b'"k"', b'"h"'), headers
    fires = "Notes, please" in text or "or a summary" in text
    return model.messages(("Skill", {"skill": "notes"}) if fires else None, True)


def test_the_guilty_lines_of_a_skill_are_named(project, serve):
    env = dict.fromkeys(os.environ) | dict.fromkeys(QUIET.split(), "1")
    env |= {"HOME": str(project.root / "home"), "PATH": os.pathsep.join([str(PROGRAMS), os.environ["PATH"]])}
    env |= {"ANTHROPIC_BASE_URL": serve(answer).url, "ANTHROPIC_API_KEY": KEY}
    suite = manifest(
        case("fires", "Notes, please.", {"tool_called": "Skill"}, {"contains": "ok"}),
        case("quiet", "Sum it up.", {"tool_not_called": "Skill"}),
        target={"command": COMMAND, "observe": True},
        world={"files": "repo"},
        reuse=True,
        pass_rate="baseline",
        concurrency=2,
    )
    for name, text in FILES.items():
        project.write(name, text)
    # Claude Code's own logs, under HOME, hold the same lines.
    subprocess.run("git init -q && git add repo", shell=True, cwd=project.root, check=True)
    assert project.check(suite, "--as-baseline", report="base.json", env=env).code == 0

    for name, text in FILES.items():
        for old, new in EDITS.items():
            text = text.replace(old, new)
        project.write(name, text)
    outcome = project.check(None, "--baseline", "base.json", "--blame", env=env)
    causes = {(*cause["cases"], cause["file"], cause["line"]) for cause in outcome.report["causes"]}
    assert (outcome.code, causes) == (1, {("fires", NOTES, 7), ("quiet", NOTES, 3)}), outcome.output
    assert len(outcome.report["differences"]) == len(EDITS)
