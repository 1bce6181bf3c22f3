"""What a run says when a case needs the model, and there is no key to ask it with."""

import shlex
from collections.abc import Iterable, Mapping

from ci_eval.errors import CapReached, RunError
from ci_eval.manifest.suite import Suite
from ci_eval.proxy.providers import PROVIDERS
from ci_eval.run.cases import RunCase
from ci_eval.run.settings import Settings
from ci_eval.system import files
from ci_eval.text.wording import count, listed

_MOST_CAUSES = 3


def needs_model(
    differences: Mapping[RunCase, str | None], unplayed: Iterable[RunCase], settings: Settings
) -> CapReached:
    """Each case has how its request differed, if it had a stored one to differ from."""
    differences = {each: None for each in unplayed if each.suite.missing_keys and not each.stored} | {**differences}
    sharing: dict[str, list[str]] = {}
    for each in sorted(differences, key=lambda each: (each.suite.file, each.case.line, each.id)):
        lack = "It needs more trials than are stored." if each.stored else "There are no stored answers for it."
        sharing.setdefault(differences[each] or each.not_reused or lack, []).append(each.id)
    suites = list(dict.fromkeys(each.suite for each in differences))
    names = sorted({name for suite in suites for name in suite.missing_keys})
    need = f"{count(len(differences), 'case')} {'needs' if len(differences) == 1 else 'need'} the model"
    lines = [f"{need}, and {listed(names)} {'are' if names[1:] else 'is'} not set, so nothing was sent."]
    ranked = sorted(sharing.items(), key=lambda item: -len(item[1]))
    lines += [f"{listed(ids, 3)}: {cause}" for cause, ids in ranked[:_MOST_CAUSES]]
    return CapReached("\n".join([*lines, *(_remedy(suite, settings) for suite in suites)]))


def _remedy(suite: Suite, settings: Settings) -> str:
    if settings.record:
        return "Set the key. If the model no longer needs one, add --fresh."
    command = _command(suite, settings)
    if not (file := suite.answers_file):
        return f"Set the key, or add `file` to `reuse` in {suite.file} and commit what `{command}` writes."
    return f"Where the key is set, run `{command}`, and commit {files.shown(file)}."


def _command(suite: Suite, settings: Settings) -> str:
    """With the flags that decide how many trials a case needs."""
    words = ["ci-eval", "check", "--record", *([] if suite.file == "evals.yaml" else [suite.file])]
    words += ["--repeat", str(settings.repeat)] if settings.repeat else []
    words += [flag for flag, is_set in [("--all-trials", settings.all_trials), ("--strict", settings.strict)] if is_set]
    return shlex.join(words)


def require_some_key(suite: Suite, settings: Settings) -> None:
    """For a suite with no answers yet, which therefore do not say whether its model needs a key."""
    names = (name for provider in PROVIDERS.values() for name in provider.key_variables)
    has_own = any(not each.unset and {"api_key", "headers"} & each.target.given.keys() for each in suite.endpoints)
    if suite.answers_file and not has_own and not any(suite.variables.get(name, "").strip() for name in names):
        raise RunError(
            f"{files.shown(suite.answers_file)} has not been recorded, and no key is set, so nothing was sent. "
            f"Where the model can be reached, run `{_command(suite, settings)}`, and commit that file."
        )
