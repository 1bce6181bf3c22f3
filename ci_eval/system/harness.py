"""Which files of a folder decide how its tests are run, and so whether a run of them proves anything."""

import os
import re
import sys
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from ci_eval import limits

_LIBRARIES = ".git", "node_modules", "site-packages", "__pycache__"
_TEST = r"test.*\.py|.*_test\.py"
_STEERS = r"conftest\.py|\.?pytest\.(ini|toml)"
# Of these, only what they say to pytest.
_SHARED_SETTINGS = "pyproject.toml", "setup.cfg", "tox.ini"
_MODULE = r"(?:(.*)/)?(\w+)(?:\.pyc?|(?:\.[\w-]+)?\.(?:so|pyd))"
# What Python or a test runner imports by itself.
_OF_RUNNERS = (
    r"(site|user)customize|_?pytest(_\w+)?|py|pluggy|iniconfig|packaging|pygments|tomli|exceptiongroup|colorama"
    r"|typing_extensions|nose2|coverage|xdist|execnet|anyio|hypothesis"
)


def names_in(top: str) -> set[str]:
    """Of the files and links, those that git ignores too."""
    names, waiting = set(), [""]
    while waiting:
        folder = waiting.pop()
        with os.scandir(os.path.join(top, folder)) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    names.add(folder + entry.name)
                elif entry.name not in _LIBRARIES and folder.count("/") < limits.NESTING:
                    waiting.append(f"{folder}{entry.name}/")
    return names


def is_test(name: str) -> bool:
    return bool(re.fullmatch(_TEST, os.path.basename(name)))


def may_steer(name: str) -> bool:
    base = os.path.basename(name)
    return bool(re.fullmatch(_STEERS, base)) or base in _SHARED_SETTINGS


def steering_in(name: str, path: str | None) -> object:
    """What this file, if there is one at `path`, tells a test runner."""
    data = Path(path).read_bytes() if path and os.path.isfile(path) else None
    if os.path.basename(name) not in _SHARED_SETTINGS:
        return data
    if not name.endswith(".toml"):
        return re.findall(rb"(?ms)^\[(?:tool:)?pytest\].*?(?=\s*^\[|\s*\Z)", data or b"")
    import tomllib

    try:
        return tomllib.loads((data or b"").decode()).get("tool", {}).get("pytest")
    except (ValueError, AttributeError):
        return data


def shadows(top: str, new: Collection[str], old: Collection[str], scripts: Collection[str]) -> set[str]:
    """The `new` files that Python would load in place of its own code or a test runner's, or as a plugin."""
    around_tests = {str(above) for name in (*filter(is_test, old), *scripts) for above in PurePosixPath(name).parents}
    packages = {os.path.dirname(name) for name in old if os.path.basename(name) == "__init__.py"}
    searched = {"", "src", *(around_tests - packages)}
    found = set()
    for name in new:
        path = PurePosixPath(name)
        is_link_to_package = os.path.isdir(os.path.join(top, name))
        forms = [f"{name}.py" if is_link_to_package else name]
        forms += [f"{path.parent}.py"] if path.name.startswith(("__init__.", "__main__.")) else []
        for module in filter(None, (re.fullmatch(_MODULE, form) for form in forms)):
            if (module[1] or "") in searched and _is_taken(module[2]):
                found.add(name)
        if path.name == "entry_points.txt" and "/".join(path.parts[:-2]) in searched:
            found.add(name)
    return found


def _is_taken(module: str) -> bool:
    is_known = module in sys.stdlib_module_names or bool(re.fullmatch(_OF_RUNNERS, module))
    return is_known and not module.startswith("__")
