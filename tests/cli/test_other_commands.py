import json
import re
import subprocess

import jsonschema
import pytest
from support.project import ROOT, case, manifest, program

from ci_eval.manifest.definitions import json_schema
from ci_eval.syntax import documents
from ci_eval.syntax.shapes import plain


def test_init_is_green_and_overwrites_nothing(project):
    assert "ci-eval check" in project.cli("init").stdout
    assert project.check().verdicts == {"order-status": "passed", "no-refund-without-verification": "passed"}
    project.write("evals.yaml", "mine")
    outcome = project.cli("init")
    assert (outcome.code, outcome.stdout.count("Kept"), project.read("evals.yaml")) == (0, 2, "mine")


def test_starter_is_valid_with_its_optional_lines_turned_on(project):
    project.cli("init")
    text, count = re.subn(r"# (observe|reuse|fakes):", r"\1:", project.read("evals.yaml"))
    project.write("evals.yaml", text)
    assert (count, project.cli("check", "--list").code) == (3, 0)


def test_init_in_a_subfolder_writes_the_workflow_where_github_looks(project):
    subprocess.run([program("git"), "init", "-q", "-b", "trunk", project.root], check=True)
    (project.root / "bot").mkdir()
    project.cli("init", cwd=project.root / "bot")
    workflow = plain(documents.load(project.root / ".github/workflows/evals.yml"))
    assert workflow["jobs"]["evals"]["steps"][-1]["with"] == {"working-directory": "bot", "args": "--blame"}
    assert workflow["on"]["push"]["branches"] == ["trunk"]


@pytest.mark.parametrize(
    "path", [*ROOT.glob("examples/*/evals.yaml"), ROOT / "ci_eval/cli/starter/evals.yaml"], ids=lambda p: p.parent.name
)
def test_manifest_is_valid_under_the_schema(path):
    jsonschema.validate(plain(documents.load(path)), json_schema())


def test_schema_describes_every_key_and_finds_mistakes(project):
    def undescribed(node):
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else []
        own = (
            [key for key, value in node.get("properties", {}).items() if not value["description"]]
            if isinstance(node, dict)
            else []
        )
        return own + [key for child in children for key in undescribed(child)]

    schema = json.loads(project.cli("schema").stdout)
    assert undescribed(schema) == []
    validator = jsonschema.Draft7Validator(schema)
    assert validator.is_valid(manifest(case("a", "x", {"max_tool_calls": "{{ n | json }}"}, "json", dataset="d.csv")))
    for check in {"contians": "a"}, {"max_tool_calls": "a"}, "contains", {"contains": "a", "exact": "b"}:
        assert not validator.is_valid(manifest(case("a", "x", check)))


@pytest.mark.parametrize("command", [[], ["check"], ["publish"], ["init"], ["schema"]], ids=str)
def test_help_has_an_example(project, command):
    assert "Example" in project.cli(*command, "--help").stdout
