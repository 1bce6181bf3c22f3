"""Finding the edits in a request, and undoing them."""

import copy
import json
import random
import time
import uuid

import pytest
from blame.dialects import DIALECTS, SCHEMA, SETUP, chat
from support.server import completion

from ci_eval.blame.watcher import EditWatcher
from ci_eval.evidence.exchange import Exchange
from ci_eval.reuse.cassette import Cassette
from ci_eval.reuse.meter import Meter
from ci_eval.reuse.rules import MatchRules

RULES = [f"Rule {n}: help with topic {n}." for n in range(12)]
SKILL = "# Refunds\nAsk for the order.\nVerify the customer.\nThen refund."
every_dialect = pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)


def play(requests, cassette, folder=None, reply="ok"):
    cassette.begin(str(uuid.uuid4()), folder)
    exchanges = [Exchange("POST", f"http://127.0.0.1{path}", {}, json.dumps(body).encode()) for path, body in requests]
    for exchange in exchanges:
        cassette.recall("target", exchange)
        exchange.status, exchange.ended = 200, True
        exchange.receive(json.dumps(completion(reply)).encode())
        cassette.keep("target", exchange)
    return [(exchange.url.removeprefix("http://127.0.0.1"), json.loads(exchange.body)) for exchange in exchanges]


def recorded(requests, folder=None):
    cassette = Cassette(Meter(), {}, keeps=True)
    play(requests, cassette, folder)
    return cassette.playback().answers


def watched(baseline, requests, kept=None, **options):
    watcher = EditWatcher(lambda: baseline, "Where is it?", MatchRules(), kept=kept)
    return watcher, play(requests, Cassette(Meter(), {}, watcher=watcher), **options)


def listed(watcher):
    return [(edit.where, edit.before, edit.after, bool(edit.untested)) for edit in watcher.edits]


def loop(dialect, result=SKILL, text="Where is it?", **changes):
    return [dialect(SETUP | changes, text, each) for each in (None, result)]


@every_dialect
@pytest.mark.parametrize(
    ("changes", "edit"),
    [
        ({"system": "Be rude."}, ("the system prompt", "Be brief.", "Be rude.")),
        ({"system": "Be brief.\nBe rude."}, ("the system prompt", "", "Be rude.")),
        ({"model": "small"}, ("the model", "large", "small")),
        ({"temperature": 1.5}, ("the setting temperature", "0", "1.5")),
        ({"tools": {"look": "Never use."}}, ("the description of look", "Look up an order.", "Never use.")),
        ({"tools": SETUP["tools"] | {"wipe": "Delete all."}}, ("the tool wipe", "", "wipe: Delete all.")),
        ({"text": "Quick: Where is it?"}, ("the first message", "⟦input⟧", "Quick: ⟦input⟧")),
        ({"result": SKILL.replace("Verify the customer.\n", "")}, ("the result of look", "Verify the customer.", "")),
        (
            {"schema": json.loads(json.dumps(SCHEMA).replace("What it is.", "Anything."))},
            ("the description of description in look", "What it is.", "Anything."),
        ),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_an_edit_is_found_once_and_undone_in_every_request(dialect, changes, edit):
    baseline, edited = [recorded(loop(dialect))] * 2, loop(dialect, **changes)
    watcher, sent = watched(baseline, edited, kept=())
    assert (listed(watcher), sent, watcher.is_restored) == ([(*edit, False)], loop(dialect), True)
    assert watched(baseline, edited, kept=list(watcher.edits))[1] == watched(baseline, edited)[1] == edited


@every_dialect
@pytest.mark.parametrize(
    ("changes", "where"),
    [({"tools": {}}, "the tool look"), ({"schema": SCHEMA | {"required": ["description"]}}, "the schema of look")],
)
def test_an_edit_that_the_agent_depends_on_is_left(dialect, changes, where):
    watcher, sent = watched([recorded(loop(dialect))], loop(dialect, **changes), kept=())
    assert [(edit.where, bool(edit.untested)) for edit in watcher.edits] == [(where, True)]
    assert (sent, watcher.is_restored) == (loop(dialect, **changes), False)


@pytest.mark.parametrize("seed", range(40))
def test_undoing_some_edits_leaves_exactly_the_others(seed):
    rng = random.Random(seed)
    dialect = rng.choice(list(DIALECTS.values()))
    ways = [lambda rule: [], lambda rule: [f"New {rule}"], lambda rule: [rule, f'After "{rule}" \\ é']]
    changed = {place: rng.choice(ways)(RULES[place]) for place in rng.sample(range(0, 12, 2), rng.randint(1, 6))}

    def requests(places):
        lines = (changed[place] if place in places else [rule] for place, rule in enumerate(RULES))
        return loop(dialect, system="\n".join(line for block in lines for line in block))

    baseline = [recorded(requests(()))]
    edits = dict(zip(sorted(changed), watched(baseline, requests(changed))[0].edits, strict=True))
    kept = rng.sample(sorted(changed), rng.randint(0, len(changed)))
    assert watched(baseline, requests(changed), [edits[place] for place in kept])[1] == requests(kept)


def test_the_time_the_folder_and_fresh_ids_are_no_edits_and_stay_as_they_are():
    def system(manner, folder, ticket, now):
        return f"Ticket {ticket}.\nBe {manner} in {folder} on {now}.\nThank you."

    now, ticket = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), uuid.uuid4()
    baseline = [recorded(loop(chat, system=system("kind", "/old/copy", uuid.uuid4(), now)), "/old/copy") for _ in "ab"]
    watcher, sent = watched(
        baseline, loop(chat, system=system("rude", "/new/copy", ticket, now)), (), folder="/new/copy"
    )
    assert listed(watcher) == [
        ("the system prompt", "Be kind in ⟦folder⟧ on ⟦now⟧.", "Be rude in ⟦folder⟧ on ⟦now⟧.", False)
    ]
    assert sent == loop(chat, system=system("kind", "/new/copy", ticket, now))


def test_a_masked_value_is_never_sent():
    with_key = "Be brief.\nUse the key sk-0123456789abcdefghijklmn here.\nThank you."
    edited = loop(chat, system="Be brief.\nThank you.")
    watcher, sent = watched([recorded(loop(chat, system=with_key))], edited, kept=())
    assert (listed(watcher), sent) == ([("the system prompt", "Use the key *** here.", "", True)], edited)


@pytest.mark.parametrize("result", ["lost", json.dumps({"status": "lost"})])
def test_a_tools_short_result_is_no_edit(result):
    assert not watched([recorded(loop(chat, "shipped"))], loop(chat, result))[0].edits


def test_text_that_varied_on_the_baseline_is_no_edit_and_leaves_a_doubt():
    baseline = [recorded(loop(chat, system=f"Be brief.\nYour mood is {mood}.")) for mood in ("calm", "merry")]
    watcher, _ = watched(baseline, loop(chat, system="Be brief.\nYour mood is sad."), kept=())
    assert (listed(watcher), watcher.is_restored) == ([], False)


@pytest.mark.parametrize("has_tools", [True, False])
def test_another_agents_prompt_is_no_edit_of_the_first(has_tools):
    def agent(name, lines):
        tools = {f"{name}_{n}": "" for n in range(3)} | {"hand_off": ""} if has_tools else {}
        return chat(SETUP | {"system": "\n".join([*RULES[:3], *lines]), "tools": tools}, "Hi", None)

    billing = agent(
        "billing", ["You handle invoices, and nothing else at all.", "Ask for the number on the bill first."]
    )
    baseline = [recorded([agent("triage", ["Route them."]), agent("seats", ["You book seats in the plane."])])]
    watcher, sent = watched(baseline, [agent("triage", ["Route to billing."]), billing], kept=())
    assert (listed(watcher), sent[1]) == ([("the system prompt", "Route them.", "Route to billing.", False)], billing)


def test_the_models_own_words_in_a_prompt_are_no_edit():
    def requests(thought):
        return [chat(SETUP, "\n".join([*RULES, *notes]), None) for notes in ([], [f"Thought: {thought}"])]

    watcher, _ = watched([recorded(requests("I will look."))], requests("I will guess."), reply="I will guess.")
    assert listed(watcher) == []


@pytest.mark.parametrize("seed", range(60))
def test_a_request_of_any_shape_is_passed_on(seed):
    rng = random.Random(seed)
    dialect = rng.choice(list(DIALECTS.values()))
    requests = copy.deepcopy(loop(dialect, system="Be rude.", tools={"look": "No.", "wipe": ""}))

    def holders(value):
        if isinstance(value, dict | list) and value:
            yield value
            for item in value.values() if isinstance(value, dict) else value:
                yield from holders(item)

    for holder in rng.sample(list(holders(requests[1][1])), 3):
        key = rng.choice(list(holder)) if isinstance(holder, dict) else rng.randrange(len(holder))
        holder[key] = rng.choice([None, 3, "", [], {}, [None], "text", {"name": []}])
    for old, new in (loop(dialect), requests), (requests, loop(dialect)):
        assert [path for path, _ in watched([recorded(old)], new, kept=())[1]] == [path for path, _ in new]


@pytest.mark.parametrize("joint", ["\n", " ", ""], ids=["lines", "sentences", "no spaces"])
@pytest.mark.parametrize("seed", range(10))
def test_edits_side_by_side_are_undone_one_by_one(joint, seed):
    rng = random.Random(seed)
    changed = {place: [RULES[place].replace("help", "never help")] for place in (3, 4, 5)}
    changed |= {6: [], 9: [RULES[9], "Sign off."]}

    def requests(places):
        lines = (changed[place] if place in places else [rule] for place, rule in enumerate(RULES))
        return loop(chat, system=joint.join(line for block in lines for line in block))

    baseline = [recorded(requests(()))]
    edits = dict(zip(changed, watched(baseline, requests(changed))[0].edits, strict=True))
    kept = rng.sample(list(changed), rng.randint(0, len(changed)))
    assert watched(baseline, requests(changed), [edits[place] for place in kept])[1] == requests(kept)


@pytest.mark.parametrize("others", [[], [chat(SETUP | {"system": "Spot a jailbreak.", "tools": {}}, "Hi", None)]])
def test_a_new_guardrail_that_asks_first_is_no_edit_of_another_agent(others):
    guardrail = chat(SETUP | {"system": "Is this about shopping?", "tools": {}, "model": "small"}, "Hi", None)
    watcher, sent = watched([recorded(others + loop(chat))], [guardrail, *loop(chat)], kept=())
    assert (listed(watcher), sent, watcher.is_restored) == ([], [guardrail, *loop(chat)], False)
