"""The edits in a trial's requests, found by comparing each with the baseline's requests of the same case."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ci_eval.blame import text_edits
from ci_eval.blame.prompts import OPENING, SYSTEM, Prompt, Section
from ci_eval.blame.setup_edits import Undo, setup_edits
from ci_eval.blame.text_edits import ALIKE, Block, Lines, likeness, sentences
from ci_eval.evidence.exchange import GENERATES
from ci_eval.model.answers import Answer, unpacked
from ci_eval.model.edits import Edit
from ci_eval.reuse.differences import without_ids
from ci_eval.reuse.fresh import fresh_ids
from ci_eval.reuse.values import mark
from ci_eval.text import jsontext

# What stands for a value that was not stored: a mark, or a masked secret, but not Markdown's bold or rule.
LEFT_OUT = r"⟦[^⟦⟧\n]+⟧|(?<=[^*\w\n])\*\*\*(?![*\w])"
_INPUT = mark("input")
# A shorter input, or line of the model's, may stand in a prompt by chance.
_SHORTEST = 6
# With no tools to tell two agents apart, their prompts must be more alike, since they may share a long preamble.
_ALIKE_WITHOUT_TOOLS, _AS_ALIKE = 0.75, 0.1
_NOT_STORED = "it holds a value that the baseline did not store"


class Neighbours(NamedTuple):
    """The lines on each side of an edit, and the rest of its own line."""

    above: str = ""
    below: str = ""
    left: str = ""
    right: str = ""


class TextEdit(NamedTuple):
    edit: Edit
    section: Section
    block: Block
    neighbours: Neighbours


class Found(NamedTuple):
    """In one request."""

    texts: list[TextEdit]
    others: list[tuple[Edit, Undo | None]]
    # Its prompt differs in a way that is no edit.
    has_more: bool

    @property
    def edits(self) -> list[Edit]:
        return [each.edit for each in self.texts] + [edit for edit, _ in self.others]


class EditFinder:
    """For one trial. An edit is what differs in the same way from each of the baseline's trials."""

    def __init__(self, trials: Sequence[Sequence[Answer]], input: object) -> None:
        prompts = ([prompt_of(answer) for answer in unpacked(trial) if answer.role == "target"] for trial in trials)
        self._trials = [found for trial in prompts if (found := list(filter(None, trial)))]
        self._input = input if isinstance(input, str) and len(input) >= _SHORTEST else None
        fresh = fresh_ids(trials)
        every = {line for trial in self._trials for old in trial for part in old.sections for line in old.lines(part)}
        # The lines that have a fresh id, without their ids.
        self._varying = {without_ids(line) for line in every if fresh and without_ids(line, fresh) != without_ids(line)}
        # So that a text has the same edits in every request, as some providers demand.
        self._changes: dict[tuple[Section, Lines], text_edits.TextChanges] = {}
        self._of_agent: dict[tuple[Lines, frozenset[str]], list[list[Prompt]]] = {}

    def find(self, new: Prompt, raw: Prompt, said: Callable[[], str], *, is_first: bool) -> Found:
        """`new` is the request as a baseline would store it, and `said` gives what the model has said so far."""
        texts, has_more = [], False
        agent = self._lines(new, SYSTEM), frozenset(new.tools)
        if agent not in self._of_agent:
            self._of_agent[agent] = self._requests_of(*agent, is_first=is_first)
        trials = self._of_agent[agent]
        for section in new.sections:
            lines, is_prompt = self._lines(new, section), section == SYSTEM or (is_first and section == OPENING)
            if (section, lines) not in self._changes:
                found = self._compared(trials, section, lines, is_same_text=is_prompt)
                blocks = [block for block in found.blocks if not _repeats(lines[block.start : block.end], said)]
                self._changes[section, lines] = found._replace(blocks=blocks)
            blocks, is_unexplained = self._changes[section, lines]
            raw_lines = raw.lines(section)
            texts += [self._text_edit(section, block, lines, raw_lines) for block in blocks]
            has_more |= is_unexplained and is_prompt
        return Found(texts, list(_setup_edits(trials, new)), has_more)

    def _requests_of(self, system: Lines, tools: frozenset[str], *, is_first: bool) -> list[list[Prompt]]:
        """Where there are several agents, those of the one with this prompt and these tools, trial by trial."""
        is_alone = all(len({self._lines(old, SYSTEM) for old in trial}) == 1 for trial in self._trials)

        def score(old: Prompt) -> float:
            text, either = likeness(self._lines(old, SYSTEM), system), tools | old.tools.keys()
            shared = len(tools & old.tools.keys()) / len(either) if either else 1
            is_alike = min(text, shared) >= ALIKE if either else text >= _ALIKE_WITHOUT_TOOLS
            # The first to ask may have been rewritten. With nothing in common it is another, such as a new guardrail.
            is_rewritten = is_first and max(text, shared if either or is_alone else 0) >= ALIKE
            return 1 + text + shared if is_alike or is_rewritten or text == 1 else 0

        scores = [list(map(score, trial)) for trial in self._trials]
        least = max(max(map(max, scores), default=0) - _AS_ALIKE, 1)
        pairs = (zip(trial, found, strict=True) for trial, found in zip(self._trials, scores, strict=True))
        return list(filter(None, ([old for old, value in trial if value >= least] for trial in pairs)))

    def _lines(self, prompt: Prompt, section: Section) -> Lines:
        lines = prompt.lines(section)
        if not self._varying:
            return lines
        return tuple(plain if (plain := without_ids(line)) in self._varying else line for line in lines)

    def _compared(
        self, trials: list[list[Prompt]], section: Section, lines: Lines, *, is_same_text: bool
    ) -> text_edits.TextChanges:
        # A tool's short result is its answer. Only a document, such as a skill, is edited.
        if section.where.startswith("the result") and len(list(filter(str.strip, lines))) < 3:
            return text_edits.TextChanges([], has_more=False)
        versions = [
            list(dict.fromkeys(self._lines(old, section) for old in trial if section in old.sections))
            for trial in trials
        ]
        return text_edits.changes(versions, lines, is_same_text=is_same_text)

    def _text_edit(self, section: Section, block: Block, lines: Lines, raw: Lines) -> TextEdit:
        before, (left, after, right) = "\n".join(block.before), block.within(lines)
        after = without_ids(after) if mark("id") in before else after
        restored = _filled(before, after, block.within(raw)[1])
        # So that a template's edit is one edit, and not one for each case.
        if self._input and self._input in before and self._input in after:
            before, after = before.replace(self._input, _INPUT), after.replace(self._input, _INPUT)
        edit = Edit(where=section.where, before=before, after=after)
        if not raw:
            edit = replace(edit, untested="the request has no place for it")
        elif restored is None or not _are_in_step(block, lines, raw):
            edit = replace(edit, untested=_NOT_STORED)
        elif block.before:
            block = block._replace(before=tuple(restored.split("\n")))
        above, below = lines[max(block.start - 1, 0) : block.start], lines[block.end : block.end + 1]
        return TextEdit(edit, section, block, Neighbours("".join(above), "".join(below), left, right))


def _are_in_step(block: Block, lines: Lines, raw: Lines) -> bool:
    """A value that is left out may have held the end of a line or of a sentence."""
    if len(raw) != len(lines):
        return False
    return not block.part or len(sentences(raw[block.start])) == len(sentences(lines[block.start]))


def _setup_edits(trials: list[list[Prompt]], new: Prompt) -> Iterator[tuple[Edit, Undo | None]]:
    found = [min((dict(setup_edits(old, new)) for old in trial), key=len) for trial in trials]
    for edit, undo in found[0].items() if found else ():
        if all(edit in others for others in found):
            is_stored = edit.untested or not re.search(LEFT_OUT, edit.before)
            yield edit if is_stored else replace(edit, untested=_NOT_STORED), undo


def prompt_of(answer: Answer) -> Prompt | None:
    body = jsontext.opened(answer.request)
    return Prompt(answer.url, body) if isinstance(body, dict) and re.search(GENERATES, answer.url) else None


def _repeats(lines: Lines, said: Callable[[], str]) -> bool:
    """Some agents put the model's earlier words into their prompt."""
    words = {line.strip() for line in said().splitlines()}
    return any(len(word) >= _SHORTEST and word in line for word in words for line in lines)


def _filled(before: str, after: str, raw_after: str) -> str | None:
    """`before`, with the values that are left out of it taken from this request, if the new lines have them all."""
    if not (wanted := re.findall(LEFT_OUT, before)):
        return before
    names = re.findall(LEFT_OUT, after)
    match = re.fullmatch("(.*?)".join(map(re.escape, re.split(LEFT_OUT, after))), raw_after) if len(names) < 9 else None
    if not match or wanted != names:
        return None
    values = iter(match.groups())
    return re.sub(LEFT_OUT, lambda _: next(values), before)
