from html.parser import HTMLParser

from hypothesis import given, settings

from envbuild.features.ci.report.layer_sizes import LayerSize
from envbuild.features.ci.report.page import page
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
    assert "failed x&lt;script&gt;" in sample_page("<script>")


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
