import shutil
import sys
from pathlib import Path

import pytest

TARGETS = {
    "python": {"python": "shop:answer"},
    "command": {"command": [sys.executable, "shop.py"]},
    "http": {"http": "http://127.0.0.1:{{ port }}/", "start": [sys.executable, "shop.py", "{{ port }}"]},
}


@pytest.fixture
def shop(project):
    """Gives the target for the agent in shop.py, observed at a server if there is one."""
    for name in "shop.py", "shop.mjs", "sdk_loops.py":
        shutil.copy(Path(__file__).with_name(name), project.root)

    def target(server=None, kind="python", **options):
        return TARGETS[kind] | ({"observe": {"openai": f"{server.url}/v1"}} if server else {}) | options

    return target
