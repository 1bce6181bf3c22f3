import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.project import ROOT, clean_environment, posix_only


@posix_only
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_packages_come_from_where_the_runner_says(project, offline, installer):
    """uv is on PATH both times, and only one of the two is told where the wheels are."""
    wheels = offline["PIP_FIND_LINKS"]
    env = {name: value for name, value in clean_environment().items() if not name.startswith(("PIP_", "UV_"))}
    env |= {"RUNNER_TEMP": str(project.root), "GITHUB_OUTPUT": str(project.root / "outputs")}
    env |= {"UV_OFFLINE": "1", "UV_CACHE_DIR": str(project.root / "cache")}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    if installer == "pip":
        env["PIP_CONFIG_FILE"] = str(project.write("pip.conf", f"[global]\nno-index = true\nfind-links = {wheels}\n"))
    else:
        env |= {"PIP_CONFIG_FILE": os.devnull, "UV_FIND_LINKS": wheels}
    subprocess.run([sys.executable, "-I", ROOT / "action/install.py"], env=env, check=True)
    [record] = project.root.glob("ci-eval-environment-*/lib/*/site-packages/click-*/INSTALLER")
    assert record.read_text().strip() == installer
