import pytest
from support.project import OK, case, manifest

SUITE = manifest(
    case("a", "reply = open('answer').read()", OK),
    case("b", "", OK),
    case("c", "", OK),
    target={"python": "agent:do"},
    pass_rate="baseline",
)


class Shop:
    """A repository whose case `a` passes if the answer is "ok"."""

    def __init__(self, project, github):
        self.project, self.github = project, github

    def step(self, env, answer, content=SUITE, **inputs):
        self.project.write("evals.yaml", content)
        self.project.write("answer", answer)
        return self.github.action(env, **inputs)

    def run(self, sha, answer="ok", *, event="push", ref="refs/heads/main", payload=None, again=None, **inputs):
        """A run on a branch or tag, with its upload. `again` is the folder of an earlier run, to add to or repeat."""
        folder = again or self.github.add_run(sha, event=event, head_branch=ref.split("/", 2)[2])
        env = self.github.env(event, **payload or {}) | {"GITHUB_SHA": sha, "GITHUB_REF": ref}
        outcome = self.step(env | {"GITHUB_RUN_ID": folder.name}, answer, **inputs)
        outcome.artifact, outcome.summary = self.github.upload(folder), self.project.read("summary.md")
        return outcome

    def pull_request(self, answer="no", env=None, **inputs):
        outcome = self.step(self.github.env() | (env or {}), answer, **inputs)
        outcome.summary = self.project.read("summary.md")
        return outcome


@pytest.fixture
def shop(project, github):
    return Shop(project, github)
