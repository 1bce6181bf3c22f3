"""The page, in a browser."""

import pytest
from msgspec import UNSET
from msgspec.structs import replace
from support.browser import chromium, firefox
from support.project import OK, case, manifest, program
from support.reports import before, gate, report_of, result, run_of, soft, trial

from ci_eval.model.conversation import conversation
from ci_eval.model.edits import Blame, Cause, Counts, Edit
from ci_eval.model.record import Difference, Entry, Gap, StateNotes, ToolCall
from ci_eval.model.report import Comparison, Point, UntestedTool
from ci_eval.model.results import CheckResult, Rubric
from ci_eval.report import html
from ci_eval.report.compare import findings, forms
from ci_eval.report.compare.runs import Source
from ci_eval.report.page import size_limit

MARKUP = '</script><img src=x onerror="window.ran=1"><script>window.ran=1</script><!-- {{ script }}'
pytestmark = pytest.mark.slow
PHONE = {"viewport": {"width": 390, "height": 800}}


@pytest.fixture(scope="module")
def browser():
    with chromium(program("chromium")) as browser:
        yield browser


@pytest.fixture(scope="module")
def window(browser):
    """A tab opens far faster than a window does."""
    window = browser.new_context()
    window.new_page()
    return window


@pytest.fixture
def open_page(project, browser, window):
    problems, pages = [], []

    def open_page(report=None, address="", **options):
        if report:
            project.write("a.html", html.render(report).encode())
        pages.append(page := browser.new_page(**options) if options else window.new_page())
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message))
        page.on("request", lambda request: request.url.startswith("file:") or problems.append(request))
        page.goto((project.root / "a.html").as_uri() + address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def ids(page):
    return texts(page, ".case .id")


def replies(page):
    return texts(page, ".said.assistant .text")


def saying(reply, passed=True, *checks):
    return trial(passed, run_of("question", reply), *checks)


def mixed():
    forbidden = saying("forbidden", False, gate(False, "never", always=True))
    trials = saying("fine"), saying("wrong", False), forbidden
    return report_of(
        result("steady", tags=("smoke",), change="same"),
        result("a/b & c#1", *trials, change="broken", before=before(run_of("question", "as it was"))),
        result("shaky", saying("heads"), saying("tails", False), verdict="warned", change="same"),
        result("fixed", change="mended", tags=("smoke",)),
        comparison=Comparison("base.json"),
    )


def test_markup_stays_text(project, open_page):
    reply = {"reply": MARKUP, "tool_calls": [{"name": MARKUP, "arguments": {MARKUP: 1}}]}
    hostile = case(MARKUP, reply, OK | {"label": MARKUP}, tags=MARKUP, context={MARKUP: MARKUP})
    project.check(manifest(hostile, name=MARKUP), "--html", "a.html")
    page = open_page()
    assert replies(page) == [MARKUP]
    for step in (lambda: page.fill("#search", "<img src"), lambda: page.click("#overview")):
        step()
        assert (page.evaluate("window.ran"), page.locator("img").count(), page.locator("script").count()) == (
            None,
            0,
            2,
        )


def test_the_conversation_is_whole_and_in_order(open_page):
    find = ToolCall("find", {"id": 2**53 + 1}, result='{"n": 9007199254740995, "s": "a,{b"}')
    first = run_of("Hi", Entry("thought", "Hm."), find, Entry("assistant", "Found it.", agent="clerk"), "Done.")
    run = conversation([first, run_of("More", ToolCall("log", {}), "Bye.", gaps=(Gap("tokens", "No count."),))])
    run = replace(run, changes=[Difference("seat", "12A", "14C"), Difference("bag", UNSET, None)])
    page = open_page(report_of(result("a", trial(False, run), context={"user": "Ada"})))
    assert texts(page, ".divider, .event, .change") == [
        "Turn 1",
        "User Hi",
        "Thought Hm.",
        'find {"id": 9007199254740993} → {"n": 9007199254740995, "s": "a,{b"}',
        "Agentsub-agent clerk Found it.",
        "Agent Done.",
        "Turn 2",
        "User More",
        "log {} → No result was recorded.",
        "Agent Bye.",
        "The world",
        'seat − "12A" + "14C"',
        "bag + null",
    ]
    assert texts(page, ".aside") == ['Context { "user": "Ada" }', "What could not be seen (1)"]
    page.click(".gaps summary")
    assert page.inner_text(".gaps p") == "In turn 2: No count."
    page.locator(".call summary").first.press("Enter")
    assert page.locator(".call pre").nth(1).inner_text() == '{\n  "n": 9007199254740995,\n  "s": "a,{b"\n}'


def test_a_case_opens_on_the_trial_that_blocked_it_and_any_two_stand_side_by_side(open_page):
    page = open_page(mixed())
    assert replies(page) == ["forbidden", "as it was"]
    page.get_by_role("button", name="Trial 2").press("Enter")
    assert page.evaluate("document.activeElement.id") == "trial-2"
    page.select_option("#beside", "1")
    assert replies(page) == ["wrong", "fine"]
    left, right = (page.locator(".said.assistant").nth(side).bounding_box() for side in (0, 1))
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    page.get_by_role("button", name="Trial 1").click()
    assert replies(page) == ["fine", "wrong"]
    page.select_option("#beside", "none")
    page.get_by_role("button", name="Trial 2").click()
    assert replies(page) == ["wrong"]


def test_a_change_stands_in_its_turn_and_wrong_ones_come_first(open_page):
    stamps = [Difference(f"at.{n}", 0, 1, turn=1) for n in range(41)]
    changes = [*stamps, Difference("mine", 0, 1, 1), Difference("theirs", 0, 1, 1), Difference("late", 0, 1, 2)]
    notes = StateNotes(kinds=["ignored"] * 41 + ["wanted", "wrong", "wanted"])
    run = replace(conversation([run_of(), run_of(), run_of()]), changes=changes, state_notes=notes)
    page = open_page(report_of(result("a", trial(False, run))))
    assert texts(page, ".divider, .changes > .label, .change code, .ignored") == [
        *("Turn 1", "✗ Wrong changes", "theirs", "✓ Wanted changes", "mine", "41 ignored changes"),
        *("Turn 2", "✓ Wanted changes", "late", "Turn 3"),
    ]
    page.fill("#search", "at.40")
    assert texts(page, "mark") == ["at.40"]


def test_a_case_shows_what_was_sent_and_what_was_expected(open_page):
    call = {"id": "1", "function": {"name": "find", "arguments": "{}"}}
    sent = [{"role": "system", "content": MARKUP}, {"role": "assistant", "content": None, "tool_calls": [call]}]
    resumed = replace(run_of("Now?", "No."), input=[*sent, {"role": "user", "content": "Now?"}])
    judged = CheckResult("judge", "gate", False, 0.2, "Curt.", rubrics=(Rubric("Is kind.", MARKUP),))
    missed = gate(False, message='Expected exact output "It takes 5 days." but received "It takes 10 days."')
    recorded = replace(run_of("What was recorded", "No."), input="Kettles")
    cases = result("resumed", trial(False, resumed, judged, missed)), result("recorded", trial(False, recorded))
    page = open_page(report_of(*cases))
    system, agent, *rest = texts(page, ".said")
    assert (system, '"name": "find"' in agent, rest) == (f"System {MARKUP}", True, ["User Now?", "Agent No."])
    assert texts(page, ".rubric") == [f"Criteria Is kind. Reference {MARKUP}"]
    assert texts(page, ".check .other") == ["5", "10"]
    page.fill("#search", "kettles")
    assert (ids(page), texts(page, ".said")[0]) == (["recorded"], "The case's input Kettles")


def test_a_picture_is_named_beside_the_words(open_page):
    parts = [{"type": "text", "text": "Total?"}, {"type": "image_url", "image_url": {"url": "https://example.com/a"}}]
    page = open_page(report_of(result("a", trial(False, replace(run_of("Total?", "No."), input=parts)))))
    assert texts(page, ".said") == ["The case's input Image: https://example.com/a", "User Total?", "Agent No."]


def test_where_two_trials_differ_is_marked(open_page):
    def calling(order, *more, reply):
        calls = ToolCall("find", {}, result="one"), ToolCall("cancel", {"why": "w" * 400, "id": order}), *more
        return run_of("Cancel it.", *calls, reply)

    now = calling(456, ToolCall("refund", {}), reply="I have cancelled both orders.")
    base = before(calling(123, reply="I have cancelled your orders."), checks=[gate(True, "was-fine")])
    swapped = replace(now, tool_calls=now.tool_calls[1::-1] + now.tool_calls[2:])
    trials = trial(False, now), trial(False, now), trial(False, swapped)
    page = open_page(report_of(result("a", *trials, before=base, change="broken")))
    assert texts(page, ".head + .head .check") == ["✓ was-fine"]
    assert texts(page, ".difference") == ["other arguments", "not in Base branch", "other arguments"]
    assert (texts(page, ".other"), page.locator(".differs").count()) == (["456", "both", "123", "your"], 5)
    page.get_by_role("button", name="first call that differs").press("Enter")
    assert page.evaluate("document.activeElement.querySelector('b').textContent") == "cancel"
    page.get_by_role("button", name="Base branch").click()
    assert texts(page, ".head h3") == ["Base branch ✓ passed", "Trial 1 ✗ failed"]
    page.get_by_role("button", name="Trial 1").click()
    page.select_option("#beside", "3")
    assert texts(page, ".difference") == ["other order"] * 2
    page.select_option("#beside", "2")
    assert (page.inner_text(".first-difference"), page.locator(".differs").count()) == (
        "They said and did the same.",
        0,
    )


def test_edits_causes_and_untested_tools(open_page):
    edit = {"where": "the system prompt", "before": "Always verify first.", "after": f"Never verify first.{MARKUP}"}
    counts = {"with_edit": Counts(0, 4), "without_edit": Counts(4, 4)}
    report = report_of(
        result("blamed", trial(False)),
        result("other", trial(False)),
        differences=[Edit(**edit), Edit(where="the tool pay", before="", after="{}", untested="It is a schema.")],
        causes=[Cause(**edit, **counts, cases=["blamed"], file="prompt.md", line=7)],
        blame=Blame(20, ["Cannot tell what broke other."]),
        untested_tools=[UntestedTool("old"), UntestedTool("pay", new=True)],
    )
    page = open_page(report)
    assert texts(page, ".blame")[0].startswith(
        "What broke it prompt.md:7 broke blamed: it passes 0 of 4 with this edit, and 4 of 4 without. The system prompt"
    )
    page.keyboard.press("j")
    assert (texts(page, ".blame"), texts(page, ".change b")) == ([], ["The system prompt", "The tool pay"])
    page.click("#overview")
    assert "Cannot tell what broke other." in page.inner_text(".blame") and texts(page, ".blame a") == ["blamed"]
    assert "It is a schema." in page.inner_text(".differences") and MARKUP in page.inner_text(".differences")
    assert texts(page, ".untested li") == ["paynew", "old"] and texts(page, "header .notice")[-1].endswith(": pay")


def test_a_square_opens_its_own_trial(open_page):
    page = open_page(report_of(result("a", *(saying(f"reply {n}", n != 1) for n in range(1, 26)))))
    page.locator(".case .square").nth(3).click()
    assert replies(page)[0] == "reply 4" and "+15" in texts(page, ".squares")[0]
    page.click("#overview")
    page.wait_for_function("() => document.querySelector('canvas').width !== 300")
    page.locator("canvas").click(position={"x": 3 * 22 + 5, "y": 5})
    assert replies(page)[0] == "reply 25"


def test_the_address_holds_the_view_through_a_reload_and_back(open_page):
    page = open_page(mixed())
    page.get_by_role("button", name="Trial 1").click()
    assert replies(open_page(address="#" + page.url.partition("#")[2])) == ["fine", "as it was"]
    page.select_option("#tag", "smoke")
    page.locator("#search").press_sequentially("fix")
    page.reload()
    assert (ids(page), page.input_value("#search"), page.input_value("#tag")) == (["fixed"], "fix", "smoke")
    page.go_back()
    assert (ids(page), page.input_value("#search")) == (["fixed", "steady"], "")
    page.go_back()
    assert (len(ids(page)), page.input_value("#tag"), replies(page)[0]) == (4, "", "fine")
    assert "no case gone" in open_page(address="#case=gone&trial=constructor").inner_text("main")


def test_filters_count_what_they_show(open_page):
    page = open_page(mixed())
    assert texts(page, ".filters button") == [
        "failed 1",
        "newly broken 1",
        "mended 1",
        "flaky 2",
        "warned 1",
        "passed 2",
    ]
    for name, expected in {"mended": ["fixed"], "flaky": ["a/b & c#1", "shaky"], "newly broken": ["a/b & c#1"]}.items():
        page.get_by_role("button", name=name).press("Space")
        assert ids(page) == expected


def test_counts_follow_the_tag_and_an_error_is_a_failure(open_page):
    cases = result("a", trial(False)), result("b", verdict="errored", tags=("t",)), result("c", tags=("t",))
    page = open_page(report_of(*cases, result("d")))
    assert "Failed: 2" in page.inner_text("h1") and texts(page, ".filters button") == [
        "failed 2",
        "errored 1",
        "passed 2",
    ]
    page.select_option("#tag", "t")
    page.get_by_role("button", name="failed 1").click()
    assert (texts(page, ".filters button"), ids(page)) == (["failed 1", "errored 1", "passed 1"], ["b"])


def test_search(open_page):
    run = run_of("q", ToolCall("find", {"an_argument": 1}, result="a-result"), "a", log="a-log")
    rich = result("order-10", trial(False), trial(True, run, gate(True, "a-label")), tags=("a-tag",))
    page = open_page(report_of(rich, result("order-1"), result("other", saying("see order-1", False))))
    for word in "A-LABEL", "an_argument", "a-log", "a-tag", "a-result":
        page.fill("#search", word)
        assert ids(page) == ["order-10"], word
    assert texts(page, "mark") == ["a-result"]
    page.fill("#search", "order-1")
    assert ids(page) == ["order-1", "order-10", "other"]
    for words, found in {
        "order-1 see": ["other"],
        '"order-1 see"': [],
        '"see order"': ["other"],
        "verdict": [],
    }.items():
        page.fill("#search", words)
        assert ids(page) == found, words


def test_a_shared_search_opens_at_its_hit(open_page):
    turns = [run_of("the question", "the answer") for _ in range(30)]
    long = conversation([*turns, run_of("the end", "the " * 2000 + "needle"), *turns])
    page = open_page(report_of(result("a", trial(False), trial(True, long))), "#q=needle+the")
    assert 0 < page.locator("mark", has_text="needle").bounding_box()["y"] < 720


def test_keyboard(open_page):
    page = open_page(report_of(*(result(f"c{n}", saying("x" * 5000, False)) for n in range(150))))
    page.keyboard.type("jjk")
    assert texts(page, "h2 .id") == ["c1"]
    for key in "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    assert (len(replies(page)[0]), page.evaluate("document.activeElement.textContent")) == (5000, "Show less")
    page.locator("#more").press("Enter")
    is_in_sight = """() => {
        const box = document.activeElement.getBoundingClientRect();
        return document.elementFromPoint(box.x + 30, box.y + box.height / 2).closest("a") === document.activeElement;
    }"""
    for _ in range(30):
        assert page.evaluate(is_in_sight)
        page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    assert (texts(page, "h2 .id"), page.evaluate("document.activeElement.tagName")) == (["c70"], "MAIN")
    page.keyboard.press("Escape")
    assert page.evaluate("document.activeElement.querySelector('.id').textContent") == "c70"
    page.keyboard.type("/c149\n")
    assert (ids(page), page.evaluate("document.activeElement.tagName")) == (["c149"], "MAIN")


def test_on_a_phone(open_page):
    message = "Expected something quite different from what the agent said. " * 3
    failed = saying("y" * 900, False, gate(False, "a-rather-long-label-for-a-check" * 2, message))
    page = open_page(report_of(result("a" * 80, failed, trial())), **PHONE)
    page.click(".case .open")
    page.select_option("#beside", "2")
    assert min(node.bounding_box()["width"] for node in page.locator("main .text").all()) > 300
    assert page.evaluate("document.documentElement.scrollWidth") == 390 and not page.is_visible("nav")
    page.click(".back")
    assert page.is_visible("nav") and page.evaluate("document.activeElement.className") == "open"


def test_nothing_is_dropped_without_a_word(open_page):
    checks = [*(gate(True, f"g{n}") for n in range(40)), CheckResult("exact", "soft", False, 0, "", label="the-miss")]
    removed = Comparison("base", removed=[f"gone{n}" for n in range(150)])
    page = open_page(report_of(result("a", trial(True, None, *checks)), comparison=removed))
    assert texts(page, ".scores tbody tr")[0].startswith("the-miss")
    page.get_by_role("button", name="Show all 41").click()
    page.get_by_role("button", name="Show all 150").click()
    assert (page.locator(".scores tbody tr").count(), page.locator(".edits .id").count()) == (41, 150)


def test_what_was_left_to_the_json_is_said(open_page, monkeypatch):
    monkeypatch.setattr(size_limit, "FOR_FAILURES", 0)
    monkeypatch.setattr(size_limit, "FOR_OTHERS", 0)
    page = open_page(report_of(result("a", saying("no", False), trial())))
    header, outline, absent = texts(page, ".notice")
    assert "holds 0 of the 2 trials" in header and "outline" in outline and "left out" in absent


def test_a_gate_and_a_soft_check_of_one_name_have_their_own_scores(open_page):
    judged = CheckResult("judge", "gate", True, 0.9, "", label="tone")
    page = open_page(report_of(result("a", trial(True, None, judged, soft(0.3)))))
    assert texts(page, ".scores tbody tr") == ["tone gate 1 of 1 0.90", "tone soft 1 of 1 0.30"]
    labels = [node.get_attribute("aria-label") for node in page.locator(".histogram").all()]
    assert labels == ["1 case from 0.9 to 1", "1 case from 0.3 to 0.4"]


@pytest.mark.parametrize(("fields", "mark"), [({}, "✓"), ({"has_gates": False}, "!"), ({"lacks_baseline": True}, "!")])
def test_a_green_tick_is_earned(open_page, fields, mark):
    assert open_page(report_of(result("a"), **fields)).inner_text("h1")[0] == mark


def test_history_commit_and_causes(open_page):
    history = [Point("a" * 40, "2026-01-02T03:04:05Z", 0.5, 0.02), Point("b" * 40, None, 0.996, 0.01)]
    asked = result("a", asked_again="The prompt differs.\n-kind\n+rude")
    page = open_page(report_of(asked, history=history, commit="c" * 40, edits="x"))
    assert page.locator(".rate text").all_text_contents() == ["50%", "99.6%", "100%"]
    assert page.locator(".cost text").all_text_contents() == ["0.02", "0.01"]
    assert texts(page, ".rate .axis span") == ["aaaaaaa", "this run"]
    assert "Commit ccccccc, with uncommitted edits" in page.inner_text("header")
    assert texts(page, ".asked-again .removed, .asked-again .added") == ["-kind", "+rude"]


def test_the_plot_joins_rates_only_over_the_same_cases(open_page):
    history = [
        Point("a", pass_rate=0.2, cost=1),
        Point("b", pass_rate=0.5, cost=2),
        Point("c", pass_rate=0.72, cost=3, shared_rates=(0.5, 0.72), same_cases=True),
        Point("d", pass_rate=1, cost=4, shared_rates=(1, 1)),
    ]
    page = open_page(report_of(result("a"), history=history, as_baseline=True))
    slopes = (
        "lines => lines.map(line => [line.classList.value, Math.sign(line.y1.baseVal.value - line.y2.baseVal.value)])"
    )
    assert page.locator(".rate .step").evaluate_all(slopes) == [["step", 1], ["step shared", 0]]
    assert page.locator(".cost .step").evaluate_all(slopes) == [["step", 1]]


def test_figures_are_those_of_the_json(project, open_page):
    def suite(replies):
        lines = [{"id": f"c{n}", "reply": reply, "cost": n + 1} for n, reply in enumerate(replies)]
        project.write_lines("runs.jsonl", lines)
        cases = (case(f"c{n}", f"q{n}", OK, {"similarity": "okay"}) for n in range(len(replies)))
        return manifest(*cases, target={"recorded": "runs.jsonl"})

    project.check(suite(["ok", "ok", "ok", "no"]), report="base.json")
    report = project.check(suite(["ok", "okay", "x", "ok"]), "--baseline", "base.json", "--html", "a.html").report
    page = open_page(address="#view=overview")
    trials = [each for found in report["cases"] for each in found["trials"]]
    counts = dict(text.rsplit(" ", 1) for text in texts(page, ".filters button"))
    assert counts == {"newly broken": "2", "mended": "1"} | {
        verdict: str(report["summary"][verdict]) for verdict in ("failed", "warned")
    }
    assert dict(zip(texts(page, "dt"), texts(page, "dd"), strict=True)) == {
        "Pass rate": f"{report['comparison']['after']:.0%}",
        "Cost per trial": f"{sum(each['run']['cost'] for each in trials) / 4:.2f} (+0%)",
        "Agent calls": str(report["summary"]["agent_calls"]),
    }
    exact, similar = texts(page, ".scores tbody tr")
    assert exact == f"exact gate {sum(each['checks'][0]['passed'] for each in trials)} of 4"
    assert f" {sum(each['checks'][1]['score'] for each in trials) / 4:.2f} (" in similar
    assert texts(page, ".settings tr") == ["target.recorded runs.jsonl"]
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) != open_page(color_scheme="dark").evaluate(background)


def test_large_report_draws_only_a_page_of_cases(open_page):
    page = open_page(report_of(*(result(f"row/{n}", saying(f"word{n}")) for n in range(10_000))), "#case=row/9950")
    assert page.locator("*").count() < 2000 and texts(page, ".case[aria-current] .id") == ["row/9950"]
    page.click("#earlier")
    assert page.locator(".case").count() == 200
    page.fill("#search", "word777")
    assert page.inner_text("#count") == "11 of 10,000 cases"


def test_report_with_no_cases(project, open_page):
    project.check("cases: [", "--html", "a.html")
    assert "not valid YAML" in open_page().inner_text("header")


def comparison():
    def run(reply, wrong):
        cases = (result(f"c{n}", saying(f"{reply} {n}", n >= wrong)) for n in range(40))
        return report_of(result(MARKUP, trial(not wrong)), *cases)

    runs = {MARKUP: run("first", 0), "b" * 60: run("second", 40), "last": run("third", 20)}
    return forms.html(findings.compare([Source(*each) for each in runs.items()])).encode()


def test_comparison(project, open_page):
    project.write("a.html", comparison())
    page = open_page(**PHONE)
    assert page.inner_text("h1") == f"The best run is {MARKUP}"
    assert {"Pass rate 100% 0% 49%", f"{MARKUP} passed failed failed"} < set(texts(page, "tr"))
    assert (page.locator("img").count(), page.evaluate("document.documentElement.scrollWidth")) == (0, 390)
    page.get_by_role("link", name="c39").press("Enter")
    assert (replies(page), texts(page, ".said.user .text")[0]) == (["first 39", "second 39", "third 39"], "question")
    assert page.url.endswith("#case=c39")
    page.keyboard.press("Escape")
    assert page.evaluate("document.activeElement.textContent") == "c39"
    name = page.locator(".name").last.bounding_box()
    assert 0 <= name["y"] < 100 and name["x"] + name["width"] <= 390


def test_both_pages_in_firefox(project):
    project.write("a.html", html.render(mixed()).encode())
    project.write("b.html", comparison())
    replies = "[...document.querySelectorAll('.said.assistant .text')].map(node => node.textContent).join()"
    with firefox(program("firefox-esr"), project.root / "profile") as page:
        page.goto((project.root / "a.html").as_uri())
        assert page.evaluate(replies) == "forbidden,as it was"
        page.type("/tails\ue007")
        assert page.evaluate("document.activeElement.querySelector('mark').textContent") == "tails"
        page.evaluate("document.getElementById('overview').click()")
        assert page.evaluate("document.querySelector('canvas').clientWidth") > 0
        page.goto((project.root / "b.html").as_uri() + "#case=c3")
        assert page.evaluate(replies) == "first 3,second 3,third 3"
        page.type("\ue00c")
        assert page.evaluate("document.querySelectorAll('table').length") == 2
        assert page.logged == []
