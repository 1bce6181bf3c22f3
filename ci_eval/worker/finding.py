"""From an entry point to the user's object. A file is loaded once, however it is named, so hooks see its memory."""

from __future__ import annotations

import importlib
import os
import sys

from ci_eval.worker.copies.holders import namespace_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The modules that were asked for as files, by their real paths.
_files: dict[str, Any] = {}


def find(entry_point: str, folder: str) -> Any:
    source, _, attribute = entry_point.rpartition(":")
    found = find_module(source, folder)
    for name in attribute.split("."):
        found = _attribute(found, name)
    return found


def find_module(source: str, folder: str) -> Any:
    return _import_file(os.path.join(folder, source)) if source.endswith(".py") else _import_name(source)


def _attribute(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError as error:
        from difflib import get_close_matches

        near = get_close_matches(name, dir(owner), 1)
        if not near or near[0] == name:
            raise
        raise AttributeError(f'{error}. Did you mean "{near[0]}"?') from None


def _import_name(name: str) -> Any:
    if _files and name not in sys.modules:
        from importlib.util import find_spec

        spec = find_spec(name)
        if spec and spec.origin and (module := _loaded(spec.origin)):
            return module
    return importlib.import_module(name)


def _import_file(path: str) -> Any:
    path = os.path.abspath(path)
    if not os.path.isfile(path):
        raise FileNotFoundError(f"there is no file {path}")
    if (real := os.path.realpath(path)) not in _files:
        name = make_importable(path)
        _files[real] = _loaded(path) or _load(name, path)
    return _files[real]


def make_importable(path: str) -> str:
    """Gives its name. Inside a package that is the full one, so that relative imports work."""
    root, name = os.path.split(path[: -len(".py")])
    search = [root]
    while os.path.isfile(os.path.join(root, "__init__.py")):
        root, package = os.path.split(root)
        name = f"{package}.{name}"
    sys.path[:0] = [entry for entry in dict.fromkeys([root, *search]) if entry not in sys.path]
    return name


def _loaded(path: str) -> Any:
    real, ending = os.path.realpath(path), os.path.basename(path)
    for module in *_files.values(), *list(sys.modules.values()):
        file = namespace_of(module).get("__file__")
        if isinstance(file, str) and file.endswith(ending) and os.path.realpath(file) == real:
            return module
    return None


def _load(name: str, path: str) -> Any:
    from importlib.util import module_from_spec, spec_from_file_location

    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    module = module_from_spec(spec)
    sys.modules.setdefault(name, module)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        if sys.modules.get(name) is module:
            del sys.modules[name]
        raise
    return module
