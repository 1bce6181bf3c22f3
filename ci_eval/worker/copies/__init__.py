"""What a process needs to work in a trial's copy of a folder, and not in the original."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# Each would lead git to the user's own repository.
GIT_VARIABLES = "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"
SEARCH_PATHS = "PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB"


def site_of(copy: str) -> str:
    return os.path.join(os.path.dirname(copy), "site")


def redirect_imports(source: str, copy: str) -> None:
    """Beside the copy, put what each Python that has its variables will run as it starts."""
    os.mkdir(site := site_of(copy))
    with open(os.path.join(os.path.dirname(__file__), "imports.py"), "rb") as file:
        contents = {"sitecustomize.py": file.read(), "folders": os.fsencode(f"{source}\0{copy}")}
    for name, data in contents.items():
        with open(os.path.join(site, name), "wb") as written:
            written.write(data)


def can_be_entered(copy: str) -> bool:
    """A run may have been killed while it removed the copy."""
    return os.path.isdir(copy) and os.path.isfile(os.path.join(site_of(copy), "folders"))


def variables_in(copy: str, inherited: Mapping[str, str]) -> dict[str, str]:
    from ci_eval.worker.copies.imports import CopyFirst

    variables = {name: value for name, value in inherited.items() if name not in GIT_VARIABLES}
    finder = CopyFirst(site_of(copy))
    for name in filter(variables.get, SEARCH_PATHS):
        variables[name] = os.pathsep.join(map(finder.moved, variables[name].split(os.pathsep)))
    # Without a ceiling, git would find a repository that holds the temporary folder.
    for name, first in ("PYTHONPATH", site_of(copy)), ("GIT_CEILING_DIRECTORIES", os.path.dirname(copy)):
        variables[name] = os.pathsep.join(filter(None, [first, variables.get(name)]))
    # Bytecode would hide an edit that is made within a second and keeps the file's size.
    return {**variables, "PWD": copy, "PYTHONDONTWRITEBYTECODE": "1"}
