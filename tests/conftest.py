import compileall
import gc
import os
import sys

import pytest
from hypothesis import HealthCheck, settings
from support.clock import VARIABLE, Clock
from support.github import GitHub
from support.project import ROOT, Project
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


# In these places, a test that has a project starts frameworks, servers or many processes.
SLOW_WITH_A_PROJECT = (
    *("github/", "properties/", "proxy/", "targets/", "worker/", "worlds/"),
    *("run/test_kept_work.py", "run/test_late_losses.py", "run/test_recorded_habits.py", "run/test_recording.py"),
)
# These hold the longest tests, which go first so that no core is left to finish one alone.
ALWAYS_SLOW = "end_to_end/", "truth/", "worker/test_leftovers.py"
# These start a browser, or import frameworks into the test's own process. Each group pays for that in one process.
GROUPS = {
    "browser": ("report/test_html.py",),
    "frameworks": (
        *("formats/test_sdks.py", "targets/test_lent_store.py", "targets/test_parts.py", "test_api.py"),
        *("worker/test_fakes.py", "worker/test_frameworks.py", "worker/test_history.py", "worker/test_outages.py"),
    ),
}


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of make test-quick")
    gc.set_threshold(50_000, 20, 100)
    # Even under PYTHONDONTWRITEBYTECODE, or each of a thousand processes would compile what it imports.
    sys.dont_write_bytecode = False
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(ROOT / "ci_eval", quiet=2)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def is_in(item, places):
        return item.nodeid.startswith(tuple(f"tests/{place}" for place in places))

    for item in items:
        if is_in(item, ALWAYS_SLOW) or (is_in(item, SLOW_WITH_A_PROJECT) and "project" in item.fixturenames):
            item.add_marker("slow")
        for group, places in GROUPS.items():
            if is_in(item, places):
                item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: (not is_in(item, ALWAYS_SLOW), not item.get_closest_marker("slow")))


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
def clock(tmp_path_factory, monkeypatch):
    """The project's runs skip their pauses between retries, and time flies while an agent or a hook hangs."""
    path = tmp_path_factory.mktemp("clock") / "skipped"
    path.touch()
    monkeypatch.setenv(VARIABLE, str(path))
    return Clock(path)


@pytest.fixture
def serve():
    started = []
    yield lambda answer: started.append(Server(answer)) or started[-1]
    for server in started:
        server.close()


@pytest.fixture
def github(project, serve):
    return GitHub(project, serve)
