"""Matrices that must be refused before any download, and matrices that must just work."""

import pytest

from tests.support.plans import plan_of, problems_of


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("environments:\n  a:\n    compnents: {python: 3.9}\n", 3, "Did you mean 'components'?"),
        ("environments:\n  a:\n  b:\n  a:\n", 4, "m.yaml:2"),
        (
            "environments:\n  p{python}:\n    components:\n      python:\n      - 3.11\n      - 31.1\n",
            6,
            "m.yaml:5",
        ),
        ("environments:\n  py39:\n  py{python}:\n    components: {python: [3.9]}\n", 3, "m.yaml:2"),
        ("environments:\n  a:\n    components: {python: [3.9, 3.10]}\n", 3, "Put {python} in the name"),
        ("environments:\n  gpu/cuda:\n", 2, "'/'"),
        ("environments:\n  .a:\n", 2, "start with '.'"),
        ("environments:\n  a:\n    as_of: yesterday\n", 3, "YYYY-MM-DD"),
        ("environments:\n  a:\n    checks:\n    - name: x\n", 4, "'run' is missing"),
        ("environments:\n  a:\n\tpip: []\n", 3, "not valid YAML"),
        ("version: 2\nenvironments: {a: }\n", 1, "upgrade envbuild"),
        ("", 1, "environments"),
    ],
)
def test_a_wrong_matrix_is_refused_at_its_line(tmp_path, text, line, words):
    (problem,) = problems_of(tmp_path, text)
    assert problem.place.line == line
    assert words in str(problem)


def test_all_problems_are_shown_together_and_nothing_is_fetched(cli):
    cli.write("""
        environments:
          a:
            compnents: {}
          b:
            components: {mindspore: 1.0.0, python: 3.8}
          c d:
            pip: ["numpy=1"]
    """)
    said = cli("build", "a", status=2).stderr
    assert all(f"envbuild.yaml:{line}:" in said for line in (3, 5, 6, 7))
    assert not (cli.folder.parent / "cache/sha256").exists()


def test_a_misspelt_environment_gets_the_nearest_name(cli):
    assert "Did you mean 'gpu-cuda101'?" in cli("build", "gpu-cuda10", status=2).stderr


def test_names_in_capitals_and_anchors(tmp_path):
    plan = plan_of(tmp_path, "environments:\n  a: &a {components: {CUDA: 10.1}}\n  b: {<<: *a, apt: git}\n")
    assert plan["a"].components["cuda"] == plan["b"].components["cuda"] == "10.1"


def test_axes_exclusions_and_defaults(tmp_path):
    plan = plan_of(
        tmp_path,
        """
        defaults: {components: {python: 3.7.5}, apt: [curl], env: {A: "1", B: "1"}}
        environments:
          plain:
          py{python}:
            components: {python: [3.9, 3.10, 3.11]}
            exclude: [{python: 3.11}]
            apt: [git]
            env: {B: "2", PATH: /mine}
        """,
    )
    assert {name: one.components["python"] for name, one in plan.items()} == {
        "plain": "3.7.5",
        "py39": "3.9",
        "py310": "3.10",
    }
    assert plan["py39"].layers[-1].settings.apt == ("curl", "git")
    assert (plan["py39"].variables["A"], plan["py39"].variables["B"]) == ("1", "2")
    assert plan["py39"].variables["PATH"].startswith("/mine:/opt/conda/bin:")


def test_a_command_replaces_the_inherited_one(tmp_path):
    text = """
defaults: {command: [python, -m, app, 1.10, 1.10, ""]}
environments: {a: {}, b: {command: make all}, c: {extends: b, command: [make]}, d: {command: []}}
"""
    assert {name: one.startup.command for name, one in plan_of(tmp_path, text).items()} == {
        "a": ("python", "-m", "app", "1.10", "1.10", ""),
        "b": ("/bin/bash", "-eo", "pipefail", "-c", "make all"),
        "c": ("make",),
        "d": (),
    }


@pytest.mark.parametrize("command", ["{a: b}", "[a, [b]]", '["", a]', '"a\\0"'])
def test_a_command_that_cannot_run_is_refused(tmp_path, command):
    (problem,) = problems_of(tmp_path, f"environments:\n  a:\n    command: {command}")
    assert problem.place.line == 3
    assert "'command'" in problem.cause
