"""One trial in a terminal: in brief, or with -v the whole conversation."""

import sys
from typing import Any

import click

from ci_eval.model.record import TrialRecord
from ci_eval.report import digest
from ci_eval.report.escaping import for_log, one_line
from ci_eval.text import jsontext

_LABELS = {"assistant": "agent", "gap": "unseen", "log": "printed", "metadata": "data"}
_DIM = ("thought", "gap", "log", "metadata")


class Lines:
    """Text with colour codes, in which nothing is a command to a terminal or a CI runner."""

    def __init__(self, verbose: bool = False) -> None:
        self.lines: list[str] = []
        self.verbose = verbose
        self.most, self.width = (sys.maxsize, 20_000) if verbose else (20, 400)

    def add(self, text: str = "", **style: Any) -> None:
        text = for_log(text)
        self.lines.append(click.style(text, **style) if style else text)

    def heading(self, text: str) -> None:
        self.add()
        self.add(text, bold=True)

    def field(self, name: str, text: str, **style: Any) -> None:
        self.whole_field(name, digest.shortened(text, self.width), **style)

    def whole_field(self, name: str, text: str, **style: Any) -> None:
        first, *rest = text.strip("\n").split("\n")
        self.add(f"    {name + ':':<8} {first}".rstrip(), **style)
        for line in rest:
            self.add(f"           │ {line}".rstrip(), **style)

    def items(self, name: str, items: list[str], total: int, **style: Any) -> None:
        more = [f"and {total - len(items):,} more"] if total > len(items) else []
        for index, item in enumerate([*items, *more]):
            self.add(f"    {'' if index else name + ':':<8} {one_line(item)}", **style)

    def text(self) -> str:
        return "\n".join(self.lines).lstrip("\n").replace("\n\n\n", "\n\n")


def show_run(out: Lines, record: TrialRecord) -> None:
    if out.verbose:
        _conversation(out, record)
    else:
        for turn in record.each_turn:
            out.field("input", jsontext.as_text(turn.input))
            _answer(out, turn)
            if turn.log:
                out.field("printed", "\n".join(turn.log[-out.width :].split("\n")[-8:]), dim=True)
    _changes(out, record)


def show_baseline(out: Lines, record: TrialRecord) -> None:
    out.add("    On the base branch:", dim=True)
    (_conversation if out.verbose else _answer)(out, record, dim=True)
    _changes(out, record, dim=True)


def _answer(out: Lines, record: TrialRecord, **style: Any) -> None:
    for text in digest.said_earlier(record)[-out.most :]:
        out.field("said", text, **style)
    if record.reply or not record.crashed:
        out.field("reply", record.reply, **style)
    calls = [digest.call_text(call, out.width // 4) for call in record.tool_calls[: out.most]]
    if calls or not record.crashed:
        out.items("calls", calls or [digest.no_calls(record)], len(record.tool_calls), **style)


def _conversation(out: Lines, record: TrialRecord, **style: Any) -> None:
    events, turn = digest.events(record), 0
    for event in events:
        if event.turn != turn and events[-1].turn > 1:
            turn = event.turn
            out.add(f"    Turn {turn}", **style, underline=True)
        by = f"[{one_line(event.agent)}] " if event.agent else ""
        if event.call:
            kind, text = digest.outcome_of(event.call)
            out.whole_field("call", by + digest.call_text(event.call, out.width), **style, fg="cyan")
            out.field("error" if kind == "error" else "result", text, dim=True)
        else:
            shade = {"dim": True} if event.kind in _DIM else style
            out.field(_LABELS.get(event.kind, event.kind), by + event.text, **shade)


def _changes(out: Lines, record: TrialRecord, **style: Any) -> None:
    if isinstance(record.changes, list):
        shown = [digest.change_text(change, out.width // 4) for change in record.changes[: out.most]]
        total = digest.count_changes(record)
        out.items("changed", shown or ["too much to store" if total else "nothing"], total if shown else 0, **style)
