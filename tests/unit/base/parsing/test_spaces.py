"""Odd spaces are spacing in a file's structure, and text in its values."""

import textwrap

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from envbuild.base.parsing.document import parse_document
from envbuild.errors import MatrixError
from tests.support.plans import plan_of, problems_of

ODD = ["\u3000", "\xa0", "\u2003", "\u200b", "\t"]
LINES = st.lists(st.sampled_from([*ODD, "a", "key:", "- ", "中", " "]), max_size=4).map("".join)


def command(tmp_path, text):
    return plan_of(tmp_path, text)["a"].layers[-1].commands[0]


@given(st.lists(LINES, min_size=1, max_size=3), st.sampled_from(["|", ">-", "|2"]), st.sampled_from(" \xa0"))
def test_a_block_is_untouched_however_it_is_indented(lines, style, space):
    body = "".join(f"{{0}}{{0}}{line}\n" for line in ["first", *lines])
    text = f"a:\n{{0}}run: {style}\n{body}{{0}}next: 1\n"
    assert parse_document(text.format(space * 2), "m", []) == yaml.load(text.format("  "), yaml.BaseLoader)


@pytest.mark.parametrize("odd", ["\u3000", "\xa0", "\u2003"])
@pytest.mark.parametrize(
    "value",
    [
        "|\n  {0}echo\n  b:{0}c\n  -{0}d",
        "|\n  {0}",
        ">\n  echo\n  {0}b",
        '"echo\n  {0}b:{0}c"',
        "'echo\n  b:{0}c'",
        "echo\n  {0}b",
        "{0}echo{0}b{0}",
        "\n  - {0}echo",
        "\n  - |\n    {0}echo",
    ],
)
def test_a_command_is_what_yaml_says(tmp_path, value, odd):
    text = "environments:\n  a:\n" + textwrap.indent(f"run: {value.format(odd)}\n", "    ", lambda _: True)
    expected = yaml.safe_load(text)["environments"]["a"]["run"]
    assert command(tmp_path, text) == (expected[0] if isinstance(expected, list) else expected)


@pytest.mark.parametrize("odd", ["\x85", "\u2028", "\u2029"])
@pytest.mark.parametrize("value", ["|-\n      a{}b", '"a{}b"', "a{}b"])
def test_a_unicode_line_separator_is_text(tmp_path, value, odd):
    assert command(tmp_path, f"environments:\n  a:\n    run: {value.format(odd)}\n") == f"a{odd}b"


def test_tabs_beyond_the_indentation_stay(tmp_path):
    text = "environments:\n\ta:\n\t\trun: |\n\t\t\tall:\n\t\t\t\tcc\n\t\t\t  x\n"
    assert command(tmp_path, text) == "all:\n\tcc\n  x\n"


@pytest.mark.parametrize("odd", ["\u3000", "\xa0", "\u2002"])
def test_pasted_spacing_still_works(stack, odd):
    stack.write("r.txt", "six")
    stack.write("e.yml", "dependencies: []\nvariables: {B: b\u3000c}")
    lines = ["environments:", "~a:", "~~requirements: ~r.txt", "~~conda_file:~e.yml", "~~apt: ~[git,~jq]"]
    lines += ["~~env:~", "~~~A:~a", "~~run:", "~~~-~|~", "~~~~~echo", "~~~-~echo", "~~~~~b"]
    environment = stack.plan("\n".join(lines).replace("~", odd))["a"]
    assert (environment.variables["A"], environment.variables["B"]) == ("a", "b\u3000c")
    assert environment.layers[-1].commands == ("echo\n", "echo b")


def test_an_odd_space_that_breaks_the_file_is_named():
    with pytest.raises(MatrixError, match=r"(?s)m:1: .*U\+3000"):
        parse_document('"a":\u3000b\n', "m", [])


@pytest.mark.parametrize(
    "address", ["[https://ada:a,s3cret@x.example/c]", "https://ada:s3cret #b@x.example/c"]
)
def test_a_login_that_yaml_would_split_is_refused_unseen(tmp_path, address):
    (problem,) = problems_of(tmp_path, f"channels: {address}\nenvironments: {{a: }}")
    assert "in quotes" in problem.way_out and "s3cret" not in str(problem)
