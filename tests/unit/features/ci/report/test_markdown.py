import html

from hypothesis import given

from envbuild.features.ci.report import markdown
from tests.support.outcomes import outcomes, texts


@given(texts)
def test_what_a_check_says_stays_in_its_markdown_cell(text):
    _, table, warnings = (part.split("\n") for part in markdown.summary(outcomes(text)).strip().split("\n\n"))
    assert len(warnings) == 1 and warnings[0].startswith("- Warning for cpu: mind")
    assert [line.count("|") for line in table] == [6] * 6
    assert markdown.escaped(f"failed {text}".splitlines()[0]) in table[-1]
    assert not set("<[") & set("".join(table + warnings))
    words = "".join(filter(str.isprintable, text))
    assert html.unescape(markdown.escaped(words)) == " ".join(words.split())
