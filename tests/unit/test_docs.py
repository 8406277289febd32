"""The manual's links resolve, its examples are valid, and the two READMEs say the same."""

import re
import shlex
from urllib.parse import urlsplit

import pytest

from envbuild.matrix.load import load_matrix
from tests.support.pages import ROOT, anchors_of, sections_of
from tools import reference

ENGLISH, CHINESE = ROOT / "README.md", ROOT / "README.zh-CN.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))


def links_of(page):
    return [link for section in sections_of(page) for link in section.links()]


def resolves(link, page):
    address = urlsplit(link)
    if address.scheme:
        return True
    target = page.parent / address.path if address.path else page
    return target.exists() and (not address.fragment or address.fragment in anchors_of(target))


@pytest.mark.parametrize(
    "page", [ENGLISH, CHINESE, ROOT / "CHANGELOG.md", *MANUAL], ids=lambda page: page.name
)
def test_every_relative_link_and_anchor_resolves(page):
    assert [link for link in links_of(page) if not resolves(link, page)] == []


def test_the_readme_links_to_every_page():
    assert {page.relative_to(ROOT).as_posix() for page in MANUAL} - set(links_of(ENGLISH)) == set()


def test_the_pages_that_the_code_names_exist():
    files = [*(ROOT / "envbuild").rglob("*.py"), *(ROOT / "matrices").rglob("*.yaml")]
    named = {
        link
        for file in files
        for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text("utf-8"))
    }
    assert named and [link for link in named if not resolves(link, ENGLISH)] == []


def test_the_generated_pages_are_up_to_date():
    for path, text in reference.pages().items():
        assert path.read_text("utf-8") == text, "run `make generated`"


def blocks_of(page):
    return [block for section in sections_of(page) for block in section.code_blocks()]


def test_the_manuals_commands_have_those_options():
    commands = reference.commands()
    lines = [line for page in MANUAL for _, block in blocks_of(page) for line in block]
    calls = [call for line in lines for call in re.findall(r"(?:^|[$|&] )envbuild ([^|&]*)", line)]
    assert calls
    for call in calls:
        (name,) = (name for name in commands if f"{call} ".startswith(f"{name} "))
        options = {word for word in shlex.split(call.partition(" -- ")[0]) if word.startswith("-")}
        assert options <= {option for one in commands[name].params for option in one.opts}, call


def test_the_manuals_matrices_are_valid(tmp_path):
    blocks = [block for page in MANUAL for language, block in blocks_of(page) if language == "yaml"]
    matrices = ["\n".join(block) for block in blocks if "environments:" in block]
    assert matrices
    for text in matrices:
        (tmp_path / "envbuild.yaml").write_text(text, encoding="utf-8")
        assert load_matrix(tmp_path / "envbuild.yaml").spec.environments


def outline(readme):
    """For each section, what a translation leaves as it is, though perhaps in another order."""
    # The two pages link to each other, and to their own headings.
    neutral = {f"#{anchor}": f"section {index}" for index, anchor in enumerate(anchors_of(readme))}
    neutral[(CHINESE if readme == ENGLISH else ENGLISH).name] = "the other language"
    return [
        {
            "level": section.level,
            "list items": sum(token.type == "list_item_open" for token in section.tokens),
            "table rows": sum(token.type == "tr_open" for token in section.tokens),
            "code blocks": section.code_blocks(),
            "inline code": sorted(token.content for token in section.inline("code_inline")),
            "links": sorted(neutral.get(link, link) for link in section.links()),
            "numbers": sorted(numbers_in(section.tokens)),
            "numbers by row": [numbers_in(row) for row in rows_of(section.tokens)],
        }
        for section in sections_of(readme)
    ]


def numbers_in(tokens):
    prose = [child for token in tokens for child in token.children or ()]
    texts = [token.content for token in (*prose, *tokens) if token.type in ("text", "image", "fence")]
    return [number for text in texts for number in re.findall(r"\d+(?:\.\d+)*", text)]


def rows_of(tokens):
    edges = [index for index, token in enumerate(tokens) if token.type in ("tr_open", "tr_close")]
    return [tokens[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def test_the_chinese_readme_is_equal_to_the_english_one():
    english, chinese = outline(ENGLISH), outline(CHINESE)
    assert len(chinese) == len(english), "the pages have different sections"
    for section, original, translation in zip(sections_of(ENGLISH), english, chinese, strict=True):
        assert translation == original, f"{CHINESE.name} differs under '{section.title}'"
