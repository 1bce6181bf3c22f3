"""A drafted case as the lines of a manifest."""

import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ci_eval.drafting.cases import Draft
from ci_eval.drafting.spelling import flow, quoted
from ci_eval.manifest.suite import Case
from ci_eval.syntax import documents
from ci_eval.syntax.shapes import Invalid, Problem, plain
from ci_eval.text import jsontext, masking, secret_keys
from ci_eval.text.wording import clip

_WIDTH = 110


class Layout(NamedTuple):
    heading: str
    indent: int

    def placed(self, lines: list[str]) -> str:
        return "".join(f"{' ' * self.indent}{line[2:]}\n" for line in lines)


ALONE = Layout("cases:\n", 2)


def layout_after(manifest: str) -> Layout | None:
    """How cases must be written to join those of the manifest that they are appended to. None if they cannot."""
    for layout in ALONE, *(Layout("", indent) for indent in range(9)):
        problems: list[Problem] = []
        with suppress(Invalid):
            document = plain(documents.parse(f"{manifest}\n{layout.heading}{layout.placed(['  - probe'])}", problems))
            if not problems and isinstance(cases := document.get("cases"), list) and cases[-1:] == ["probe"]:
                return layout
    return None


def drafted(case: Case, draft: Draft, reply: str) -> list[str]:
    said = f"  # It said: {quoted(clip(masking.mask(reply)))}" if reply else "  # It gave no reply."
    notes = [line for note in draft.notes for line in _comment(note)]
    if not draft.checks:
        return [said, *notes, *left_out(case, "Nothing held in every trial, so write its checks yourself.")]
    checks = [f"      {line}" for check in draft.checks for line in _check(check)]
    return [said, *notes, *_opening(case), "    checks:", *checks]


def left_out(case: Case, reason: str) -> list[str]:
    """In comments, since a case needs a check."""
    return [*_comment(reason), *(f"  # {line[2:]}" for line in _opening(case))]


def _opening(case: Case) -> list[str]:
    given = {"input": case.opening} | ({} if case.context is None else {"context": case.context})
    shown = _masked(given)
    note = [] if shown == given else [f"    # A secret was replaced with {masking.MASK}."]
    return [f"  - id: {flow(case.id)}", *note, *(f"    {key}: {flow(value)}" for key, value in shown.items())]


def _masked(value: Any, key: str = "") -> Any:
    """Unlike a report, a case needs its attachments whole."""
    if isinstance(value, dict):
        return {masking.mask(name): _masked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, key) for item in value]
    text = jsontext.as_text(value)
    shown = masking.MASK if secret_keys.is_secret(key, text) else masking.mask(text)
    return value if shown == text else shown


def _check(check: dict[str, Any]) -> Iterator[str]:
    for place, (key, value) in enumerate(check.items()):
        start = f"{'  ' if place else '- '}{key}:"
        if isinstance(value, dict) and len(flow(value)) > _WIDTH - 30 and all(len(flow(k)) < _WIDTH for k in value):
            yield start
            yield from (f"    {flow(name)}: {flow(item)}" for name, item in value.items())
        else:
            yield f"{start} {flow(value)}"


def _comment(text: str) -> list[str]:
    shown = "".join(char if char.isprintable() else " " for char in clip(masking.mask(text), 600))
    return [f"  # {line}" for line in textwrap.wrap(shown.replace("##", "# #"), _WIDTH, break_long_words=False)]
