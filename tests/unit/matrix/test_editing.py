import codecs
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from envbuild.base.parsing.document import parse_document
from envbuild.errors import InputError
from envbuild.matrix.editing import MatrixText

HEAD = "environments:\n  a:\n"
PIP = ("environments", "a", "pip")


def matrix_of(data):
    return MatrixText(Path("m.yaml"), data.encode() if isinstance(data, str) else data)


def removed(matrix, index, keys_to_keep=2):
    return matrix.remove(PIP, index, keys_to_keep=keys_to_keep)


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
    HEAD + "    pip:\n      # - old\n«      - new\n»    # next\n    apt: x\n",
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
        added = matrix_of(old).append(PIP, "new")
        assert added.data == new
        assert removed(added, -1).data == old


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
    added = matrix_of(old).append(PIP, "new")
    assert added.text == new
    assert removed(added, 0, keys_to_keep=0).text == old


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
    assert matrix_of(old).append(PIP, "new").text == new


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
    listed = matrix_of(f"{HEAD}    {old}\n")
    assert removed(listed, listed.values(PIP).index("six")).text == f"{HEAD}    {new}\n"


def test_a_replaced_item_keeps_its_place_its_quotes_and_its_comment():
    edited = (
        matrix_of(HEAD + "    pip: [~, a, 'six', b]  # mine\n")
        .replace(PIP, 1, "six<2")
        .replace(PIP, 0, "a>1,<2")
    )
    assert edited.text == HEAD + "    pip: [~, \"a>1,<2\", 'six<2', b]  # mine\n"


def test_a_comment_in_another_encoding_and_mixed_line_endings_keep_their_bytes():
    old = "# 注释\r\nenvironments:\n  a:  # 注释\r\n    pip:\n      - six  # 注释\r\n".encode("gbk")
    assert matrix_of(old).append(PIP, "new").data == old + b"      - new\r\n"


def test_an_encoding_that_would_change_is_refused():
    with pytest.raises(InputError, match="Save the file as UTF-8"):
        matrix_of(codecs.BOM_UTF16_BE + HEAD.encode("utf-16-be")).append(PIP, "new")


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
    listed = matrix_of(text)
    for edit in (
        lambda: listed.append(PIP, "x"),
        lambda: listed.replace(PIP, 0, "x"),
        lambda: removed(listed, 0),
    ):
        with pytest.raises(InputError, match=f"shared through {means}"):
            edit()


def test_a_shared_item_changes_only_where_it_is_an_alias():
    listed = matrix_of("environments:\n  a: {pip: [&s six, *s]}\n")
    assert listed.replace(PIP, 1, "x").values(PIP) == ["six", "x"]
    with pytest.raises(InputError, match="the anchor &s"):
        listed.replace(PIP, 0, "x")


@pytest.mark.parametrize("value", ["? pip\n    : - six", "pip: >-  # mine\n      six"])
def test_a_layout_that_no_edit_allows_for_is_refused(value):
    with pytest.raises(InputError, match="cannot safely edit"):
        matrix_of(f"{HEAD}    {value}\n").append(PIP, "new")


@settings(max_examples=50)
@given(st.sampled_from(REVERSIBLE), st.text(st.characters(codec="utf-8"), min_size=1))
def test_no_text_can_become_more_than_one_item(marked, value):
    old, new = before_and_after(marked)
    expected = parse_document(matrix_of(new).text, "", [])
    entry = expected["environments"]["a"]
    entry["pip"] = [*entry["pip"][:-1], value] if isinstance(entry["pip"], list) else value
    assert parse_document(matrix_of(old).append(PIP, value).text, "", []) == expected


WORDS = st.sampled_from(["six", "a>=1,<2", "b[x]", "-e .", "c ; os_name == 'posix'", "null", "d#e"])
STEPS = st.lists(
    st.tuples(st.sampled_from(["append", "replace", "remove"]), st.integers(0, 9), WORDS), max_size=6
)


STYLES = st.fixed_dictionaries(
    {
        "default_flow_style": st.sampled_from([True, False, None]),
        "default_style": st.sampled_from([None, '"', "'"]),
        "indent": st.integers(2, 5),
        "width": st.sampled_from([25, 200]),
        "line_break": st.sampled_from(["\n", "\r\n"]),
    }
)


def dumped(document, style, has_comments):
    text = yaml.safe_dump(document, **style)
    if has_comments and style["width"] > 25:
        return re.sub(r"(?=\r\n|(?<!\r)\n)", "  # mine, [too]", text)
    return text


@given(STYLES, st.booleans(), st.lists(st.tuples(st.sampled_from("ABC"), st.none() | WORDS), max_size=4))
def test_any_edits_give_the_keys_that_a_dict_would_have(style, has_comments, steps):
    variables = {"A": "1", "B": "2"}
    text = dumped({"environments": {"a": {"env": variables, "run": "y"}}}, style, has_comments)
    matrix = matrix_of(text)
    for name, word in steps:
        path = (*PIP[:2], "env", name)
        if word:
            matrix, variables[name] = matrix.set(path, word).note(path, "Why."), word
        else:
            matrix = matrix.unset(path)
            variables.pop(name, None)
    assert yaml.safe_load(matrix.data) == {"environments": {"a": {"env": variables or None, "run": "y"}}}
    assert matrix.text.count("# mine") == text.count("# mine")
    assert matrix.text.count("# Why.") == sum(word is not None for _, word in steps)


@given(items=st.lists(WORDS, max_size=4), style=STYLES, has_comments=st.booleans(), steps=STEPS)
def test_any_edits_give_the_items_that_a_list_would_have(items, style, has_comments, steps):
    rest = {"apt": ["x"], "run": "y"}
    text = dumped({"environments": {"a": {"pip": items, **rest}, "b": {"pip": ["six"]}}}, style, has_comments)
    listed = matrix_of(text)
    for verb, position, word in steps:
        if verb == "append":
            listed, items = listed.append(PIP, word), [*items, word]
        elif items:
            index = position % len(items)
            listed = listed.replace(PIP, index, word) if verb == "replace" else removed(listed, index)
            items = [*items[:index], *([word] if verb == "replace" else []), *items[index + 1 :]]
    found = yaml.safe_load(listed.data)["environments"]
    written = found["a"].pop("pip", None) or []
    assert ([written] if isinstance(written, str) else written) == items
    assert found == {"a": rest, "b": {"pip": ["six"]}}
    assert listed.text.count("# mine") == text.count("# mine")


def parsed(matrix):
    problems = []
    document = parse_document(matrix.text, "m.yaml", problems)
    assert not problems
    return document


@pytest.mark.parametrize(
    "text",
    [
        "environments: {a: {pip: [six], apt: [x]}}  # mine",
        "{environments: {a: {apt: [x], pip: six}}}  # mine\n",
        "environments:\n  a:\n    pip: [  # mine\n      six,\n    ]\n    apt: [x]\n",
        "environments:\n    a:\n        pip:\n        - six  # mine\n\n        apt: [x]\n",
        '{"environments":{"a":\n\t{"apt":["x"],  # mine\n\t"pip":\n\t\t["six"]}}}',
        "environments:\n  a:\n    apt: [x]\n    pip: six  # mine, é 注\n",
        "# mine, é 注\nenvironments:\n  a:\n    apt:\n      - x\n    pip: ['six']\n# the end\n",
    ],
)
def test_an_edit_keeps_everything_else_however_it_is_written(text):
    python = (*PIP[:2], "components", "python")
    edited = matrix_of(text).append(PIP, "b>=1,<2").note(PIP, "Why.", index=1)
    edited = edited.set(python, "3.10").note(python, "")
    expected = {"pip": ["six", "b>=1,<2"], "apt": ["x"], "components": {"python": "3.10"}}
    assert parsed(edited) == {"environments": {"a": expected}}
    assert "# mine" in edited.text and re.search(r"# Why.\n *- .?b>=1,<2", edited.text)
    assert parsed(removed(edited, 0))["environments"]["a"]["pip"] == ["b>=1,<2"]


def test_a_key_is_replaced_and_a_block_scalar_stays_whole():
    matrix = matrix_of(
        "as_of:\n  pypi: 1  # mine\nenvironments:\n  a:\n    run:\n      - |\n        x\n        # y\n"
    )
    edited = matrix.set(("as_of",), {"pypi": "2"}).append(PIP, "six")
    assert "# mine" in edited.text
    assert parsed(edited) == {
        "as_of": {"pypi": "2"},
        "environments": {"a": {"run": ["x\n# y\n"], "pip": ["six"]}},
    }


@given(st.text(st.characters(codec="utf-8"), min_size=1).filter(lambda text: "@" not in text), st.text())
def test_any_value_comes_back_and_any_reason_stays_a_comment(value, why):
    matrix = matrix_of("environments:\n  a:\n").append(PIP, value).note(PIP, why, index=0).note(PIP[:2], why)
    assert parsed(matrix.set((*PIP[:2], "command"), value)) == {
        "environments": {"a": {"pip": [value], "command": value}}
    }


def test_a_reason_loses_its_credentials():
    assert "hunter2" not in matrix_of("a: 1\n").note(("a",), "See https://ada:hunter2@example.org/x").text
