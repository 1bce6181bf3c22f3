"""What a case's own trials show of its requests: which ids are fresh each time, and what else varies."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ci_eval.model.answers import Answer, unpacked
from ci_eval.reuse import differences, values
from ci_eval.reuse.values import Value
from ci_eval.text.wording import shared_start

Trials = Sequence[Sequence[Answer]]

_VARIES = "Its trials do not ask the same. Send the same in each trial, or write a pattern for it in `reuse.ignore`"
_LABEL = r"[A-Za-z]+[ :=#-]{1,3}"
_NUMBER = r"\b\d\w{0,30}(?:\.\d+)?\b"
# Two trials may differ by the model's own choice.
_FEWEST_TRIALS = 3


def fresh_ids(trials: Trials) -> frozenset[str]:
    """The digests of those that stood at one place in several trials, where no two trials had the same."""
    places: dict[tuple[str, int], list[Value]] = defaultdict(list)
    holders: Counter[str] = Counter()
    for trial in trials:
        found = [value for answer in unpacked(trial) for value in values.read(answer.values)]
        firsts = {value.text: value for value in reversed(found)}
        holders.update(firsts.keys())
        earlier: Counter[str] = Counter()
        # At each of its places, since requests that are made at once may bring it in at any of them first.
        for value in (value for value in dict.fromkeys(found) if value.place and firsts[value.text].place):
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
        if all(fixed(answer) != fixed(answers[0]) for trial in stored[1:] for answer in trial):
            nearest = max(stored[1], key=lambda other: shared_start(other.request, answers[0].request))
            return _advice(answers[0], nearest)
        if len({differences.without_ids(_said(answer)) for answer in answers[:2]}) > 1:
            break
    return _own_number(stored)


def _own_number(stored: Trials) -> str | None:
    """A real model rarely says the same twice. This looks past that, for a number that is new in each trial."""
    if len(stored) < _FEWEST_TRIALS:
        return None
    lines = [{line for answer in trial for line in answer.request.split("\n")} for trial in stored]
    common = set.intersection(*lines)
    numbers = [_numbers_in(trial, common) for trial in stored]
    for lead in numbers[0]:
        found = [each.get(lead, {}) for each in numbers]
        holders = Counter(number for each in found for number in each)
        own = [next((number for number in each if holders[number] == 1), None) for each in found]
        if all(own):
            label = re.search(_LABEL + "$", lead)
            shape = r"[\d.]+" if all(re.fullmatch(r"[\d.]+", str(number)) for number in own) else r"\w+"
            example = f", such as `ignore: ['{label[0]}{shape}']`" if label else ""
            return f"{_VARIES}{example}. The requests differ in:\n- {lead}{own[0]}\n+ {lead}{own[1]}"
    return None


def _numbers_in(trial: Sequence[Answer], but: set[str]) -> dict[str, dict[str, None]]:
    """By the words before them, those that the agent sent and that no answer had held. `but` has lines to leave out."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    seen, said = set(but), set[str]()
    for answer in trial:
        for line in (line for line in answer.request.split("\n") if line not in seen):
            seen.add(line)
            text = differences.without_ids(line)
            for number in (number for number in re.finditer(_NUMBER, text) if number[0] not in said):
                before = text[max(number.start() - 60, 0) : number.start()]
                if lead := re.search(r"(?<![\w\\])(?:[A-Za-z]+[^\w\\]{1,4}){1,3}$", before):
                    found[lead[0]][number[0]] = None
        said |= set(re.findall(_NUMBER, answer.body.replace("\\n", " ")))
    return found


def _said(answer: Answer) -> str:
    return re.sub(r'"(created|created_at|completed_at)": ?\d+|"obfuscation": ?"\w*"', "", answer.body)


def _advice(first: Answer, second: Answer) -> str:
    old, new = first.request, second.request
    if first.key != second.key:
        old, new = differences.with_common_ids(old, new)
    start = shared_start(old, new)
    advice = _VARIES
    if old != new and (words := re.search(rf"(?:{_LABEL})?[\w.]*$", old[max(start - 60, 0) : start])):
        lead = re.sub(r"[\w.]*$", "", words[0])
        is_number = all(re.match(r"[\d.]+(?![\w.])", text[start - len(words[0]) + len(lead) :]) for text in (old, new))
        advice += ", such as `ignore: ['" + lead + (r"[\d.]+" if is_number else r"\S+") + "']`" if lead else ""
    found = differences.between(first, second, old, new)
    return f"{advice}. {found}"
