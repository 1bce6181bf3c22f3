"""A stand-in for what Gitea lacks of GitHub's API: pages, the size limit, rate limits and artifacts."""

import io
import re
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlencode, urlsplit

BOT = {"login": "github-actions[bot]"}
REPOSITORY = {"id": 1, "full_name": "acme/shop", "default_branch": "main", "owner": {"login": "acme"}}
FORK = {"id": 2, "full_name": "guest/shop", "owner": {"login": "guest"}}
HEAD, BASE = "1" * 40, "2" * 40
DAY = timedelta(days=1)
DENIED = 403, {"message": "Resource not accessible by integration"}
TOKEN = "token-of-the-stand-in"


class GitHub:
    def __init__(self, project, serve):
        self.project, self.comments, self.runs = project, [], []
        self.head, self.base, self.head_repository = HEAD, BASE, REPOSITORY
        self.base_branch, self.job_name = "main", "evals"
        # Each commit's parent.
        self.parents = {}
        # Answers that take the place of the real one, as (pattern of the route, answer). Each is used once.
        self.surprises = []
        self.denied = None
        # Artifacts are folders: store/RUN/NAME.
        self.store = project.root / "store"
        self.server, self.blobs = serve(self.answer), serve(self.blob)

    @property
    def pull(self):
        head = {"sha": self.head, "ref": "topic", "repo": self.head_repository}
        return {"number": 7, "head": head, "base": {"sha": self.base, "ref": self.base_branch, "repo": REPOSITORY}}

    @property
    def ours(self):
        return [comment["body"] for comment in self.comments if comment["user"] == BOT]

    def add_comment(self, body, user):
        self.comments.append({"id": max((c["id"] for c in self.comments), default=0) + 1, "body": body, "user": user})
        return self.comments[-1]

    def add_run(self, sha, age=timedelta(0), **changes):
        run = {"id": len(self.runs) + 1, "event": "push", "head_branch": "main", "head_repository": REPOSITORY}
        self.runs.append(run | {"head_sha": sha, "created_at": (datetime.now(UTC) - age).isoformat()} | changes)
        return self.store / str(run["id"])

    def add_commits(self, *shas):
        """Oldest first."""
        self.parents |= dict(zip(shas[1:], shas, strict=False))

    def upload(self, run_folder):
        """What the last step offered."""
        target = run_folder / self.outputs["artifact"]
        return shutil.copytree(self.outputs["folder"], target, dirs_exist_ok=True)

    def event(self, name, **payload):
        default = {"pull_request": {"pull_request": self.pull}}.get(name, {})
        repository = {} if name == "schedule" else {"repository": REPOSITORY}
        return self.project.write("event.json", {**repository, **default, **payload})

    def env(self, name="pull_request", **payload):
        return {
            "GITHUB_REF": "refs/pull/7/merge" if name == "pull_request" else "refs/heads/main",
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_API_URL": self.server.url,
            "GITHUB_SERVER_URL": self.server.url,
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(self.event(name, **payload)),
            "GITHUB_SHA": "3" * 40,
            "GITHUB_RUN_ID": "9999",
            "GITHUB_JOB": "evals",
            "GITHUB_WORKFLOW": "Evals",
            "GITHUB_WORKFLOW_REF": "acme/shop/.github/workflows/evals.yml@refs/heads/main",
            "GITHUB_STEP_SUMMARY": str(self.project.write("summary.md", b"")),
            "GITHUB_OUTPUT": str(self.project.write("outputs", b"")),
            "RUNNER_TEMP": str(self.project.root / "temp"),
        }

    @property
    def outputs(self):
        return dict(line.split("=", 1) for line in self.project.read("outputs").splitlines())

    def publish(self, *arguments, env=None):
        return self.project.cli("publish", *(arguments or ["report.json"]), env=env or self.env())

    def action(self, env=None, **inputs):
        inputs = {f"INPUT_{name.upper()}": value for name, value in inputs.items()}
        return self.project.cli("action", env=(env or self.env()) | inputs)

    def answer(self, request):
        url = urlsplit(request.path)
        route, query = f"{request.method} {url.path.removeprefix('/repos/acme/shop')}", dict(parse_qsl(url.query))
        if self.surprises and re.match(self.surprises[0][0], route):
            surprise = self.surprises.pop(0)[1]
            return surprise(request) if callable(surprise) else surprise
        if route == "GET /user" or (self.denied and re.match(self.denied, route)):
            return DENIED
        if len((request.json or {}).get("body", "")) > 65536:
            return 422, {"message": "Validation Failed"}
        if route == "POST /graphql":
            return {"data": {"viewer": {"login": "github-actions"}}}
        if route in ("GET /pulls/7", "GET /pulls"):
            return self.pull if route.endswith("7") else [self.pull]
        if route == "GET /issues/7/comments":
            return self.page(self.comments, url, query)
        if route == "POST /issues/7/comments":
            return 201, self.add_comment(request.json["body"], BOT)
        if match := re.fullmatch(r"(PATCH|DELETE) /issues/comments/(\d+)", route):
            [comment] = [comment for comment in self.comments if comment["id"] == int(match[2])]
            comment.update(request.json) if match[1] == "PATCH" else self.comments.remove(comment)
            return comment
        return self.about_commits(route, query) or self.about_runs(route, url, query) or (404, {"message": "Not Found"})

    def ancestors(self, sha):
        found = [sha]
        while found[-1] in self.parents:
            found.append(self.parents[found[-1]])
        return found

    def about_commits(self, route, query):
        if route == "GET /commits":
            return [{"sha": sha} for sha in self.ancestors(query["sha"])[: int(query["per_page"])]]
        if match := re.fullmatch(r"GET /compare/(\w+)\.\.\.(\w+)", route):
            old, new = (set(self.ancestors(sha)) for sha in match.groups())
            return {"ahead_by": len(new - old), "behind_by": len(old - new)} if old & new else None
        return None

    def about_runs(self, route, url, query):
        if route == "GET /actions/workflows/evals.yml/runs":
            return {"workflow_runs": [run for run in reversed(self.runs) if run["head_branch"] == query["branch"]]}
        if match := re.fullmatch(r"GET /actions/runs/(\d+)", route):
            return self.runs[int(match[1]) - 1]
        if re.fullmatch(r"GET /actions/jobs/\d+", route):
            return {"name": self.job_name}
        if route == "GET /actions/artifacts":
            status, items, link = self.page([a for a in self.described() if a["name"] == query["name"]], url, query)
            return status, {"artifacts": items}, link
        if match := re.fullmatch(r"GET /actions/runs/(\d+)/artifacts", route):
            return {"artifacts": [a for a in self.described() if a["workflow_run"]["id"] == int(match[1])]}
        if match := re.fullmatch(r"GET /actions/artifacts/(\d+)/zip", route):
            return 302, b"", {"Location": f"{self.blobs.url}/{match[1]}"}
        return None

    def described(self):
        """The highest id first."""
        for number, folder in reversed(list(enumerate(self.artifacts()))):
            run = self.runs[int(folder.parent.name) - 1]
            origin = {name: run[name] for name in ("id", "head_branch", "head_sha")}
            origin |= {"repository_id": REPOSITORY["id"], "head_repository_id": run["head_repository"]["id"]}
            state = {"expired": (folder / "expired").exists(), "created_at": run["created_at"]}
            yield {"id": number, "name": folder.name, "workflow_run": origin, **state}

    def page(self, items, url, query):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = {"Link": f'<{self.server.url}{url.path}?{urlencode(query | {"page": page + 1})}>; rel="next"'}
        return 200, items[(page - 1) * size : page * size], link if page * size < len(items) else {}

    def artifacts(self):
        return sorted(self.store.glob("*/*"), key=lambda folder: (int(folder.parent.name), folder.name))

    def blob(self, request):
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            for file in self.artifacts()[int(request.path[1:])].iterdir():
                archive.write(file, file.name)
        return data.getvalue()
