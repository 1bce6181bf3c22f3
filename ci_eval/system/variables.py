"""The variables that an agent inherits, and whether one that it may read has changed since a run."""

import os
import re
from collections.abc import Iterable, Mapping
from hashlib import blake2b

from ci_eval.text import masking

# They say which shell, machine or CI job this is.
_OF_THE_PLACE = re.compile(
    r"_|(OLD)?PWD|SHLVL|SHELL|PATH|HOME|HOST(NAME)?|USER(NAME)?|LOGNAME|TMP(DIR)?|TE?MP|TERM|COLUMNS|LINES|CI|VIRTUAL_ENV"
    r"|(GITHUB|RUNNER|ACTIONS|GITEA|CI|GITLAB|CIRCLE|BUILDKITE|BUILD|JENKINS|SSH|XDG|TERM|PYTEST)_\w+"
)
# An interpreter or a model's SDK reads these, though none of the agent's files names them.
_OF_LIBRARIES = re.compile(
    r"PYTHONPATH|NODE_(PATH|OPTIONS)|(OPENAI|ANTHROPIC|AZURE_OPENAI|GEMINI|GOOGLE_GENAI|OLLAMA|LITELLM)_\w+"
    r"|(\w+_)?(MODEL(_\w+)?|BASE_URL|API_BASE)"
)


def digests(variables: Mapping[str, str]) -> dict[str, str]:
    """No secret goes into one: it could be guessed from there, and a run may go on with a new key."""
    own = ((name, value) for name, value in variables.items() if not _OF_THE_PLACE.fullmatch(name))
    masked = ((name, masking.mask(value)) for name, value in own if name.isascii() and not _is_key(name, value))
    return {name: _digest(value) for name, value in masked if value and value.strip() != masking.MASK}


def _is_key(name: str, value: str) -> bool:
    """MAX_TOKENS is none."""
    return masking.is_secret_name(name) and not value.isdigit()


def _digest(value: str) -> str:
    return blake2b(os.fsencode(value), digest_size=4).hexdigest()


def changed(before: Mapping[str, str], now: Mapping[str, str], code: Iterable[bytes]) -> list[str]:
    """Of those that differ, the ones that a library reads, or that the agent's `code` names."""
    unread = {name for name in {*before, *now} if before.get(name) != now.get(name)}
    found = set(filter(_OF_LIBRARIES.fullmatch, unread))
    mentions = {name: _mention_of(name) for name in unread - found}
    for text in code if mentions else ():
        found.update(name for name, mention in mentions.items() if mention.search(text))
    return sorted(found)


def _mention_of(name: str) -> re.Pattern[bytes]:
    """A class of settings names it in lower case, or by a prefix such as "SHOP_"."""
    prefixes = (re.escape(name[: cut.end()]) for cut in re.finditer(r"(?<=[^_])_", name))
    forms = [rf"\b{re.escape(name)}\b", rf"""\b(?i:{re.escape(name)})[:"']"""]
    forms += (rf"""["'`](?i:{prefix})["'`{{$]""" for prefix in prefixes)
    return re.compile("|".join(forms).encode())
