import html

from hypothesis import given

from envbuild.features.ci.report import markdown
from tests.support.outcomes import outcomes, texts


@given(texts)
def test_what_a_check_says_stays_in_its_markdown_cell(text):
    table = markdown.summary(outcomes(text)).strip().split("\n")[2:]
    assert [line.count("|") for line in table] == [6] * 6
    assert markdown.escaped(f"failed {text}".splitlines()[0]) in table[-1]
    assert not set("<[") & set("".join(table))
    words = "".join(filter(str.isprintable, text))
    assert html.unescape(markdown.escaped(words)) == " ".join(words.split())
