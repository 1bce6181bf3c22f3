"""The report as JUnit XML. A soft miss is never a failure, which would turn other tools red."""

import posixpath
from xml.etree import ElementTree

import junit_xml

from ci_eval.model.report import Report
from ci_eval.model.results import BLOCKING, CaseResult
from ci_eval.report import digest
from ci_eval.report.escaping import printable
from ci_eval.text import jsontext
from ci_eval.text.wording import clip


def render(report: Report) -> str:
    by_file: dict[str, list[junit_xml.TestCase]] = {}
    for case in report.cases:
        by_file.setdefault(printable(case.file), []).append(_test_case(case, report.directory))
    if report.error:
        test = junit_xml.TestCase("run", classname="ci-eval")
        test.add_error_info(digest.headline(report), printable(report.error))
        by_file["ci-eval"] = [test]
    if decline := digest.decline(report):
        test = junit_xml.TestCase("decline", classname="ci-eval")
        test.add_failure_info(decline)
        by_file.setdefault("ci-eval", []).append(test)
    root = ElementTree.Element("testsuites", name="ci-eval")
    for file, cases in by_file.items():
        suite = junit_xml.TestSuite(file, cases, file=file).build_xml_doc()
        # The strictest schema in use allows three decimals here.
        suite.set("time", f"{float(suite.get('time')):.3f}")
        root.append(suite)
    for total in "tests", "failures", "errors":
        root.set(total, str(sum(int(suite.attrib[total]) for suite in root)))
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _class_name(file: str) -> str:
    """Jenkins takes what follows the last dot for the class, and the rest for its package."""
    return printable(posixpath.splitext(file)[0].replace(".", "_").replace("/", "."))


def _test_case(case: CaseResult, directory: str) -> junit_xml.TestCase:
    trial = case.telling_trial
    found = [f"{finding.title}: {finding.message}" for finding in digest.findings(trial)]
    lines = [] if case.verdict == "passed" else [case.reason]
    lines += found + digest.remarks(trial)
    for turn in trial.run.load().each_turn if trial and case.verdict in BLOCKING else ():
        calls = ", ".join(digest.call_text(call, 200) for call in turn.tool_calls[:50]) or digest.no_calls(turn)
        lines += [
            f"input: {clip(jsontext.as_text(turn.input), 2000)}",
            f"reply: {clip(turn.reply, 2000)}",
            f"calls: {calls}",
        ]
    message, details = printable(found[0] if found else case.reason), printable("\n".join(lines))
    seconds = sum(each.run.seconds for each in case.trials)
    # GitLab links to it, from the repository's root.
    file = printable(posixpath.normpath(posixpath.join(directory, case.file)))
    test = junit_xml.TestCase(printable(case.id), _class_name(case.file), elapsed_sec=seconds or 1e-9, file=file)
    if case.verdict == "failed":
        test.add_failure_info(message, details)
    elif case.verdict == "errored":
        test.add_error_info(message, details)
    elif case.verdict == "skipped":
        test.add_skipped_info(message)
    else:
        test.stdout = details
    return test
