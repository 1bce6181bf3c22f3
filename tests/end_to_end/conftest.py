import shutil

import pytest
from support.project import ROOT


@pytest.fixture
def offline():
    """Variables that make pip and uv install from the wheels that `make setup` fetched."""
    wheels = ROOT / ".venv/wheels"
    if not wheels.is_dir():
        pytest.skip("run `make setup` for the wheels")
    pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    return pip | {"UV_OFFLINE": "1", "UV_FIND_LINKS": str(wheels), "UV_PYTHON_DOWNLOADS": "never"}


@pytest.fixture
def source(tmp_path_factory):
    """A copy of the repository, as a user would get it."""
    left_out = shutil.ignore_patterns(".git", ".venv", "tests", "docs", "__pycache__", ".*_cache", ".hypothesis")
    return shutil.copytree(ROOT, tmp_path_factory.mktemp("source") / "ci-eval", ignore=left_out)
