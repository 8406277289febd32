from dataclasses import replace
from xml.etree import ElementTree

from envbuild.check.result import CheckResult, Verdict
from envbuild.features.ci.report.junit import junit_xml
from tests.support.outcomes import outcomes


def test_failures_skips_and_errors_reach_the_ci_system_as_valid_xml():
    built, broken = outcomes("<&\x1b[31m\x00>")
    failed = CheckResult("sum", Verdict("failed", "wrong"), 0.0, None)
    root = ElementTree.fromstring(junit_xml([replace(built, checks=(*built.checks, failed)), broken]))
    counts = [[suite.get(key) for key in ("tests", "failures", "skipped", "errors")] for suite in root]
    assert counts == [["3", "1", "1", "0"], ["1", "0", "0", "1"]]
    assert {
        case.get("name"): [(one.tag, one.get("message")) for one in case] for case in root.iter("testcase")
    } == {
        "lenet": [],
        "card": [("skipped", "<&>")],
        "sum": [("failure", "wrong")],
        "build": [("error", "failed <&>")],
    }
    assert [suite.findtext("system-err") for suite in root] == ["warning: mind <&> [odd]", None]


def test_a_name_that_is_not_utf_8_can_be_written():
    root = ElementTree.fromstring(junit_xml(outcomes("caf\udce9")).encode())
    assert root.findtext("testsuite/system-err") == "warning: mind caf? [odd]"
