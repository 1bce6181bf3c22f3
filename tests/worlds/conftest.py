import shutil

import pytest
from support.project import ROOT


@pytest.fixture(autouse=True)
def with_a_shop(project):
    shutil.copy(ROOT / "tests/support/shop.py", project.root)
    project.write("repo/a.py", "one\n")
