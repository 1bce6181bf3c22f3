import os

import pytest
from hypothesis import HealthCheck, settings
from support.github import GitHub
from support.project import Project
from support.server import Server

from ci_eval.text import masking

os.environ.update(
    DO_NOT_TRACK="1",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    ACT_DISABLE_VERSION_CHECK="1",
)
fuzzing = int(os.environ.get("FUZZ_EXAMPLES", 0))
settings.register_profile(
    "ours",
    max_examples=fuzzing or 100,
    derandomize=not fuzzing,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("ours")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def forget_secrets():
    yield
    for known in masking._values, masking._in_urls, masking._kept:
        known.clear()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def serve():
    started = []
    yield lambda answer: started.append(Server(answer)) or started[-1]
    for server in started:
        server.close()


@pytest.fixture
def github(project, serve):
    return GitHub(project, serve)
