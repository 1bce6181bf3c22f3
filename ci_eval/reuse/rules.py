"""What matching knows of a suite."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ci_eval.syntax.patterns import Pattern


class MatchRules(NamedTuple):
    ignore: Sequence[Pattern] = ()
    variables: Mapping[str, str] = {}
    # The manifest's folder.
    folder: str | None = None
