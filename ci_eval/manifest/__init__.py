"""From manifest files to Suites."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ci_eval import limits
from ci_eval.errors import NO_KEY, Located, RunError
from ci_eval.manifest import environment, prompts
from ci_eval.manifest.cases import CaseReader
from ci_eval.manifest.definitions import ManifestKeys
from ci_eval.manifest.fingerprints import digest_of
from ci_eval.manifest.problems import Problems, refusal
from ci_eval.manifest.reusing import ReuseKeys
from ci_eval.manifest.suite import Case, Endpoint, Suite
from ci_eval.syntax import documents, shapes
from ci_eval.syntax.options import read_partly
from ci_eval.syntax.shapes import Invalid, Problem, line_of, plain
from ci_eval.system import files
from ci_eval.targets import TARGET
from ci_eval.text import credentials, masking
from ci_eval.text.wording import quote

_NAMES = ("evals.yaml", "evals.yml")
_ENDINGS = tuple(f".{name}" for name in _NAMES)
# Gives a file's document, as `documents.load` does.
Read = Callable[[Path, list[Problem]], Any]
# Gives the variables whose keys a suite's stored answers were asked with.
KeyVariables = Callable[[ReuseKeys], Iterable[str]]


def find(paths: Sequence[str]) -> list[Path]:
    if not paths:
        default = next((name for name in (*_NAMES, "evals") if Path(name).exists()), None)
        if not default:
            raise RunError(
                "There is no evals.yaml or evals/ here. Name a manifest, or run `ci-eval init` to write one."
            )
        paths = [default]
    found: list[Path] = []
    for path in map(Path, paths):
        inside = sorted(_manifests_in(path))
        if path.is_dir() and not inside:
            raise RunError(f"{files.shown(path)}: the folder has no evals.yaml or *.evals.yaml")
        found += inside or [path]
    return list({path.resolve(): path for path in found}.values())


def _manifests_in(top: Path) -> Iterator[Path]:
    for folder, children, names in os.walk(top):
        # Workflows and installed packages have files of the same name.
        children[:] = [name for name in children if name[0] != "." and name not in ("node_modules", "site-packages")]
        yield from (Path(folder, name) for name in names if name[0] != "." and f".{name}".endswith(_ENDINGS))


def load(
    paths: Sequence[Path], read: Read = documents.load, key_variables: KeyVariables = lambda reuse: ()
) -> list[Suite]:
    """Raises RunError with every mistake in all of them."""
    suites: list[Suite] = []
    causes: list[str | Located] = []
    ids: dict[str, tuple[str, int]] = {}
    for path in paths:
        problems = Problems(files.shown(path))
        token = shapes.folder.set(path.parent)
        try:
            suite = _load(path, read, key_variables, problems, ids)
            suites += [suite] if suite else []
        except Invalid as error:
            problems.add(error.problems)
        except RunError as error:
            causes += error.causes
        finally:
            shapes.folder.reset(token)
        causes += problems.causes()
    if causes:
        raise refusal(causes)
    return suites


def _load(
    path: Path, read: Read, key_variables: KeyVariables, problems: Problems, ids: dict[str, tuple[str, int]]
) -> Suite | None:
    found: list[Problem] = []
    document = read(path, found)
    if document is None:
        raise Invalid("the manifest is empty. It needs `target` and `cases`.")
    keys, mistakes = read_partly(ManifestKeys, document)
    problems.add(found + mistakes)

    variables = environment.load(path.parent)
    # A fork's secret is the empty string. With a stand-in, clients start and get as far as the stored answers.
    missing_keys = {
        name for name in (key_variables(keys.reuse) if keys.reuse else ()) if not variables.get(name, "").strip()
    }
    variables |= {name: NO_KEY + name for name in missing_keys}
    agents_variables = environment.for_agent(variables)
    target = _endpoint(document, "target", agents_variables, problems)
    judge = _endpoint(document, "judge", variables, problems)
    simulator = _endpoint(document, "simulator", variables, problems)
    reader, cases = CaseReader(keys, problems), list[Case]()
    for index, node in enumerate(entries := keys.given.get("cases", ())):
        for case in reader.cases(node, line_of(entries, index) or 1):
            place = case.row or (problems.file, case.line)
            if case.id in ids:
                file, line = ids[case.id]
                repeat = [Problem(case.line, f"the id {quote(case.id)} is already used at {file}:{line}")]
                if case.row:
                    problems.add_row(case.row, repeat)
                else:
                    problems.add(repeat)
            ids.setdefault(case.id, place)
            cases.append(case)
            # No record holds the context, but a reply or a check's message may quote it.
            credentials.remember(case.context)
        if len(ids) > limits.CASES:
            raise Invalid(Problem(line_of(entries, index), f"more cases than the limit of {limits.CASES:,}"))
    if problems.count and target and target.unset:
        raise RunError(*target.unset)
    if not target:
        return None
    problems.add(_unplayable(target, cases))
    problems.add(prompts.unfilled(target, [judge, simulator], cases))
    masking.keep([case.id for case in cases] + [tag for case in cases for tag in case.tags] + reader.checks.names)
    endpoints = [(found.identity, found.described) for found in (target, judge, simulator) if found]
    written = {key: value for key, value in document.items() if key != "concurrency"}
    fingerprint = digest_of([repr(plain(written)), endpoints])
    # Trials might share a database.
    is_shared = "concurrency" not in keys.given and any(c.world and (c.world.setup or c.world.state) for c in cases)
    return Suite(
        name=keys.name,
        file=problems.file,
        folder=path.parent,
        variables=agents_variables,
        target=target,
        judge=judge,
        simulator=simulator,
        concurrency=1 if is_shared else keys.concurrency,
        cases=cases,
        fingerprint=fingerprint,
        reuse=keys.reuse,
        missing_keys=frozenset(missing_keys),
    )


def _unplayable(endpoint: Endpoint, cases: list[Case]) -> list[Problem]:
    for case in cases:
        if case.fakes and (fault := endpoint.target.fault_in_fakes(list(case.fakes))):
            return [Problem(case.line, fault, "fakes")]
        if case.user and endpoint.target.kind == "recorded":
            return [Problem(case.line, "a recording cannot answer a simulated user. Write its `turns`.", "user")]
        if case.world and case.world.has_state and endpoint.target.kind == "recorded":
            return [Problem(case.line, "a recording changes nothing, so its state would prove nothing", "world")]
    return []


def _endpoint(document: Any, key: str, variables: dict[str, str], problems: Problems) -> Endpoint | None:
    if key not in document:
        return None
    unset: list[Problem] = []
    line = line_of(document, key)
    node = environment.substitute(document[key], variables, unset, line)
    try:
        target = TARGET.read(node)
    except Invalid as error:
        problems.add(error.at(line, key))
        return None
    masking.add_environment(getattr(target, "env", {}))
    credentials.remember(plain(node))
    # As written, so that a new port or key is the same judge. A new model or prompt is not.
    identity = {name: value for name, value in plain(document[key]).items() if name not in ("api_key", "headers")}
    identity |= {"chat": target.value, "system_file": target.system_file} if target.kind == "chat" else {}
    if key != "target":
        # Its answer is a JSON object of no provider's shape.
        target = target.replacing(structured=True, role=key)
    missing = tuple(Located(problems.file, problem.line, f"{key}: {problem}") for problem in unset)
    return Endpoint(target, problems.file, line, missing, identity, environment.described(node))
