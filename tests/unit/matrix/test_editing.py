import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.base.parsing.document import parse_document
from envbuild.matrix.editing import MatrixText

PIP = ("environments", "a", "pip")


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
        "environments:\n  a:\n    apt: [x]\n    pip: six  # mine, é 注\n",
        "# mine, é 注\nenvironments:\n  a:\n    apt:\n      - x\n    pip: ['six']\n# the end\n",
    ],
)
def test_an_edit_keeps_everything_else_however_it_is_written(text):
    edited = (
        MatrixText(text).add(PIP, ["b>=1,<2"], "Why.").set((*PIP[:2], "components", "python"), "3.10", "")
    )
    expected = {"pip": ["six", "b>=1,<2"], "apt": ["x"], "components": {"python": "3.10"}}
    assert parsed(edited) == {"environments": {"a": expected}}
    assert "# mine" in edited.text and "# Why.\n" in edited.text
    assert parsed(edited.remove(PIP, "six".__eq__))["environments"]["a"]["pip"] == ["b>=1,<2"]


def test_a_key_is_replaced_and_a_block_scalar_stays_whole():
    matrix = MatrixText(
        "as_of:\n  pypi: 1\nenvironments:\n  a:\n    run:\n      - |\n        x\n        # y\n"
    )
    edited = matrix.set(["as_of"], {"pypi": "2"}, "Moved.").add(PIP, ["six"], "")
    assert parsed(edited) == {
        "as_of": {"pypi": "2"},
        "environments": {"a": {"run": ["x\n# y\n"], "pip": ["six"]}},
    }


@given(st.text(st.characters(codec="utf-8"), min_size=1).filter(lambda text: "@" not in text), st.text())
def test_any_value_comes_back_and_any_reason_stays_a_comment(value, why):
    matrix = MatrixText("environments:\n  a:\n").add(PIP, [value], why).note(PIP[:2], why)
    assert parsed(matrix.set((*PIP[:2], "command"), value, why)) == {
        "environments": {"a": {"pip": [value], "command": value}}
    }


def test_a_reason_loses_its_credentials():
    assert "hunter2" not in MatrixText("a: 1\n").note(["a"], "See https://ada:hunter2@example.org/x").text
