"""How a case differs from the baseline's. Lowering the bar is an easy way to go green, so that is always shown."""

from collections import Counter
from collections.abc import Iterator

from ci_eval.manifest.fingerprints import digest_of
from ci_eval.model.results import CaseResult
from ci_eval.run.cases import RunCase
from ci_eval.text.wording import contrast

# These only choose a word, so a short digest will do.
_DIGITS = 8
_SHOWN = 60


def part_hashes(each: RunCase) -> dict[str, str]:
    case = each.case
    parts = {
        "context": case.context,
        "world": case.world and case.world.identity,
        "fakes": case.fakes,
        "user": case.user and [case.user.instructions, case.user.max_turns],
    }
    if not (given := {name: value for name, value in parts.items() if value is not None}):
        return {}
    return {name: digest_of(value)[:_DIGITS] for name, value in {"input": case.inputs, **given}.items()}


def between(old: CaseResult, new: CaseResult, each: RunCase) -> list[str]:
    return [*_rates(old, new), *_parts(old, new, each), *_code(old, new), *_gates(old, each)]


def _rates(old: CaseResult, new: CaseResult) -> Iterator[str]:
    if old.pass_rate is not None and old.pass_rate != new.pass_rate:
        yield f"pass_rate: {_rate(old.pass_rate)} → {_rate(new.pass_rate)}"
    # A run that selects only some of a dataset's rows has none.
    if new.row_pass_rate and old.pass_rate is not None and (old.row_pass_rate or 1) != new.row_pass_rate:
        yield f"row_pass_rate: {_rate(old.row_pass_rate)} → {_rate(new.row_pass_rate)}"


def _rate(rate: float | str | None) -> str:
    return rate if isinstance(rate, str) else "none" if rate is None else f"{rate:g}"


def _parts(old: CaseResult, new: CaseResult, each: RunCase) -> Iterator[str]:
    if old.input_hash == new.input_hash:
        return
    # A report that does not store `pass_rate` has no digests of the parts either.
    if old.pass_rate is None:
        yield _input(old, each) or "its input, context, world, fakes or user"
        return
    before, after = old.part_hashes, new.part_hashes
    differing = [name for name in before | after if name != "input" and before.get(name) != after.get(name)]
    is_input = before["input"] != after["input"] if "input" in before and "input" in after else not differing
    if shown := _input(old, each) if is_input or not (before and after) else None:
        yield shown
    elif is_input:
        yield "its input"
    yield from (f"its {name}" for name in differing)
    if not is_input and not differing:
        yield "its simulator"


def _input(old: CaseResult, each: RunCase) -> str | None:
    """The first message that differs, where the baseline's record shows one."""
    trial = next((trial for trial in old.trials if not trial.masked), None)
    for turn, now in zip(trial.run.load().each_turn if trial else (), each.case.inputs, strict=False):
        if isinstance(turn.input, str) and isinstance(now, str) and turn.input != now:
            return "its input: " + " → ".join(contrast(turn.input, now, _SHOWN))
    return None


def _code(old: CaseResult, new: CaseResult) -> Iterator[str]:
    names = (name for name, digest in new.hook_hashes.items() if old.hook_hashes.get(name, digest) != digest)
    # A check's script is listed under "command" and a digest.
    yield from dict.fromkeys(f"the code of its {name.split()[0]}" for name in names)


def _gates(old: CaseResult, each: RunCase) -> Iterator[str]:
    if old.gates_hash == each.gates_hash:
        return
    before: Counter[str] = Counter()
    for trial in old.trials:
        before |= Counter(check.title for check in trial.checks if check.severity == "gate")
    after = Counter(check.label or check.kind for check in each.case.all_checks() if check.severity == "gate")
    yield from (f"gate removed: {title}" for title in before - after)
    yield from (f"gate added: {title}" for title in after - before)
    if before == after:
        yield f"gate changed: {' or '.join(after)}"
