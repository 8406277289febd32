"""Format outcomes as JUnit XML, with a test suite for each environment and a test case for each check."""

from collections.abc import Iterable
from xml.etree import ElementTree

from envbuild.base import logs
from envbuild.check.result import STALE, Outcome
from envbuild.features.ci.report import words

_LOG_LINES = 200


def junit_xml(outcomes: Iterable[Outcome]) -> str:
    root = ElementTree.Element("testsuites", name="envbuild")
    for outcome in outcomes:
        title = words.title(outcome)
        statuses = [check.verdict.status for check in outcome.checks] + ["skipped"] * outcome.stale
        errors = int(outcome.error is not None)
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            name=title,
            tests=str(len(statuses) + errors),
            failures=str(statuses.count("failed")),
            skipped=str(statuses.count("skipped")),
            errors=str(errors),
            time=f"{sum(check.seconds for check in outcome.checks):.2f}",
        )
        if outcome.stale:
            # CI servers show a skipped case with its message, and most hide a suite's properties.
            case = ElementTree.SubElement(suite, "testcase", classname=title, name="image is up to date")
            ElementTree.SubElement(case, "skipped", message=f"the image is stale: {STALE}")
        if outcome.error:
            case = ElementTree.SubElement(suite, "testcase", classname=title, name="build")
            text = logs.printable(str(outcome.error))
            ElementTree.SubElement(case, "error", message=text.splitlines()[0]).text = text
        for check in outcome.checks:
            case = ElementTree.SubElement(
                suite, "testcase", classname=title, name=check.name, time=f"{check.seconds:.2f}"
            )
            if check.verdict.status != "passed":
                tag = "failure" if check.verdict.status == "failed" else "skipped"
                ElementTree.SubElement(case, tag, message=logs.printable(check.verdict.reason or ""))
            if check.log:
                ElementTree.SubElement(case, "system-out").text = "\n".join(
                    logs.last_lines(check.log, _LOG_LINES)
                )
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
