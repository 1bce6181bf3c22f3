import pytest

from ci_eval import manifest
from ci_eval.errors import RunError


@pytest.fixture
def load(project, monkeypatch):
    """The cases of a manifest, or the text of its mistakes."""
    monkeypatch.chdir(project.root)

    def load(content):
        try:
            return manifest.load([project.write("evals.yaml", content)])[0].cases
        except RunError as error:
            return str(error)

    return load
