from dataclasses import replace
from xml.etree import ElementTree

from envbuild.features.ci.report import markdown
from envbuild.features.ci.report.junit import junit_xml
from envbuild.features.ci.report.page import page
from tests.support.outcomes import outcomes


def test_every_report_tells_an_environments_platforms_apart():
    built, _ = outcomes("loss")
    both = [built, replace(built, platform="linux/arm64", stale=True)]
    suites = ElementTree.fromstring(junit_xml(both))
    assert [
        {suite.get("name"), *(case.get("classname") for case in suite.iter("testcase"))} for suite in suites
    ] == [
        {"cpu"},
        {"cpu (arm64)"},
    ]
    table, html = markdown.summary(both), page("demo", both, {})
    for name in ("cpu", "cpu (arm64)"):
        assert f"| {name} | lenet |" in table
        assert f'<th scope="row">{name}</th>' in html and f"<b>{name}, lenet</b>" in html
    assert "stale image&#58; cpu (arm64)." in table
    assert "\n- Warning for cpu, cpu (arm64): mind loss\n" in table
