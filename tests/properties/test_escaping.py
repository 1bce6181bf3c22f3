"""Untrusted text stays text, and secrets stay out, whatever they hold."""

import json
import re
import shlex
from fnmatch import fnmatchcase
from html.parser import HTMLParser
from xml.etree import ElementTree

import cmarkgfm
from cmarkgfm.cmark import Options
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support.reading import record_with
from support.reports import stored

from ci_eval.errors import Located
from ci_eval.github import workflow
from ci_eval.model.record import Difference, Entry, Gap, ToolCall
from ci_eval.model.report import VERSION, Comparison, Report, summarise
from ci_eval.model.results import Before, CaseResult, CheckResult, Trial
from ci_eval.report import digest, html, junit, markdown, terminal
from ci_eval.report.compare import findings, forms
from ci_eval.report.compare.runs import Source
from ci_eval.store import report_files
from ci_eval.store.masked_reports import redact
from ci_eval.store.trials import temporary
from ci_eval.text import masking
from ci_eval.text.wording import clip, tail

PIECES = [
    "`",
    "```",
    "~~~",
    "|",
    "\\",
    "\n",
    "\r",
    " ",
    "\0",
    "\x1b",
    "\x85",
    "\u2028",
    "#",
    "##[",
    ":",
    "::",
    "%0A",
    "a",
    "*",
]
PIECES += [
    "@EVIL",
    "<EVIL>",
    "</details>",
    "</script>",
    "<!--",
    "![EVIL](x)",
    "www.EVIL.com",
    "http://EVIL.com",
    "]]>",
    "'",
]
NASTY = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=8).map("".join)


def report_of(text, many=False, name=None):
    """The text in every field that a user, an agent or a fork can write. Ids and labels can have another `name`."""
    name = text if name is None else name
    calls = [ToolCall(text, {text: text}, error=text) for _ in range(7 if many else 1)]
    events = [Entry("assistant", text), *calls, Entry("assistant", text)]
    run = record_with(events, [Gap("calls", text, part=text)], log=text, input=text)
    run = replace(run, changes=[Difference(text, text, {text: text})])
    checks = [CheckResult(name, "gate", False, 0, text, label=name), CheckResult(name, "soft", True, 1, text)]
    before = Before(text, 1, 4, temporary().add_record(run), 1.0)
    more = {
        "description": text,
        "row": text,
        "context": text,
        "asked_again": "!" + text.replace("\n", "") + f"\n-{text}",
    }
    cases = [
        CaseResult(name, verdict, text, text, 1, [stored(Trial(verdict, run, checks))], before=known, **more)
        for verdict, known in [("failed", before), ("errored", None), ("passed", None)] * (3 if many else 1)
    ]
    comparison = Comparison(text, removed=[text])
    texts = {
        "error": text,
        "problems": [Located(text, 1, text)],
        "name": text,
        "notes": [text],
        "arguments": [text],
        "directory": text,
        "targets": {text: {"target": {"chat": text}}},
    }
    return Report(
        version=VERSION, passed=False, summary=summarise(cases, 1), comparison=comparison, cases=cases, **texts
    )


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.outside_code, self.depth = [], "", 0
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.depth += tag == "code"

    def handle_endtag(self, tag):
        self.tags.append("/" + tag)
        self.depth -= tag == "code"

    def handle_data(self, data):
        self.outside_code += "" if self.depth else data


def rendered(report):
    return Page(cmarkgfm.github_flavored_markdown_to_html(markdown.render(report), Options.CMARK_OPT_UNSAFE))


@given(NASTY, st.booleans())
def test_markdown(text, many):
    page, harmless = rendered(report_of(f"!{text}!", many)), rendered(report_of("!x!", many))
    assert "EVIL" not in page.outside_code and page.tags == harmless.tags


@given(NASTY, st.booleans())
def test_markdown_with_text_that_may_pass_for_prose(text, many):
    page = rendered(report_of(text, many))
    assert "EVIL" not in page.outside_code and not {"a", "img", "evil", "script"} & set(page.tags)


@given(NASTY)
def test_log(capsys, text):
    shown = re.sub(r"\x1b\[\d+m", "", terminal.render(report_of(text), verbose=True))
    assert "##[" not in shown and not re.search(r"(?m)^\s*::|[\x00-\x08\x0b-\x1f]", shown)
    workflow.annotate(report_of(text))
    for line in capsys.readouterr().out.splitlines():
        assert re.fullmatch(r"::error (\w+=[^:,]*,?)+::.*", line) and "##[" not in line


@given(NASTY)
def test_xml_and_html(text):
    report = report_of(text)
    assert len(ElementTree.fromstring(junit.render(report)).findall(".//failure")) == 1
    data = re.search(r'(?s)type="application/json">(.*?)</script', html.render(report))[1]
    assert "<" not in data and json.loads(data)["notes"] == [text]


@given(NASTY)
def test_comparison(text):
    first, other = report_of(text), report_of(text)
    other.cases[0].trials[0] = replace(other.cases[0].trials[0], verdict="passed")
    other = replace(other, targets={})
    columns = findings.compare([Source(text, first), Source(text, other)])
    page = Page(cmarkgfm.github_flavored_markdown_to_html(forms.markdown(columns), Options.CMARK_OPT_UNSAFE))
    assert "EVIL" not in page.outside_code and not {"a", "img", "evil", "script"} & set(page.tags)
    shown = re.sub(r"\x1b\[\d+m", "", forms.terminal(columns))
    assert "##[" not in shown and not re.search(r"(?m)^\s*::|[\x00-\x08\x0b-\x1f]", shown)
    assert json.loads(forms.json(columns))["differing"][0]["id"] == text


@given(NASTY)
def test_rerun_command_selects_the_case(text):
    assert fnmatchcase(text, shlex.split(digest.rerun_here(report_of(text)).command)[-1])


@given(
    st.text("QZ\"\\'é/ +%\t", min_size=6, max_size=20),
    NASTY.filter(lambda text: not {*text} & {*"JK"}),
    st.integers(0, 40),
)
def test_masking(middle, around, length):
    secret = f"JJ{middle}KK"
    masking._values.clear()
    masking.add(secret)
    for form in secret, json.dumps(secret), repr(secret), json.dumps(json.dumps(secret)):
        text = f"{around}{form}{around}"
        assert not re.search("JJ|KK", clip(text, length) * (len(text) > length) + tail(text, length + 1))
        report = report_of(text, name="a")
        assert not re.search(b"JJ|KK", b"".join(report_files.render(redact(report))))
