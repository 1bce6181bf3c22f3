"""`reuse.file`: the model's answers, committed with the code. A pull request writes it, so nothing in it is trusted."""

import base64
import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ci_eval import limits
from ci_eval.errors import Located, RunError
from ci_eval.model.answers import Answer
from ci_eval.model.large_values import LargeValues
from ci_eval.system import files, revision

VERSION = 1
_CONFLICT = re.compile(r"^(<{7}|={7}|>{7})( |$)", re.MULTILINE)
_START_AGAIN = "Restore it from git or delete it, and run `ci-eval check --record`."


class RecordedTrial(Struct, frozen=True, omit_defaults=True):
    # Only the next `--record` reads this, to know how many trials the gate will want.
    passed: bool
    answered: Annotated[str, Meta(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}Z\Z")] | None = None
    # Why it has no answers.
    unstored: str | None = None
    answers: list[Answer] = []


class RecordedCase(Struct, frozen=True, omit_defaults=True):
    # Digests of what the agent is sent, which finds a case that was renamed, and of what decides whether it passes.
    input: str
    gates: str
    trials: Annotated[list[RecordedTrial], Meta(min_length=1, max_length=2 * limits.REPEAT)]
    depends_on: dict[str, str] = {}
    # A digest of the examples that the judge got right before it gave its answers.
    examples: str = ""


class _Head(Struct, frozen=True):
    kind: Literal["ci-eval answers"]
    version: Annotated[int, Meta(ge=1)]


class Recording(_Head, frozen=True, omit_defaults=True):
    # From the file's own folder.
    manifest: str
    cases: dict[str, RecordedCase]
    # Those that no trial holds, such as the embeddings that an agent makes as it starts.
    lookups: list[Answer] = []

    @property
    def answers(self) -> list[Answer]:
        trials = (trial for case in self.cases.values() for trial in case.trials)
        return [answer for trial in trials for answer in trial.answers] + self.lookups

    @property
    def key_variables(self) -> set[str]:
        return {name for answer in self.answers for name in answer.credentials if name.isidentifier()}


def read(path: Path, *, merges: bool = False) -> Recording | None:
    """None if nothing has been recorded. A run that will write the file `merges` the two sides of a conflict."""
    name = files.shown(path)
    if not path.exists() or not (text := files.read_text(path, limits.FILE_BYTES)).strip():
        return None
    if not (mark := _CONFLICT.search(text)):
        return _decoded(text, name)
    # Git's own copies, since the lines between the marks may join one side's request to the other's answer.
    base, ours, theirs = revision.sides_of_conflict(path)
    if ours and theirs and merges:
        return _merged(_decoded(base, name).cases if base else {}, _decoded(ours, name), _decoded(theirs, name))
    remedy = "Run `ci-eval check --record`, which keeps both sides' answers." if ours and theirs else _START_AGAIN
    raise RunError(Located(name, text.count("\n", 0, mark.start()) + 1, f"has the marks of a merge conflict. {remedy}"))


def _merged(base: dict[str, RecordedCase], ours: Recording, theirs: Recording) -> Recording:
    """A case that both sides recorded again is ours."""
    changed = {id: case for id, case in ours.cases.items() if case != base.get(id)}
    return replace(ours, cases=ours.cases | theirs.cases | changed, lookups=[*ours.lookups, *theirs.lookups])


def _decoded(text: str, name: str) -> Recording:
    if text.startswith("version https://git-lfs"):
        raise RunError(f"{name}: is a Git LFS pointer. Check the repository out with LFS.")
    try:
        if (version := msgspec.json.decode(text, type=_Head).version) > VERSION:
            raise RunError(f"{name}: written in format {version} by a newer ci-eval. This one reads format {VERSION}.")
        recording = msgspec.json.decode(text, type=Recording)
        recording = replace(recording, cases={id: _restored(case) for id, case in recording.cases.items()})
        for answer in recording.answers:
            _require_readable(answer)
        return recording
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise RunError(f"{name}: is corrupt, or is no file of answers: {error}. {_START_AGAIN}") from None


def _require_readable(answer: Answer) -> None:
    try:
        if answer.is_base64:
            base64.b64decode(answer.body, validate=True)
    except ValueError as error:
        raise ValueError(f"an answer has `is_base64`, but its `body` is not Base64 ({error})") from None


def write(path: Path, manifest: str, cases: dict[str, RecordedCase], lookups: list[Answer]) -> bool:
    """Whether that changed it. Cases share no line, so git can merge two branches that recorded different ones."""
    recording = Recording(
        "ci-eval answers", VERSION, manifest, {id: _stored(cases[id]) for id in sorted(cases)}, lookups
    )
    data = msgspec.json.format(msgspec.json.encode(recording), indent=1) + b"\n"
    if len(data) > limits.FILE_BYTES:
        cause = f"would be larger than the limit of {limits.FILE_BYTES // limits.MIB} MiB. Split the manifest."
        raise RunError(f"{files.shown(path)}: {cause}")
    if path.exists() and files.read_text(path).encode() == data:
        return False
    files.write_atomically(path, data)
    return True


def _stored(case: RecordedCase) -> RecordedCase:
    large = LargeValues()
    return replace(case, trials=[replace(t, answers=list(map(large.stored, t.answers))) for t in case.trials])


def _restored(case: RecordedCase) -> RecordedCase:
    large = LargeValues()
    return replace(case, trials=[replace(t, answers=list(map(large.restored, t.answers))) for t in case.trials])
