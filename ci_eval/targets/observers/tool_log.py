"""The file named in CI_EVAL_TOOL_LOG, to which an agent's processes append their calls."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ci_eval import limits
from ci_eval.evidence.observations import Manual, Observation, Unseen, parse
from ci_eval.formats.evidence import Evidence
from ci_eval.system.scratch import ScratchFolder
from ci_eval.targets.observers.base import Observer
from ci_eval.text import jsontext
from ci_eval.worker.recorder import LOG_VARIABLE
from ci_eval.worker.watched import LOG_KEY

_GAP = Unseen("The tool log could not be read.")


class ToolLog(Observer):
    def __init__(self) -> None:
        self._folder = ScratchFolder()
        self._path = Path(self._folder.path, "tool-calls.jsonl")
        # Not held open: on Windows, some runtimes could then not append to it.
        self._path.touch()
        self.files = [str(self._path)]

    def variables(self, inherited: Mapping[str, str]) -> Mapping[str, str]:
        return {LOG_VARIABLE: str(self._path)}

    def end(self) -> Evidence:
        if not (observations := self._take()):
            return Evidence(source="tool log")
        from ci_eval.evidence import hooks

        return replace(hooks.read(observations, waiting=False), source="tool log")

    def forget(self) -> None:
        self._take()

    def _take(self) -> list[Observation]:
        """The calls since the last time, as observations. What cannot be read is a gap."""
        try:
            # By name, since the agent may have replaced the file.
            if not (size := self._path.stat().st_size):
                return []
            data = self._path.read_bytes() if size <= limits.RESPONSE_BYTES else b"too large"
            self._path.write_bytes(b"")
        except OSError:
            return [_GAP]
        return [_observation(line) for line in data.split(b"\n") if line.strip()]

    def close(self) -> None:
        self._folder.remove()


def _observation(line: bytes) -> Observation:
    try:
        call = jsontext.parse(line.decode("utf-8-sig"))
    except ValueError as error:
        return Unseen(f"A line of the tool log is not JSON in UTF-8 ({error}).")
    if isinstance(call, dict) and LOG_KEY in call:
        return parse(jsontext.as_text(call[LOG_KEY]))
    return Manual(call) if isinstance(call, dict) else _GAP
