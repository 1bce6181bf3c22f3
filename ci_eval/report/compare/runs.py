"""From report files to named runs."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ci_eval.model.report import Report
from ci_eval.report import digest
from ci_eval.report.escaping import one_line
from ci_eval.report.merging import merge

# For a model or an entry point, and for any other setting.
_LONGEST_NAME, _LONGEST_VALUE = 60, 24
# The role, and then the keys that lead to a value.
_Path = tuple[str, ...]


class Source(NamedTuple):
    file: str
    report: Report


def joined(sources: Sequence[Source]) -> list[Source]:
    """The shards of a run become one, which stands where the first of them did."""
    runs: list[list[Source]] = []
    for source in sources:
        if shards := next((run for run in runs if _belongs(source.report, run)), None):
            shards.append(source)
        else:
            runs.append([source])
    return [
        Source(run[0].file, merge([shard.report for shard in run])) if run[0].report.shard else run[0] for run in runs
    ]


def _belongs(report: Report, run: list[Source]) -> bool:
    first = run[0].report
    if not report.shard or not first.shard or any(other.report.shard == report.shard for other in run):
        return False
    mine, theirs = ((each.cut_from, each.commit, each.edits, each.targets) for each in (report, first))
    return report.shard[1] == first.shard[1] and mine == theirs


def names(sources: Sequence[Source]) -> list[str]:
    """What tells each run's targets from the others', or else its file."""
    settings = [_settings(source.report) for source in sources]
    paths = _telling([found for found in settings if found])
    labels = [", ".join(_label(path, found[path]) for path in paths if path in found) for found in settings]
    times = Counter(labels)
    named = [
        label if label and times[label] == 1 else f"{label} ({source.file})" if label else source.file
        for label, source in zip(labels, sources, strict=True)
    ]
    return [name if named.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(named, 1)]


def _settings(report: Report) -> dict[_Path, str]:
    """Whatever manifest each is from, since two runs may differ just in which they were given."""
    values: dict[_Path, dict[str, None]] = {}
    for described in report.targets.values():
        for path, value in digest.settings_of(described):
            values.setdefault(path, {})[value] = None
    return {path: " + ".join(found) for path, found in values.items() if path}


def _telling(settings: list[dict[_Path, str]]) -> list[_Path]:
    """As few settings as tell the runs apart, and the model before all others. A prompt is too long for a name."""
    every = dict.fromkeys(path for found in settings for path in found)
    longest = {path: max(len(found.get(path, "")) for found in settings) for path in every}
    short = [path for path in every if longest[path] <= (_LONGEST_NAME if _is_plain(path) else _LONGEST_VALUE)]
    chosen: list[_Path] = []

    def kinds(paths: list[_Path]) -> int:
        return len({tuple(found.get(path) for path in paths) for found in settings})

    for path in sorted(short, key=lambda path: (path[0] != "target", not _is_model(path))):
        if kinds([*chosen, path]) > kinds(chosen):
            chosen.append(path)
    # Where the files must be named anyway, a setting only makes the names long.
    return chosen if kinds(chosen) == len(settings) else list(filter(_is_plain, chosen))


def _is_model(path: _Path) -> bool:
    return path[-1] == "chat" or path[-1].lower().endswith("model")


def _is_plain(path: _Path) -> bool:
    """Whether its value is a name by itself."""
    return _is_model(path) or path[1:] in [("python",), ("command",), ("http",), ("recorded",)]


def _label(path: _Path, value: str) -> str:
    text = one_line(value if _is_plain(path) else f"{path[-1]}={value}")
    return text if path[0] == "target" else f"{path[0]} {text}"
