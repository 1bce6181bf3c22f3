"""Telling a library from the user's own code, by where its file is."""

from __future__ import annotations

import os
import sys

_STANDARD = os.path.dirname(os.__file__) + os.sep
_SITES = ("site-packages", "dist-packages")
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
# For an agent that has each of these modules, what the library or a worker imports only when it is first needed.
IMPORTED_ON_USE = {
    "httpx": ["httpcore"],
    "httpx2": ["httpcore2"],
    # Not its backend, which keeps functions of asyncio that an agent may yet replace.
    "anyio": ["anyio._core._sockets", "anyio._core._streams"],
    "openai": ["openai.resources.chat.chat"],
    "genai_prices": ["genai_prices.data"],
    "asyncio": ["ctypes", "ci_eval.worker.leftovers.settling"],
    "langchain_core": ["ci_eval.worker.frameworks.langgraph"],
    "pydantic_ai": ["ci_eval.worker.frameworks.pydantic_ai"],
    "agents.run_context": ["ci_eval.worker.frameworks.openai_agents"],
}


def is_standard(file: str) -> bool:
    return file.startswith((_STANDARD, "<frozen")) and not any(site in file for site in _SITES)


class Libraries:
    def __init__(self, own_package: str, folder: str) -> None:
        sites = [os.path.join(entry, "") for entry in sys.path if os.path.basename(entry) in _SITES]
        self._sites = tuple(site for site in sites if not folder.startswith(site))
        self._own_package = own_package
        self._own_files = {file for site in self._sites for file in _installed_from_source(site)}

    def include(self, name: str, file: str) -> bool:
        is_own = name.partition(".")[0] == self._own_package or file in self._own_files
        return is_standard(file) or file.startswith(_OURS) or (file.startswith(self._sites) and not is_own)


def _installed_from_source(site: str) -> list[str]:
    """The files of each package that came from a folder or a repository, as with `pip install .`."""
    files = []
    for name in os.listdir(site) if os.path.isdir(site) else []:
        if name.endswith(".dist-info") and os.path.exists(f"{site}{name}/direct_url.json"):
            with open(f"{site}{name}/RECORD", encoding="utf-8") as record:
                files += [site + line.partition(",")[0] for line in record]
    return files
