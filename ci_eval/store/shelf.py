"""Large runs wait in a temporary file, so memory grows with the number of trials and not with their size."""

import functools
import threading
from typing import IO, Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from ci_eval.errors import RunError
from ci_eval.model.answers import Answer
from ci_eval.model.record import Gap, Shelved, Status, TrialRecord, Usage
from ci_eval.model.results import Before, CaseResult, Trial
from ci_eval.system.process import scratch_file

_LARGE_BYTES = 2048
_TURN = TrialRecord()
_lock = threading.Lock()


class _Ending(Struct):
    """What stays at hand of a run."""

    status: Status = "completed"
    error: str | None = None
    usage: Usage | None = None
    cost: float | None = None
    seconds: float = 0.0
    calls_complete: bool = False
    crashed: bool = False
    turns: list[Raw] = []


class _Label(Struct):
    """What stays at hand of an answer."""

    role: str = "target"


_encode = msgspec.json.Encoder().encode
_ENDING, _LABELS = msgspec.json.Decoder(_Ending), msgspec.json.Decoder(list[_Label])
_RUN, _ANSWERS = msgspec.json.Decoder(TrialRecord), msgspec.json.Decoder(list[Answer])


@functools.cache
def _file() -> IO[bytes]:
    return scratch_file()


class Spot:
    """Where the JSON of a run lies, followed by that of its trial's answers."""

    __slots__ = ("_offset", "_sizes")

    def __init__(self, run: Any, answers: Any) -> None:
        self._sizes = len(run), len(answers)
        with _lock:
            self._offset = _file().seek(0, 2)
            if _file().write(b"".join([run, answers])) != sum(self._sizes):
                raise OSError("the disk is full")

    def parts(self) -> tuple[bytes, bytes]:
        with _lock:
            _file().seek(self._offset)
            return _file().read(self._sizes[0]), _file().read(self._sizes[1])

    def run(self) -> TrialRecord:
        try:
            return _RUN.decode(self.parts()[0])
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            reason = f"The stored run is corrupt: {error}"
            gaps = Gap("response", reason), Gap("text", reason), Gap("calls", reason)
            return TrialRecord(status="error", error=reason, gaps=gaps, crashed=True)

    def answers(self) -> list[Answer]:
        try:
            return _ANSWERS.decode(self.parts()[1])
        except (msgspec.DecodeError, UnicodeError) as error:
            raise RunError(f"The baseline's stored answers are corrupt: {error}. Run with --fresh.") from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spot) and self._sizes == other._sizes and self.parts() == other.parts()


def _kept(run: Any, answers: Any = b"[]") -> tuple[TrialRecord, list[Answer]]:
    """From the JSON of each, on the shelf if they are large and there is room."""
    if len(run) + len(answers) >= _LARGE_BYTES:
        try:
            ending = _ENDING.decode(run)
            shelved = _retyped(Shelved, ending, turns=(_TURN,) * len(ending.turns), spot=Spot(run, answers))
            return shelved, [Answer("", "", "", label.role) for label in _LABELS.decode(answers)]
        except OSError:
            pass
    return _RUN.decode(run), _ANSWERS.decode(answers)


def put(trial: Trial) -> None:
    """In place."""
    if not isinstance(trial.run, Shelved):
        run = _encode(trial.run)
        if trial.answers or len(run) >= _LARGE_BYTES:
            trial.run, trial.answers = _kept(run, _encode(trial.answers))


def put_before(before: Before) -> None:
    if not isinstance(before.run, Shelved):
        before.run = _kept(_encode(before.run))[0]


class _RawTrial(Trial):
    run: Raw  # type: ignore[assignment]
    answers: Raw = Raw(b"[]")  # type: ignore[assignment]


class _RawBefore(Before):
    run: Raw  # type: ignore[assignment]


class _RawCase(CaseResult):
    trials: list[_RawTrial]  # type: ignore[assignment]
    before: _RawBefore | None = None


_CASE, _RAW_CASE = msgspec.json.Decoder(CaseResult), msgspec.json.Decoder(_RawCase)


def decode_case(data: bytes) -> CaseResult:
    """Its large runs go straight to the shelf, and are read only when they are needed."""
    if len(data) < _LARGE_BYTES:
        return _CASE.decode(data)
    raw = _RAW_CASE.decode(data)
    case: CaseResult = _retyped(CaseResult, raw, trials=[])
    for trial in raw.trials:
        run, answers = _kept(trial.run, trial.answers)
        case.trials.append(_retyped(Trial, trial, run=run, answers=answers))
    if raw.before:
        case.before = _retyped(Before, raw.before, run=_kept(raw.before.run)[0])
    return case


def _retyped(kind: type, record: Struct, **changes: Any) -> Any:
    return kind(**msgspec.structs.asdict(record) | changes)


def encode_case(case: CaseResult) -> bytes:
    if is_at_hand(case):
        return _encode(case)
    before = case.before and replace(case.before, run=_raw(case.before.run)[0])
    return _encode(replace(case, trials=list(map(_with_raw_parts, case.trials)), before=before))


def _with_raw_parts(trial: Trial) -> Trial:
    """For encoding only."""
    if not isinstance(trial.run, Shelved):
        return trial
    run, answers = _raw(trial.run)
    return replace(trial, run=run, answers=answers if trial.answers else [])


def is_at_hand(case: CaseResult) -> bool:
    for trial in case.trials:
        if type(trial.run) is Shelved:
            return False
    return not (case.before and type(case.before.run) is Shelved)


def _raw(run: TrialRecord) -> tuple[Any, ...]:
    return tuple(map(Raw, run.spot.parts())) if isinstance(run, Shelved) else (run,)
