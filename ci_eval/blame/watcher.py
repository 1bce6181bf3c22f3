"""Noting the edits in one trial's requests as they are made, and undoing some of them."""

import copy
import threading
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ci_eval.blame import text_edits
from ci_eval.blame.edits import EditFinder, Found, Neighbours, prompt_of
from ci_eval.blame.prompts import LATER, OPENING, Prompt
from ci_eval.model.answers import Answer
from ci_eval.model.edits import Edit
from ci_eval.reuse.requests import Request, finder_for
from ci_eval.reuse.rules import MatchRules

if TYPE_CHECKING:
    from ci_eval.evidence.exchange import Exchange


class EditWatcher:
    """With `kept`, every other edit is undone. `baseline` gives the answers of each of the case's stored trials."""

    def __init__(
        self,
        baseline: Callable[[], Sequence[Sequence[Answer]]],
        input: object,
        rules: MatchRules,
        *,
        kept: Collection[Edit] | None = None,
        replays_baseline: bool = False,
        has_user: bool = False,
    ) -> None:
        self._replays_baseline = replays_baseline
        # A simulated user's words are no edit.
        self._of_user = {LATER, *([] if input else [OPENING.where])} if has_user else set()
        self._baseline, self._input, self._rules, self._kept = baseline, input, rules, kept
        self._lock, self._values = threading.Lock(), finder_for(rules)
        self._earlier: list[Exchange] = []
        self._rewritten: list[Exchange] = []
        self.edits: dict[Edit, Neighbours] = {}
        # Whether each request that was sent differed from the baseline's only in the edits that were kept.
        self.is_restored = True

    def begin(self, session_id: str, folder: str | None) -> None:
        self._values = finder_for(self._rules, session_id, folder)

    @cached_property
    def _finder(self) -> EditFinder:
        return EditFinder(self._baseline(), self._input)

    def see(self, exchange: "Exchange", *, is_stored: bool) -> None:
        with self._lock:
            if not (is_stored and self._replays_baseline):
                self._compare(exchange)
            self._earlier.append(exchange)

    def _compare(self, exchange: "Exchange") -> None:
        new = prompt_of(self._request(exchange).unanswered)
        if not new:
            self.is_restored = False
            return
        raw = Prompt(exchange.url, copy.deepcopy(exchange.request))
        found = self._finder.find(new, raw, self._said, is_first=not self._earlier)
        found = found._replace(texts=[each for each in found.texts if each.section.where not in self._of_user])
        self.edits |= {each.edit: each.neighbours for each in found.texts}
        self.edits |= {edit: Neighbours() for edit, _ in found.others}
        self.is_restored &= not found.has_more and not any(edit.untested for edit in found.edits)
        if self._kept is not None and (undone := {e for e in found.edits if not e.untested}.difference(self._kept)):
            _undo(raw, found, undone)
            exchange.rewrite(raw.url, raw.body)
            self._rewritten.append(exchange)
        if self._kept is not None and not self._kept and not self._earlier:
            # What is no edit may differ too, such as an example's answer, an image, a header or the order of the tools.
            request, keys = self._request(exchange), {old.key for trial in self._baseline() for old in trial}
            self.is_restored &= request.key in keys or request.earlier_key in keys

    def _request(self, exchange: "Exchange") -> Request:
        return Request("target", exchange, self._values, self._rules.variables)

    @property
    def was_refused(self) -> bool:
        """Whether the provider refused a request in which something had been undone."""
        return any(each.status // 100 == 4 and not each.outage for each in self._rewritten)

    def _said(self) -> str:
        return "\n".join(each.answer.reply for each in self._earlier if each.ended and each.answer)


def _undo(prompt: Prompt, found: Found, edits: Collection[Edit]) -> None:
    for section, places in prompt.sections.items():
        if blocks := [each.block for each in found.texts if each.section == section and each.edit in edits]:
            text_edits.undo(places, blocks)
    for edit, undo in found.others:
        if undo and edit in edits:
            undo(prompt)
