"""Secrets that a lost run came across. Its journal has only their digests, by which a later run knows them again."""

import re
from hashlib import blake2b

import msgspec

from ci_eval.model.results import Trial
from ci_eval.store.entries import Learnt
from ci_eval.text import masking

# A shorter one could be guessed from its digest.
_TOKEN = r"[\w.~+/=-]{16,}"


class LearntSecrets:
    def __init__(self) -> None:
        self._told = masking.values()
        self._digests: dict[int, set[str]] = {}

    def news(self) -> Learnt:
        now = masking.values()
        new, self._told = now - self._told, now
        return Learnt([(len(secret), _digest(secret)) for secret in new if re.fullmatch(_TOKEN, secret)])

    def add(self, entry: Learnt) -> None:
        for length, digest in entry.secrets:
            self._digests.setdefault(length, set()).add(digest)

    def recognise_in(self, trial: Trial) -> None:
        """The trial that showed one to be a secret is not played again, but another may print it."""
        for word in set(re.findall(_TOKEN, msgspec.json.encode(trial.run).decode())) if self._digests else ():
            for length, digests in self._digests.items():
                # It may follow `token=`, or end a sentence.
                for part in {word[:length], word[-length:], word.rstrip(".")[-length:]}:
                    if _digest(part) in digests:
                        masking.add(part)


def _digest(secret: str) -> str:
    return blake2b(secret.encode(), digest_size=6).hexdigest()
