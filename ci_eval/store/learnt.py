"""Secrets that a lost run came across. Its journal has only their digests, by which a later run knows them again."""

import os
import re
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

import msgspec

from ci_eval.errors import RunError
from ci_eval.model.results import Trial
from ci_eval.store.entries import Learnt
from ci_eval.text import masking

# Any other could be guessed from its digest, so that is made with a key which the journal does not hold.
_TOKEN = r"[\w.~+/=-]{16,}"
_EDGE = r"(?<![^\W_])|(?![^\W_])|(?<=\\[nrt])"


class LearntSecrets:
    def __init__(self) -> None:
        self._told = masking.values()
        # By the secret's length and the digest's key.
        self._digests: dict[tuple[int, bytes], set[str]] = {}

    def news(self) -> list[Learnt]:
        now = masking.values()
        new, self._told = now - self._told, now
        tokens = {secret for secret in new if re.fullmatch(_TOKEN, secret)}
        groups = [(tokens, b""), *([(set(new - tokens), _key())] if new - tokens else [])]
        return [Learnt([(len(each), _digest(each, key)) for each in group], _id_of(key)) for group, key in groups]

    def add(self, entry: Learnt) -> None:
        for length, digest in entry.secrets:
            self._digests.setdefault((length, _key() if entry.key_id else b""), set()).add(digest)

    def recognise_in(self, trial: Trial) -> None:
        """The trial that showed one to be a secret is not played again, but another may print it."""
        if not self._digests:
            return
        text = msgspec.json.encode(trial.run).decode()
        edges = [edge.start() for edge in re.finditer(_EDGE, text)]
        for (length, key), digests in self._digests.items():
            for part in {text[start : start + length] for edge in edges for start in (edge, max(edge - length, 0))}:
                if _digest(part, key) in digests:
                    masking.add(part)


def require_key_of(entry: Learnt) -> None:
    if entry.key_id and entry.key_id != _id_of(_key()):
        raise RunError(
            "Cannot resume: that run came across a short secret, which only its own machine and user can know again "
            "and mask. To start again, leave out --resume."
        )


@cache
def _key() -> bytes:
    """If it cannot be stored, it is lost with this run."""
    key = os.urandom(32)
    with suppress(OSError, RuntimeError):
        path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ci-eval", "journal-key")
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(key.hex())
        return path.read_bytes()[:64] or key
    return key


def _id_of(key: bytes) -> str:
    return _digest("", key) if key else ""


def _digest(secret: str, key: bytes) -> str:
    return blake2b(secret.encode(), digest_size=6, key=key).hexdigest()
