import os
import sys
from pathlib import Path

import pytest
from support.project import ROOT

from ci_eval.system.platform import python_in


@pytest.fixture(params=["newest", "oldest"])
def python(request):
    oldest = os.environ.get("OLDEST_PYTHON") or str(python_in(ROOT / ".venv/oldest"))
    if request.param == "oldest" and not Path(oldest).exists():
        pytest.skip("the oldest frameworks are not installed (make setup)")
    return sys.executable if request.param == "newest" else oldest
