"""Matrices that must be refused before any download, and matrices that must just work."""

import json

import pytest

from envbuild.errors import MatrixError
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan


def plan_of(tmp_path, text):
    path = tmp_path / "m.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return make_plan(load_matrix(path)).environments


def problems_of(tmp_path, text):
    with pytest.raises(MatrixError) as refused:
        plan_of(tmp_path, text)
    return refused.value.problems


def with_components(*lines):
    return "environments:\n  a:\n    components:\n" + "".join(f"      {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("first", "second", "cause", "way_out"),
    [
        ("mindspore-gpu: 1.0.1", "cuda: 10.2", "needs CUDA 10.1", "cuda: 10.1"),
        ("mindspore-gpu: 1.3.0", "cuda: 10.1", "1.3.0 wheel is built for CUDA 11.1", "1.0 to 1.2"),
        ("mindspore-gpu: 1.0.1", "cudnn: 8.1", "needs cuDNN 7.6", "cudnn: 7.6"),
        ("mindspore: 1.0.0", "python: 3.8", "needs Python 3.7", "python: 3.7"),
        ("gmp: 6.1.2", "pyhton: 3.9", "unknown component 'pyhton'", "'python'"),
        ("python: 3.9", "python: 3.10", "m.yaml:4", "Keep one"),
        ("python: 3.9", "Python: 3.10", "m.yaml:4", "Keep one"),
    ],
)
def test_a_wrong_component_is_refused_at_its_line(tmp_path, first, second, cause, way_out):
    (problem,) = problems_of(tmp_path, with_components(first, second))
    assert problem.place.line == 5
    assert cause in problem.cause
    assert way_out in problem.way_out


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


PLAIN = "# 注释\nenvironments:\n  a:\n    components:\n      python: 3.10\n    pip:\n    apt: git\n"


@pytest.mark.parametrize(
    "saved",
    [PLAIN.encode(), PLAIN.encode("utf-8-sig"), PLAIN.replace("\n", "\r\n").encode("utf-16")],
    ids=["plain", "byte-order mark", "PowerShell"],
)
def test_files_as_editors_save_them(tmp_path, saved):
    environment = plan_of(tmp_path, saved)["a"]
    assert environment.components == {"python": "3.10"}
    assert environment.layers[-1].settings.apt == ("git",)


def test_names_in_capitals_and_anchors(tmp_path):
    plan = plan_of(tmp_path, "environments:\n  a: &a {components: {CUDA: 10.1}}\n  b: {<<: *a, apt: git}\n")
    assert plan["a"].components["cuda"] == plan["b"].components["cuda"] == "10.1"


def test_a_folder_with_spaces_and_chinese(cli):
    cli.write(PLAIN, "我的 project/envbuild.yaml")
    (listed,) = json.loads(cli("list", "--json", "-m", "我的 project/envbuild.yaml").stdout)
    assert listed["image"] == "project:a"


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


def test_a_component_brings_what_it_requires_and_narrows_a_partial_version(tmp_path):
    components = plan_of(tmp_path, with_components("mindspore-gpu: 1.0.1", "python: 3"))["a"].components
    assert components.items() >= {"python": "3.7.5", "gmp": "6.1.2", "cuda": "10.1", "nccl": "2.7"}.items()
    assert list(components)[:: len(components) - 1] == ["python", "mindspore-gpu"]


def test_an_empty_prune_pattern_is_refused(cli):
    cli.write('title: A\nsummary: For a test.\nprune: [""]', "components/a.yaml")
    cli.write("environments: {a: {components: {a: 1}}}")
    said = cli("list", status=2).stderr
    assert "a.yaml:3" in said and "empty pattern" in said
