import codecs
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from envbuild.base.parsing.document import parse_document
from envbuild.errors import InputError
from envbuild.matrix.list_editing import MatrixList

HEAD = "environments:\n  a:\n"


def pip_of(data, kept=2):
    data = data.encode() if isinstance(data, str) else data
    return MatrixList(Path("m.yaml"), data, ("environments", "a", "pip"), kept)


# In each of these, «...» is what adding `new` inserts, and what removing it takes out again.
REVERSIBLE = [
    HEAD + "    pip: [six«, new»]  # mine\n",
    HEAD + "    pip: [ 'six'«, 'new'», ]\n",
    HEAD + "    pip: [«new»]\n",
    HEAD + "    pip: [\n      six,  # mine\n«      new,\n»    ]\n",
    HEAD + "    pip: [\n      six«,»  # mine, too\n«      new\n»    ]\n",
    HEAD + "    pip: [a,\n          six«,\n          new»]\n",
    HEAD + "    pip:\n      - six  # mine\n«      - new\n»\n    # next\n    apt: [x]\n",
    HEAD + '    pip:\n    -   "six"\n«    -   "new"\n»',
    HEAD + "    pip:\n      -\n        six\n«      - new\n»",
    HEAD + "    pip:\n      - six\n      -\n«      - new\n»",
    HEAD + "    pip:\n      - >-\n        six\n«      - new\n»\n",
    HEAD + "    pip: &unused\n      - six«\n      - new»",
    HEAD + "    pip:« new»  # none yet\n    apt: x\n",
    HEAD + "    apt:\n      - x\n      # - y\n«    pip:\n      - new\n»  b:\n",
    HEAD + "«    pip:\n      - new\n»  b:\n",
    HEAD + "    run: |\n      x\n      # y\n«    pip:\n      - new\n»\n  b:\n",
    HEAD + "«    pip:\n      - new\n»    run: |\n      x",
    "environments:\n    a:  # mine«\n        pip:\n            - new»",
    "environments:\n\ta:\n\t\tapt: [x]\n«\t\tpip:\n\t\t\t- new\n»",
    "environments:\n\ta:\n\t\tpip: [six«, new»]\n",
    "environments:\n\xa0\xa0a:\n\xa0\xa0\xa0\xa0pip:\xa0[six«, new»]\n",
    "```yaml\nenvironments:\n  a:\n«    pip:\n      - new\n»```\n",
    "---\n# é 注 🙂\nenvironments:\n  'a':\n    \"pip\": [six«, new»]\n...\n",
    "environments:\n  a: {apt: [x]«, pip: [new]»}\n",
    "environments:\n  a: {«pip: [new]»}\n",
    '{"environments": {"a": {\n  "pip": [\n    "six"«,\n    "new"»\n  ]\n}}}\n',
    "x-base: &base {apt: [x]}\n" + HEAD + "    <<: *base\n«    pip:\n      - new\n»  b: *base\n",
    "environments:\n  a: &a\n    pip: [six«, new»]\n  b: {<<: *a, pip: [other]}\n",
]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def before_and_after(marked):
    return re.sub("(?s)«.*?»", "", marked), re.sub("[«»]", "", marked)


@pytest.mark.parametrize("marked", REVERSIBLE)
def test_an_item_follows_the_layout_and_leaves_without_a_trace(marked):
    for encoding, ending in zip(ENCODINGS, ["\n", "\r\n", "\r\n", "\r", "\n", "\n"], strict=True):
        old, new = (text.replace("\n", ending).encode(encoding) for text in before_and_after(marked))
        added = pip_of(old).append("new")
        assert added.data == new
        assert added.remove(len(added.items) - 1).data == old


@pytest.mark.parametrize(
    "marked",
    [
        "extends: other«\nenvironments:\n  a:\n    pip:\n      - new»",
        "environments:\n    b:\n«    a:\n        pip:\n            - new\n»",
        "environments: {b: {}«, a: {pip: [new]}»}",
    ],
)
def test_an_entry_that_is_only_inherited_comes_and_goes(marked):
    old, new = before_and_after(marked)
    added = pip_of(old, kept=0).append("new")
    assert added.text == new
    assert added.remove(0).text == old


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (HEAD + "    pip: six>=1,<2  # mine\n", HEAD + '    pip: ["six>=1,<2", new]  # mine\n'),
        (HEAD + "    pip: ~\n", HEAD + "    pip: new\n"),
        ("environments:\n  a: null\n", "environments:\n  a: {pip: [new]}\n"),
        ("environments: {a: , b: }", "environments: {a: {pip: [new]} , b: }"),
        ("environments: {a, b}", "environments: {a: {pip: [new]}, b}"),
    ],
)
def test_a_value_that_cannot_hold_the_item_changes_its_form(old, new):
    assert pip_of(old).append("new").text == new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("pip: [six, b]", "pip: [b]"),
        ("pip: [six]  # mine", "pip: []  # mine"),
        ("pip: six  # mine", "pip:  # mine"),
        ("pip: [six,  # mine\n      b]", "pip: [  # mine\n      b]"),
        ("pip: [b,  # mine\n      six]", "pip: [b,  # mine\n      ]"),
        ("pip: [\n      six,  # mine\n      b,\n    ]", "pip: [\n      # mine\n      b,\n    ]"),
        ("pip:\n      - six  # mine\n      - b", "pip:\n      # mine\n      - b"),
        ("pip:\n      # mine\n      - six", "pip:\n      # mine"),
        ("pip:\n      - six  # mine", "pip:\n      # mine"),
        ("<<: {pip: [b]}\n    pip:\n      - six", "<<: {pip: [b]}\n    pip:"),
    ],
)
def test_removing_an_item_keeps_the_comments(old, new):
    listed = pip_of(f"{HEAD}    {old}\n")
    assert listed.remove(listed.items.index("six")).text == f"{HEAD}    {new}\n"


def test_a_replaced_item_keeps_its_place_its_quotes_and_its_comment():
    edited = pip_of(HEAD + "    pip: [~, a, 'six', b]  # mine\n").replace(1, "six<2").replace(0, "a>1,<2")
    assert edited.text == HEAD + "    pip: [~, \"a>1,<2\", 'six<2', b]  # mine\n"


def test_a_comment_in_another_encoding_and_mixed_line_endings_keep_their_bytes():
    old = "# 注释\r\nenvironments:\n  a:  # 注释\r\n    pip:\n      - six  # 注释\r\n".encode("gbk")
    assert pip_of(old).append("new").data == old + b"      - new\r\n"


def test_an_encoding_that_would_change_is_refused():
    with pytest.raises(InputError, match="Save the file as UTF-8"):
        pip_of(codecs.BOM_UTF16_BE + HEAD.encode("utf-16-be")).append("new")


@pytest.mark.parametrize(
    ("text", "means"),
    [
        ("environments:\n  a: &a {pip: [six]}\n  b: *a\n", "the anchor &a"),
        ("environments:\n  a: &a {pip: [six]}\n  b: {<<: *a}\n", "the anchor &a"),
        ("environments:\n  a: {pip: &p [six]}\n  b: {pip: *p}\n", "the anchor &p"),
        ("environments:\n  b: &b {pip: [six]}\n  a: *b\n", r"the alias \*b"),
        ("x-p: &p [six]\nenvironments:\n  a: {pip: *p}\n", r"the alias \*p"),
        ("environments:\n  b: &b {pip: [six]}\n  a: {<<: *b}\n", "'<<'"),
    ],
)
def test_a_shared_list_is_refused(text, means):
    listed = pip_of(text)
    for edit in (lambda: listed.append("x"), lambda: listed.replace(0, "x"), lambda: listed.remove(0)):
        with pytest.raises(InputError, match=f"shared through {means}"):
            edit()


def test_a_shared_item_changes_only_where_it_is_an_alias():
    listed = pip_of("environments:\n  a: {pip: [&s six, *s]}\n")
    assert listed.replace(1, "x").items == ["six", "x"]
    with pytest.raises(InputError, match="the anchor &s"):
        listed.replace(0, "x")


@pytest.mark.parametrize("value", ["? pip\n    : - six", "pip: >-  # mine\n      six"])
def test_a_layout_that_no_edit_allows_for_is_refused(value):
    with pytest.raises(InputError, match="cannot safely edit"):
        pip_of(f"{HEAD}    {value}\n").append("new")


@settings(max_examples=50)
@given(st.sampled_from(REVERSIBLE), st.text(st.characters(codec="utf-8"), min_size=1))
def test_no_text_can_become_more_than_one_item(marked, value):
    old, new = before_and_after(marked)
    expected = parse_document(pip_of(new).text, "", [])
    entry = expected["environments"]["a"]
    entry["pip"] = [*entry["pip"][:-1], value] if isinstance(entry["pip"], list) else value
    assert parse_document(pip_of(old).append(value).text, "", []) == expected


WORDS = st.sampled_from(["six", "a>=1,<2", "b[x]", "-e .", "c ; os_name == 'posix'", "null", "d#e"])
STEPS = st.lists(
    st.tuples(st.sampled_from(["append", "replace", "remove"]), st.integers(0, 9), WORDS), max_size=6
)


@given(
    items=st.lists(WORDS, max_size=4),
    style=st.fixed_dictionaries(
        {
            "default_flow_style": st.sampled_from([True, False, None]),
            "default_style": st.sampled_from([None, '"', "'"]),
            "indent": st.integers(2, 5),
            "width": st.sampled_from([25, 200]),
            "line_break": st.sampled_from(["\n", "\r\n"]),
        }
    ),
    has_comments=st.booleans(),
    steps=STEPS,
)
def test_any_edits_give_the_items_that_a_list_would_have(items, style, has_comments, steps):
    rest = {"apt": ["x"], "run": "y"}
    text = yaml.safe_dump({"environments": {"a": {"pip": items, **rest}, "b": {"pip": ["six"]}}}, **style)
    if has_comments and style["width"] > 25:
        text = re.sub(r"(?=\r\n|(?<!\r)\n)", "  # mine, [too]", text)
    listed = pip_of(text)
    for verb, position, word in steps:
        if verb == "append":
            listed, items = listed.append(word), [*items, word]
        elif items:
            index, new = position % len(items), [word] if verb == "replace" else []
            listed, items = getattr(listed, verb)(index, *new), [*items[:index], *new, *items[index + 1 :]]
    found = yaml.safe_load(listed.data)["environments"]
    written = found["a"].pop("pip", None) or []
    assert ([written] if isinstance(written, str) else written) == items
    assert found == {"a": rest, "b": {"pip": ["six"]}}
    assert listed.text.count("# mine") == text.count("# mine")
