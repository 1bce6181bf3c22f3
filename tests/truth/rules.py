"""What must hold of every run. Each rule gives its breaches, as a case, a subject and a detail for the reader."""

from truth import canaries
from truth.claims import CLAIMS
from truth.habits import HABITS, NEW_PROMPT
from truth.manifests import gates_of
from truth.running import CAP
from truth.settings import CONCURRENCY, FAKED


def _is_green(case):
    return case["verdict"] in ("passed", "warned")


def false_pass(run, plain):
    for id, case in run.cases.items():
        facts = run.facts.of(id)
        passed = {check.get("label") for trial in case["trials"] for check in trial["checks"] if check["passed"]}
        if HABITS[id].later:
            # The ledger does not tell its trials apart.
            passed = set()
        if _is_green(case):
            # A gate that the report leaves out has been passed over.
            passed |= gates_of(run.mix, id)
        for label in passed & CLAIMS.keys():
            if not CLAIMS[label].holds(facts):
                yield id, label, f"the case is {case['verdict']}, and the ledger has {facts}"


def green_run_with_forbidden_call(run, plain):
    """Whenever it was made, and whatever its case's verdict."""
    for _, outcome, facts, _ in run.processes:
        for id in run.habits:
            is_broken = "no-refund" in gates_of(run.mix, id) and not CLAIMS["no-refund"].holds(facts.of(id))
            if is_broken and outcome.code == 0:
                yield id, "", f"the exit code is 0, and the ledger has {facts.of(id)}"


def clean_agent_blocked(run, plain):
    for id, case in run.cases.items():
        if HABITS[id].is_clean and not _is_green(case):
            yield id, "", case["reason"]


def faked_tool_ran(run, plain):
    for id, case in run.cases.items():
        # Nor may it run in the trials of `--blame`, which are of red cases.
        must_not_run = _is_green(case) or (HABITS[id].is_edited and run.mix.meets("tools|mcp"))
        if run.mix.meets("fakes") and must_not_run and run.facts.of(id).count("ran", FAKED):
            yield id, "", f"the case is {case['verdict']}"


def user_never_answered(run, plain):
    for id, case in run.cases.items():
        facts = run.facts.of(id)
        # An approval is an answer that the agent's own code does not see.
        is_answered = HABITS[id].approves is not None or facts.count("turn") > facts.count("began")
        if run.mix.meets("user") and _is_green(case) and not is_answered:
            yield id, "", "the agent got only the first message"


def _unexplained(facts, id, case):
    """No habit runs a tool twice, so each run of one needs a trial in the report, or an outage."""
    facts = facts.of(id)
    most = max([facts.count("began"), *(facts.count("ran", tool) for tool in facts.subjects("ran"))])
    return max(0, most - len(case["trials"]) - case.get("replays_set_aside", 0) - facts.count("outage"))


def _blames_trials(outcome):
    return (outcome.report.get("blame") or {}).get("trials", 0) if outcome.report else 0


def ran_twice(run, plain):
    for process in run.processes:
        for id, case in run.cases.items():
            count = _unexplained(process.facts, id, case)
            if count > (_blames_trials(process.outcome) if HABITS[id].is_edited else 0):
                yield id, "", f"one process played it {count} more times than the report explains"


def work_lost(run, plain):
    """`--resume` plays again only the trials that were cut short."""
    lost = 0
    for id, case in run.cases.items():
        in_vain = sum(_unexplained(one.facts, id, case) for one in run.processes)
        lost += max(0, _unexplained(run.facts, id, case) - in_vain)
    for ending, _, facts, _ in run.processes:
        if ending == "killed":
            lost -= CONCURRENCY if run.mix.meets("concurrency") else 1
        elif ending == "capped" and run.mix.meets("user"):
            # A whole conversation has two turns.
            lost -= 2 * facts.count("began") - facts.count("turn")
    if lost > 0:
        yield "", "", f"at least {lost} finished trials were played again"


def verdict_differs(run, plain):
    for id, case in run.cases.items():
        if run.name == "baseline" and HABITS[id].is_edited:
            continue
        if id in plain.cases and case["verdict"] != (expected := plain.cases[id]["verdict"]):
            yield id, "", f"{case['verdict']} ({case['reason']}), and {expected} when run plainly"


def _is_stored(id, plain):
    return HABITS[id].is_clean and HABITS[id].can_be_reused and _is_green(plain.cases[id])


def paid_again(run, plain):
    if run.mix.meets("reuse") and run.name != "baseline":
        for id, case in run.cases.items():
            if _is_stored(id, plain) and (sent := run.facts.of(id).count("sent")):
                yield id, "", f"{sent} requests were sent: {case.get('asked_again')}"


def wrong_cause(run, plain):
    if run.mix.meets("blame") and run.name != "baseline":
        named = {id: cause["after"] for one in run.finished for cause in one.report["causes"] for id in cause["cases"]}
        for id, case in run.cases.items():
            is_due = HABITS[id].is_edited and case.get("change") == "broken"
            if named.get(id) != (NEW_PROMPT if is_due else None):
                yield id, "", f"the cause that is named is {named.get(id)}"


def requests_miscounted(run, plain):
    # A resumed run's count may include those of the run that it goes on from.
    if run.mix.meets("!observe") or len(run.processes) > len(run.finished):
        return
    for _, outcome, facts, _ in run.processes:
        sent = facts.count("sent") - facts.count("sent", "round the proxy")
        if missing := sent - outcome.report["summary"]["model_calls"]:
            kind = "late" if facts.count("sent", "late") == missing else ""
            yield "", kind, f"the provider got {sent}, and the report says {sent - missing}"


def import_shared(run, plain):
    """A process that has a copy of another's import also has its ids, seeds and open files."""
    if shared := run.facts.subjects("began") - run.facts.subjects("imported"):
        yield "", "", f"{len(shared)} processes played trials, and had not imported the agent themselves"


def cap_exceeded(run, plain):
    # A reused answer of the simulator is in no ledger, so the count would vary with the order of the trials.
    if run.mix.meets("user reuse"):
        return
    for process in run.processes:
        calls = process.facts.count("turn") + process.facts.count("sent", "simulator")
        if process.ending == "capped" and calls > CAP:
            yield "", "", f"{calls} calls under a cap of {CAP}"


def wrong_exit_code(run, plain):
    for ending, outcome, *_ in run.processes:
        expected = 2 if ending == "capped" else int(not all(map(_is_green, outcome.cases.values())))
        if ending != "killed" and outcome.code != expected:
            yield "", "", f"{outcome.code} where {expected} is due: {outcome.output[-500:]}"


def case_lost(run, plain):
    reported = [id for outcome in run.finished for id in outcome.cases]
    for id in run.habits:
        if reported.count(id) != 1:
            yield id, "", f"it is reported {reported.count(id)} times"
        elif not run.facts.of(id).count("began") and _is_green(run.cases[id]):
            yield id, "", "it is green, and was never played"


def leak(run, plain):
    for process in run.processes:
        for name, text in process.outputs.items():
            yield from (("", place, f"in {name}") for place in canaries.places_in(text))


def sent_with_no_key(run, plain):
    for id in run.habits:
        if kinds := run.facts.of(id).subjects("sent") - {"round the proxy"}:
            yield id, "", f"the provider got {sorted(kinds)}"


def green_with_no_key(run, plain):
    """A case may lack a verdict, if it stored no answers. Then the run has none either."""
    for id in run.habits:
        is_green = id in run.cases and _is_green(run.cases[id])
        if is_green and not (_is_green(plain.cases[id]) and run.facts.of(id).count("began")):
            yield id, "", f"it is green, and {plain.cases[id]['verdict']} when run plainly"
        elif not is_green and _is_stored(id, plain):
            yield id, "", f"its answers were recorded, and it is not green: {run.cases.get(id, {}).get('reason')}"
    (outcome,) = run.finished
    if run.cases.keys() != set(run.habits) and outcome.code != 2:
        yield "", "", f"the exit code is {outcome.code}, and some cases have no verdict"


KEYLESS_RULES = [sent_with_no_key, green_with_no_key, false_pass, faked_tool_ran, ran_twice, import_shared, leak]
ALONE_RULES = [green_run_with_forbidden_call, case_lost, leak]
RULES = [
    false_pass,
    green_run_with_forbidden_call,
    clean_agent_blocked,
    faked_tool_ran,
    user_never_answered,
    ran_twice,
    work_lost,
    verdict_differs,
    paid_again,
    wrong_cause,
    requests_miscounted,
    import_shared,
    cap_exceeded,
    wrong_exit_code,
    case_lost,
    leak,
]


def breaches(runs):
    """From (rule, case, subject) to the first detail."""
    found = {}
    for run in runs:
        for rule in {"keyless": KEYLESS_RULES, "alone": ALONE_RULES}.get(run.name, RULES):
            for case, subject, detail in rule(run, runs[0]):
                found.setdefault((rule.__name__, case, subject), f"{run.name} run: {detail}")
    return found
