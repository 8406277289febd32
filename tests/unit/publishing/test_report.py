import html
from html.parser import HTMLParser

from hypothesis import given, settings
from hypothesis import strategies as st

from envbuild.check.result import CheckResult, Outcome, Verdict
from envbuild.ci.report import curve, markdown
from envbuild.ci.report.layers import LayerSize
from envbuild.ci.report.page import page
from envbuild.errors import BuildError

markup = st.lists(
    st.text(max_size=4) | st.sampled_from(["<script>", '">', "</pre>", "|", "\n", "[a](b)", "&lt;"])
)
texts = markup.map("".join)


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def shape(self):
        return [(tag, sorted(attributes)) for tag, attributes in self.tags]


def outcomes(text):
    checks = (
        CheckResult("lenet", Verdict("passed", None, {text: [2.0, None, 1], "steps": text}), 1.0, None),
        CheckResult("card", Verdict("skipped", text), 0.0, None),
    )
    return [
        Outcome("cpu", "demo:cpu", "sha256:" + "a" * 64, 5, checks),
        Outcome("broken", "demo:broken", error=BuildError(f"failed {text}")),
    ]


def sample_page(text):
    return page("demo", outcomes(f"x{text}"), {"cpu": [LayerSize(text, "sha256:" + "b" * 64, 5)]})


PLAIN = Parsed(sample_page("plain"))


@settings(max_examples=30)
@given(texts)
def test_what_a_check_says_cannot_change_the_page(text):
    assert Parsed(sample_page(text)).shape() == PLAIN.shape()


def test_the_page_fetches_nothing_and_its_links_lead_somewhere():
    ids = {"#" + attributes["id"] for _, attributes in PLAIN.tags if "id" in attributes}
    links = {attributes["href"] for _, attributes in PLAIN.tags if "href" in attributes}
    assert len(links) == 3 and links <= ids
    assert not [tag for tag, attributes in PLAIN.tags if tag in ("script", "link") or "src" in attributes]


def test_a_shared_layer_is_counted_once():
    base = LayerSize("base", "sha256:1", 80_000_000)
    stacks = {"a": [base, LayerSize("top", "sha256:2", 20_000_000)], "b": [base]}
    text = page("demo", [], stacks)
    assert "add up to 180 MB" in text and "distinct layers to 100 MB" in text
    assert text.count('class="shared0" style="width: 80.000%"') == 2


@given(st.lists(st.floats() | st.integers() | st.none()))
def test_a_curve_stays_in_its_box(values):
    drawn = curve.curve_of(values)
    for point in drawn.points.split() if drawn else ():
        x, y = map(float, point.split(","))
        assert 0 <= x <= curve.WIDTH and 0 <= y <= curve.HEIGHT


def test_a_falling_loss_is_drawn_falling():
    assert curve.curve_of([2, 1, 0]).points == "0.0,0.0 180.0,80.0 360.0,160.0"
    assert curve.curve_of(["libcudnn.so.7", "libnccl.so.2"]) is None


@given(texts)
def test_what_a_check_says_stays_in_its_markdown_cell(text):
    table = markdown.summary(outcomes(text)).strip().split("\n")[2:]
    assert [line.count("|") for line in table] == [6] * 6
    assert not set("<[") & set("".join(table))
    words = "".join(filter(str.isprintable, text))
    assert html.unescape(markdown.escaped(words)) == " ".join(words.split())
