"""The environment: .env files, ${NAME} in a manifest, and what the agent must not get."""

import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ci_eval.errors import Located, RunError
from ci_eval.syntax.shapes import Map, Problem, Seq, line_of, plain
from ci_eval.system import files
from ci_eval.text import masking

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
# The agent may read one of these itself, and never put its secrets into a variable.
_OTHER_FILES = ".env.*", "?*.env", "conf*/*.env*"
_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN", "INPUT_GITHUB_TOKEN", "INPUT_GITHUB-TOKEN", "CI_JOB_TOKEN")
# Through these an agent could set the job's outputs, or act as the job.
_RUNNER = re.compile(r"GITHUB_(OUTPUT|ENV|PATH|STATE|STEP_SUMMARY)|ACTIONS_\w*TOKEN\w*")


def load(folder: Path) -> dict[str, str]:
    path = next((parent / ".env" for parent in files.upward(folder) if (parent / ".env").is_file()), None)
    stored = _read_dotenv(path) if path else {}
    masking.add_environment(stored)
    for other in (file for parent in files.upward(folder) for name in _OTHER_FILES for file in parent.glob(name)):
        if other.is_file() and other.suffix not in (".example", ".sample", ".template"):
            with suppress(RunError):
                masking.add_environment(_read_dotenv(other))
    return stored | dict(os.environ)


def _read_dotenv(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    text = files.read_text(path)
    # A line that is passed over could leave the agent pointed at real services.
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or "\0" in binding.original.string:
            source = binding.original.string
            line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
            raise RunError(Located(files.shown(path), line, "expected NAME=value"))
    return {name: value for name, value in dotenv_values(stream=io.StringIO(text)).items() if value is not None}


def for_agent(environment: Mapping[str, str]) -> dict[str, str]:
    tokens = [token for name in _TOKENS if len(token := environment.get(name, "")) >= 8]
    return {
        name: value
        for name, value in environment.items()
        if name not in _TOKENS and not _RUNNER.fullmatch(name) and not any(token in value for token in tokens)
    }


def substitute(
    node: Any, environment: Mapping[str, str], unset: list[Problem], line: int | None, *, secret: bool = False
) -> Any:
    def value_of(match: re.Match[str]) -> str:
        name, default = match.groups()
        value = environment.get(name) or default
        if value is None:
            is_withheld = bool(os.environ.get(name))
            cause = "holds the job's token, which the agent never gets" if is_withheld else "is not set, or is empty"
            unset.append(Problem(line, f"the variable {name} {cause}"))
            return match[0]
        if secret:
            masking.add(value)
        return value

    if isinstance(node, str):
        text = _VARIABLE.sub(value_of, node)
        masking.add_passwords_in(text)
        if re.match(r"\s*https?://", text):
            _note_url_parts(node, environment)
        return text
    if not isinstance(node, Map | Seq):
        return node
    filled: Any = type(node)(node)
    filled.lines = node.lines
    for key, child in node.items() if isinstance(node, Map) else enumerate(node):
        is_secret = secret or key in ("headers", "api_key")
        filled[key] = substitute(child, environment, unset, line_of(node, key), secret=is_secret)
    return filled


def _note_url_parts(written: str, environment: Mapping[str, str]) -> None:
    """What a variable puts after a URL's host may be a key, as in a webhook's address."""
    for match in _VARIABLE.finditer(written):
        before = _VARIABLE.sub(lambda other: environment.get(other[1]) or other[2] or "", written[: match.start()])
        url = before + environment.get(match[1], "")
        if host := re.match(r"\s*\w+://[^/?]*", url):
            masking.add_url_part(url[max(host.end(), len(before)) :])


def described(node: Any, key: str = "") -> Any:
    """A target, as a report may show it."""
    if isinstance(node, dict):
        return {name: described(value, "api_key" if key == "headers" else name) for name, value in node.items()}
    if isinstance(node, list):
        return [described(item, key) for item in node]
    if key == "api_key" or (key.isupper() and masking.is_secret_name(key)):
        return masking.MASK
    if not isinstance(node, str):
        return plain(node)
    return masking.mask(masking.shown_url(node.strip()) if re.fullmatch(r"\s*https?://\S+\s*", node) else node)
