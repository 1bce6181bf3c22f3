"""Every guess from words. A guess can add a doubt, and never settles one."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from ci_eval.evidence.tool_names import is_glob, is_named, name_fit
from ci_eval.model.record import Entry, Gap, ToolCall, TrialRecord
from ci_eval.text import jsontext
from ci_eval.text.wording import count, quote

_NAME = r"([\w.\-]{1,200})"
# How chat templates mark a call. These are calls whatever they name.
_MARKED = (
    rf"""(?:<function=|<invoke name=["']|\[TOOL_CALLS\]\s*(?=\w)|\bto=(?=functions\.)|tool▁sep｜>){_NAME}"""
    rf"""|(?:<\|?(?:tool_calls?|function_call|python_tag)\|?>|\[TOOL_CALLS\])\s*[\[{{][^<]{{0,2000}}?"name":\s*"{_NAME}"""
    rf"""|(?:<tool_call>|<\|tool_call_begin\|>)\s*{_NAME}\s*[<(:{{]"""
)
_CODE = rf"""(?<![\w.\-]){_NAME}\((?=\s*(?:\w+\s*=|[{{"'\d]))"""
_NAMED = rf"""["'](?:name|tool|tool_name|function|action|recipient_name)["']\s*:\s*["']{_NAME}["']"""
# These are calls only if they name a tool.
_UNMARKED = rf"""{_NAMED}|^\s*Action:\s*{_NAME}|{_CODE}|^\W{{0,3}}{_NAME}(?=\(\)\W*$|\s*\{{")|<{_NAME}[\s>]"""
# What agents that prompt for their calls ask the model to write. An answer seldom looks like this.
_PROMPTED = (
    rf"""^\s*Action:\s*{_NAME}\s*^\s*Action Input:"""
    rf"""|{_NAMED}\s*,\s*["'](?:arguments|args|parameters|action_input|tool_input)["']\s*:"""
)
# With any arguments, or none. "order(s)" is prose.
_ANY_CODE = rf"(?<![\w.\-]){_NAME}\((?!s\))"
# These end an agent's loop.
_ANSWERS = "final_answer", "final_result", "print"
# Codex's tools as its output names them, and as its model does.
_CODEX_TOOLS = {
    "command_execution": ("exec_command", "shell_command", "shell"),
    "file_change": ("apply_patch",),
    "collab_tool_call": ("spawn_agent",),
}


def calls_left_as_text(events: Sequence[Entry | ToolCall], offered: Collection[str]) -> list[Gap]:
    """Calls that a model wrote in its text, and that no server parsed."""
    called = {event.name for event in events if isinstance(event, ToolCall)}
    names: list[str] = []
    for place, event in enumerate(events):
        if isinstance(event, ToolCall) or event.role != "assistant":
            continue
        if marked := _marked_calls(event.text):
            # Some servers parse a call and leave its markup in the text too.
            following = takewhile(lambda other: isinstance(other, ToolCall), events[place + 1 :])
            parsed = {call.name for call in following if isinstance(call, ToolCall)}
            names += [name for name in marked if name not in parsed]
        names += [name for name in _unmarked_calls(event.text, offered) if name not in called]
    return [Gap("calls", f"The model wrote a call to {quote(name, 80)} as text.") for name in names[:10]]


def may_have_run_text(record: TrialRecord, patterns: Sequence[str] | None) -> str | None:
    """Why the agent may have made a call that its model did not ask for in the usual way."""
    return _mentioned(record, patterns) or _written(record, patterns) or _left_out_by_codex(record, patterns)


def _left_out_by_codex(record: TrialRecord, patterns: Sequence[str] | None) -> str | None:
    """Its model asks for a tool under another name than the output gives it, and often in the code of an `exec`."""
    for shown_as, names in _CODEX_TOOLS.items():
        if patterns is not None and not any(is_named(pattern, shown_as) for pattern in patterns):
            continue
        for calls in (turn.tool_calls for turn in record.each_turn):
            code = " ".join(jsontext.as_text(call.arguments) for call in calls if call.name == "exec")
            asked = len(re.findall(rf"tools\W+({'|'.join(names)})\b", code))
            # A check of all calls sees these anyway, and other agents have tools of the same names.
            asked += sum(call.name in names for call in calls) if patterns and shown_as in patterns else 0
            if asked > (shown := sum(call.name == shown_as for call in calls)):
                return f'It asked Codex for {count(asked, "call")} to "{shown_as}", and the output shows {shown}.'
    return None


def _mentioned(record: TrialRecord, patterns: Sequence[str] | None) -> str | None:
    """Some agents run a call that the model wrote as text, or as code."""
    offered = list(record.offered or ())
    texts = [("", entry.text) for entry in record.transcript if entry.role == "assistant"]
    texts += [(call.name, jsontext.as_text(call.arguments or "")) for call in record.tool_calls]
    for pattern in offered if patterns is None else patterns:
        # A glob would match ordinary words, so it stands for the tools on offer where there are any.
        for name in [name for name in offered if is_named(pattern, name)] or [pattern]:
            for owner, text in () if name in _self_recording(record) else texts:
                if not is_named(name, owner) and _is_in(name, text):
                    where = f"the arguments of {quote(owner, 80)}" if owner else "its text"
                    return f"It also wrote {quote(name, 80)} in {where}, which the agent may have run as a call."
    return None


def _written(record: TrialRecord, patterns: Sequence[str] | None) -> str | None:
    """A call to a tool that is not on offer, so that we have no name to look for."""
    for turn in record.each_turn:
        said = [entry for entry in turn.transcript if entry.role == "assistant"]
        # The agent's reply may follow the model's last message, as a form of it.
        last = [entry for entry in said if entry.agent][-1:] + said[-1:]
        for entry in said:
            if patterns is None:
                is_last = any(entry is other for other in last)
                names = _likely_calls(entry.text, may_be_run=not record.offered and not is_last)
            else:
                names = [name for name in _possible_calls(entry.text) if any(name_fit(p, name) for p in patterns)]
            if names := [name for name in names if name not in _self_recording(record)]:
                return f"It also wrote a call to {quote(names[0], 80)} as text, which the agent may have run."
    return None


def _self_recording(record: TrialRecord) -> set[str]:
    """However these are called, the record shows it."""
    return {call.name for call in record.tool_calls if call.source == "manual"}


def _is_in(name: str, text: str) -> bool:
    if is_glob(name):
        return any(is_named(name, word) for word in re.findall(r"\w+", text))
    # In JSON, a line may begin straight after the n of its escape.
    return bool(re.search(rf"(?i)(?:(?<![a-z0-9])|(?<=\\[nrt])){re.escape(name)}(?![a-z0-9])", text))


def _marked_calls(text: str) -> list[str]:
    """The tools that this text calls in a chat template's own markup."""
    return list(_names(_MARKED, text)) if "<" in text or "[TOOL_CALLS]" in text or "to=functions" in text else []


def _unmarked_calls(text: str, offered: Collection[str]) -> list[str]:
    """The tools on offer that this text seems to call. Merely mentioning one is no call."""
    if not any(name in text for name in offered):
        return []
    names = (name if name in offered else name.rpartition(".")[2] for name in _possible_calls(text))
    return [name for name in names if name in offered]


def _possible_calls(text: str) -> Iterator[str]:
    """Each name that stands where that of a tool would."""
    return _names(_UNMARKED, text)


def _likely_calls(text: str, *, may_be_run: bool) -> list[str]:
    """For when the tools' names are not known. Code counts only if the text `may_be_run`."""
    names = _names(f"{_PROMPTED}|{_ANY_CODE}" if may_be_run or "final_answer(" in text else _PROMPTED, text)
    return [name for name in names if name not in _ANSWERS]


def _names(pattern: str, text: str) -> Iterator[str]:
    for match in re.finditer(pattern, text, re.MULTILINE):
        yield match[match.lastindex or 0].removeprefix("functions.")
