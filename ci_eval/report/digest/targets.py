"""What ran, as a flat list of settings."""

from collections.abc import Iterator
from typing import Any

from ci_eval.text import jsontext


def settings_of(described: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each value in a manifest's entry of `Report.targets`, with the keys that lead to it."""
    if isinstance(described, dict):
        for key, value in described.items():
            yield from settings_of(value, (*path, key))
    else:
        yield path, jsontext.as_text(described)
