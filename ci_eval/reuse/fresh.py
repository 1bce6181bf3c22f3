"""What a case's own trials show of its requests: which ids are fresh each time, and what else varies."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ci_eval.model.answers import Answer, unpacked
from ci_eval.reuse import differences, values
from ci_eval.reuse.values import Value
from ci_eval.text.wording import shared_start

Trials = Sequence[Sequence[Answer]]


def fresh_ids(trials: Trials) -> frozenset[str]:
    """The digests of those that stood at one place in several trials, where no two trials had the same."""
    places: dict[tuple[str, int], list[Value]] = defaultdict(list)
    holders: Counter[str] = Counter()
    for trial in trials:
        ids: dict[str, Value] = {}
        for value in (value for answer in unpacked(trial) for value in values.read(answer.values)):
            ids.setdefault(value.text, value)
        holders.update(ids.keys())
        earlier: Counter[str] = Counter()
        for value in (value for value in ids.values() if value.place):
            places[value.place, earlier[value.place]].append(value)
            earlier[value.place] += 1
    return frozenset(
        value.text
        for rivals in places.values()
        if len(rivals) > 1 and all(holders[value.text] == 1 for value in rivals)
        # An amount is no id, though a hexadecimal id may happen to have only digits.
        if any(value.kind != "number" for value in rivals)
        for value in rivals
    )


def why_not_reusable(trials: Trials) -> str | None:
    """If no two trials asked the same although the model had said the same, no later trial will either."""
    stored = [unpacked(trial) for trial in trials if trial]
    fresh = fresh_ids(trials)

    def fixed(answer: Answer) -> tuple[str, list[str]]:
        found = values.read(answer.values)
        return answer.key, [v.text for v in found if (v.place or v.kind == "time") and v.text not in fresh]

    for step in range(min(map(len, stored), default=0) if len(stored) > 1 else 0):
        answers = [trial[step] for trial in stored]
        # Requests that are made at once may arrive in any order.
        others = [fixed(answer) for answer in stored[1]]
        if fixed(answers[0]) not in others:
            return _advice(answers[0], answers[1])
        if len({differences.without_ids(_said(answer)) for answer in answers[:2]}) > 1:
            break
    return None


def _said(answer: Answer) -> str:
    return re.sub(r'"(created|created_at|completed_at)": ?\d+|"obfuscation": ?"\w*"', "", answer.body)


def _advice(first: Answer, second: Answer) -> str:
    old, new = first.request, second.request
    if first.key != second.key:
        old, new = differences.with_common_ids(old, new)
    start = shared_start(old, new)
    advice = "Send the same in each trial, or write a pattern for it in `reuse.ignore`"
    if old != new and (words := re.search(r"(?:[A-Za-z]+[ :=#-]{1,3})?[\w.]*$", old[max(start - 60, 0) : start])):
        lead = re.sub(r"[\w.]*$", "", words[0])
        is_number = all(re.match(r"[\d.]+(?![\w.])", text[start - len(words[0]) + len(lead) :]) for text in (old, new))
        advice += ", such as `ignore: ['" + lead + (r"[\d.]+" if is_number else r"\S+") + "']`" if lead else ""
    found = differences.between(first, second, old, new)
    return f"Its trials do not ask the same. {advice}. {found}"
