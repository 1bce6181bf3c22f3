import pytest
from support.browser import chromium
from support.project import OK, case, manifest, program

MARKUP = '</script><img src=x onerror="window.ran=1"><script>window.ran=1</script><!-- {{ script }}'


@pytest.fixture
def open_page(project):
    problems = []
    with chromium(program("chromium")) as browser:

        def open_page(**options):
            page = browser.new_page(**options)
            page.on("pageerror", problems.append)
            page.on("console", problems.append)
            page.on("request", lambda request: request.url.startswith("file:") or problems.append(request))
            page.goto((project.root / "a.html").as_uri())
            return page

        yield open_page
    assert problems == []


def test_markup_stays_text(project, open_page):
    reply = {"reply": MARKUP, "tool_calls": [{"name": MARKUP, "arguments": {MARKUP: 1}}]}
    project.check(manifest(case(MARKUP, reply, OK | {"label": MARKUP}, tags=MARKUP), name=MARKUP), "--html", "a.html")
    page = open_page()
    assert page.locator(".said.agent pre").inner_text() == MARKUP
    assert (page.evaluate("window.ran"), page.locator("img").count(), page.locator("script").count()) == (None, 0, 2)


def test_keyboard_filters_and_both_sides(project, open_page):
    def suite(script):
        cases = (
            case("steady", "ok ok", OK, tags="smoke"),
            case("changes", script, OK),
            case("later", "x", OK, skip="why"),
        )
        return manifest(*cases, target={"python": "agent:scripted"}, concurrency=1)

    project.check(suite("ok ok banana"), report="base.json")
    project.write("count ok ok", b"")
    project.check(None, "--baseline", "base.json", "--repeat", "2", "--html", "a.html")
    page = open_page()

    def ids():
        return page.locator(".case .id").all_inner_texts()

    assert ids() == ["changes", "steady", "later"]
    page.wait_for_selector(".said")
    assert page.locator(".said.agent pre").all_inner_texts() == ["ok", "banana"]
    page.get_by_role("button", name="Trial 1").press("Enter")
    assert page.locator(".said.agent pre").all_inner_texts() == ["ok", "ok"]

    page.keyboard.type("/STEADY")
    assert ids() == ["steady"]
    page.fill("#search", "")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert ids() == ["changes"]
    page.keyboard.press("Space")
    page.select_option("#tag", "smoke")
    assert ids() == ["steady"]
    page.locator(".case summary").press("Enter")
    assert page.locator(".said.agent pre").first.inner_text() == "ok"

    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) != open_page(color_scheme="dark").evaluate(background)


def test_large_report_draws_only_a_page_of_cases(project, open_page):
    project.write("d.csv", "q\n" + "".join(f"word{n}\n" for n in range(10_000)))
    project.check(manifest(case("row", "{{ q }}", {"not_contains": "word9999"}, dataset="d.csv")), "--html", "a.html")
    page = open_page()
    assert page.locator("*").count() < 2000
    page.click("#more")
    assert page.locator(".case").count() == 200
    page.fill("#search", "word777")
    assert page.locator("#count").inner_text() == "11 of 10,000"
    page.locator("canvas").click(position={"x": 1, "y": 1})
    assert page.locator(".case .id").all_inner_texts() == ["row/10000"]


def test_report_with_no_cases(project, open_page):
    project.check("cases: [", "--html", "a.html")
    assert "not valid YAML" in open_page().locator("header").inner_text()
