from html.parser import HTMLParser

from hypothesis import example, given, settings
from hypothesis import strategies as st

from envbuild.features.ci.report.page import HEIGHT, WIDTH, LayerSize, curve_of, page
from tests.support.outcomes import outcomes, texts


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def shape(self):
        return [(tag, sorted(attributes)) for tag, attributes in self.tags]


def sample_page(text):
    return page("demo", outcomes(f"x{text}"), {"cpu": [LayerSize(text, "sha256:" + "b" * 64, 5)]})


PLAIN = Parsed(sample_page("plain"))


@settings(max_examples=30)
@given(texts)
def test_what_a_check_says_cannot_change_the_page(text):
    assert Parsed(sample_page(text)).shape() == PLAIN.shape()


def test_what_a_check_says_is_on_the_page():
    text = sample_page("<script>")
    assert "failed x&lt;script&gt;" in text and "<b>cpu</b>: mind x&lt;script&gt;" in text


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
@example([-1e299, None, float("nan"), 1e299, float("inf"), 0])
def test_a_curve_stays_in_its_box(values):
    drawn = curve_of(values)
    points = drawn.points.split() if drawn else []
    drawable = [one for one in values if one is not None and abs(one) < 1e300]
    assert len(points) == (len(drawable) if len(drawable) > 1 else 0)
    for point in points:
        x, y = map(float, point.split(","))
        assert 0 <= x <= WIDTH and 0 <= y <= HEIGHT


def test_a_falling_loss_is_drawn_falling():
    assert curve_of([2, 1, 0]).points == "0.0,0.0 180.0,80.0 360.0,160.0"
    assert curve_of(["libcudnn.so.7", "libnccl.so.2"]) is None
