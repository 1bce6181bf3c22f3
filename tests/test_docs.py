"""The manual's examples are valid, its links lead somewhere, and it names everything that exists."""

import json
import re
import subprocess

import pytest
from support.github import BASE
from support.project import ROOT, program

from ci_eval import evaluate, limits, manifest
from ci_eval.checks.known import CHECKS
from ci_eval.cli import check
from ci_eval.manifest.definitions import CaseKeys, ManifestKeys
from ci_eval.manifest.worlds import User, World
from ci_eval.model import answers, record, report, results
from ci_eval.syntax import documents
from ci_eval.syntax.options import fields
from ci_eval.syntax.shapes import plain
from ci_eval.targets import chat, command, http, python

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*/*.md"))]


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(language, pages=PAGES):
    found = (re.findall(rf"(?ms)^(`{{3,}}){language}\n(.*?)^\1$", text_of(page)) for page in pages)
    return [block for on_page in found for _, block in on_page]


RECORDS = [
    *(report.Report, report.Summary, report.Comparison, report.Point, results.CaseResult, results.Before),
    *(results.Trial, results.CheckResult, answers.Answer),
    *(
        record.TrialRecord,
        record.ToolCall,
        record.Entry,
        record.Gap,
        record.Usage,
        record.Difference,
        record.StateNotes,
    ),
]
TARGETS = re.findall(r"`(target: \{.*\})`", text_of("docs/reference/agents.md"))


@pytest.mark.parametrize("text", blocks("yaml") + TARGETS, ids=lambda text: text[:30])
def test_yaml(project, text):
    value = plain(documents.parse(text, []))
    if isinstance(value, list) or "jobs" in value:
        job = {"runs-on": "ubuntu-latest", "steps": value}
        workflow = {"on": "push", "jobs": {"evals": job}} if isinstance(value, list) else value
        assert subprocess.run([program("actionlint"), project.write("a.yml", workflow)]).returncode == 0
        return
    project.write("faq.csv", text_of("examples/support/faq.csv"))
    project.write("conversations.jsonl", blocks("jsonl", ["docs/reference/manifest.md"])[0])
    project.write("repo/prices.py", "")
    whole = {"target": {"python": "a:b"}, "cases": [{"id": "a", "input": "a", "checks": ["json"]}]} | value
    assert manifest.load([project.write("evals.yaml", whole)])[0].cases


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code[:40])
def test_python(code):
    scope = {"__name__": __name__}
    exec(code, scope)
    for name, value in scope.items():
        if name.startswith("test_"):
            value()
    assert len(scope) > 2


def test_run_can_be_an_answer():
    [record] = map(json.loads, blocks("json"))
    assert evaluate(lambda text: record, "x", [{"only_tools": "lookup_order"}, {"max_total_tokens": 102}]).passed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", text_of(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", text_of(target))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], link


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("checks", [key for cls in CHECKS for key in fields(cls)]),
        ("manifest", [key for cls in (ManifestKeys, CaseKeys, World, User) for key in fields(cls)]),
        ("agents", [key for cls in (chat.Chat, command.Command, http.Http, python.Python) for key in fields(cls)]),
        ("reports", [field for cls in RECORDS for field in cls.__struct_fields__]),
        ("commands", [option.opts[0] for option in check.command.params if option.opts[0][0] == "-"]),
        ("github", list(documents.load(ROOT / "action.yml")["inputs"])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_everything_is_named(page, names):
    assert [
        name for name in names if not re.search(rf"[`{{ ]{name}[`:,}} ]", text_of(f"docs/reference/{page}.md"))
    ] == []


def test_limits_are_the_real_ones():
    for name, value in vars(limits).items():
        if name.isupper() and name != "MIB":
            size = f"{value // limits.MIB:,} MiB" if value >= limits.MIB else f"{value // 1024} KiB"
            assert (size if name.endswith("BYTES") else f" {value:,} ") in text_of("docs/reference/limits.md"), name


def test_getting_started_shows_what_really_happens(project, github):
    page = ["docs/guides/getting-started.md"]
    sessions, comments, diffs = (iter(blocks(language, page)) for language in ("console", "markdown", "diff"))

    def timeless(text):
        return re.sub(r"Time per trial: .*? ·", "", text)

    def type_next_command():
        line, _, shown = next(sessions).partition("\n")
        assert timeless(project.cli(*line.split()[2:]).stdout) == timeless(shown)

    def patch(name):
        lines = next(diffs).splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        assert old in project.read(name)
        project.write(name, project.read(name).replace(old, new))

    def push(code):
        assert github.action().code == code
        [comment] = github.ours
        assert timeless(next(comments)) in timeless(comment)

    type_next_command()
    assert plain(documents.load(project.root / "evals.yaml")) == plain(documents.parse(blocks("yaml", page)[0], []))
    type_next_command()
    on_main = github.add_run(BASE)
    github.action(github.env("push") | {"GITHUB_SHA": BASE, "GITHUB_RUN_ID": on_main.name})
    github.upload(on_main)
    patch("starter_agent.py")
    push(1)
    type_next_command()
    for name in "starter_agent.py", "starter_agent.py", "evals.yaml":
        patch(name)
    push(0)
