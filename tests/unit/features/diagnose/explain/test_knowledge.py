import pytest


def test_a_users_own_knowledge_comes_first(cli):
    cli.write("environments: {a: {}}")
    assert "not installed" in cli("explain", stdin="No module named 'lab'").stdout
    cli.write(
        "errors: [{match: \"No module named '(?P<x>lab)'\", cause: '{x} is private', fix: Ask Wei.}]",
        "components/errors/lab.yaml",
    )
    said = cli("explain", stdin="No module named 'lab'").stdout
    assert "lab is private" in said
    assert "not installed" not in said


@pytest.mark.parametrize(
    ("match", "words"), [("a(", "not a regular expression"), ("a*", "any text"), ("a", "no group for {x}")]
)
def test_bad_knowledge_is_refused_with_its_place(cli, match, words):
    cli.write("environments: {a: {}}")
    cli.write(f"errors:\n- {{match: '{match}', cause: '{{x}}', fix: f}}", "components/errors/lab.yaml")
    error = cli("explain", stdin="a", status=2).stderr
    assert "lab.yaml:2" in error
    assert words in error
