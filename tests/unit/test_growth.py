"""Inputs of sizes with which anything worse than linear work would not finish."""

import itertools
import json

import pytest
from pydantic import BaseModel

from envbuild.errors import MatrixError
from envbuild.project.code.scanner import scan
from envbuild.sources.conda.locate import conda_mirrors
from envbuild.sources.pypi.setup_py import SetupPy, requires_on
from tests.conftest import Cli

# It is far over the limit, but would not take all memory from a reader that lacked one.
BOMB = f"a: &a {'x' * 2_000_000}\nb: [{'*a, ' * 50}]\n"
MERGES = "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))


@pytest.mark.parametrize("name", ["a.py", "setup.py", "a.ipynb"])
def test_init_reads_an_expression_of_200_000_terms(stack, name):
    code = f"import six\nx = {'+'.join('1' * 200_000)}\n"
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": code + " " * 500_000 + "x"}]})
    stack.write("b.py", "import tqdm")
    stack.write(name, (notebook if name.endswith(".ipynb") else code).encode())
    Cli(stack.folder)("init", "--offline")
    assert ("- tqdm" if name == "setup.py" else "- six") in stack.matrix.read_text()


@pytest.mark.parametrize(
    "shape",
    [
        lambda n: " or ".join("a" * n),
        lambda n: "six" + ".a" * 4 * n,
        lambda n: "a" + ".b()" * n,
        lambda n: "(" * n + "a" + ",)" * n + " = 1",
        lambda n: "".join(f"lambda a=b{i}.c: " for i in range(n // 2)) + "1",
        lambda n: "".join(f"def f{i}(): f{i + 1}()\n" for i in range(n // 2)) + "f0()",
        lambda n: "# A comment.\n" * 4 * n,
    ],
    ids=["conditions", "attributes", "calls", "targets", "scopes", "functions", "comments"],
)
def test_other_long_or_deep_code_is_read_to_its_end(shape):
    script = scan(f"import six\n{shape(40_000)}\nimport tqdm\nf'a'".encode(), str)
    assert [use.module for use in script.uses if use.is_import] == ["six", "tqdm"]
    assert script.sign.what == "an f-string"


def test_code_that_the_parser_would_read_again_and_again_is_passed_over(stack):
    stack.write("a.py", b"x = " + b"\\\n" * 500_000 + b"1")
    stack.write("b.py", "import six")
    assert "a.py (parsing it takes over the limit" in Cli(stack.folder)("init", "--offline").stderr


def test_a_setup_py_whose_names_repeat_one_another_counts_as_computed():
    names = "".join(f"{name} = [{f'{other}, ' * 2000}]\n" for name, other in ("ab", "bc", "cd"))
    assert SetupPy(f"{names}d = 'x'\nsetup(install_requires=a)").value("install_requires") is None
    names = "".join(f"{name} = {' == '.join(other * 300)}\n" for name, other in ("ab", "bc", "cd", "de"))
    assert requires_on("3.8", f"{names}e = 1\nif a: install_requires = ['b']", ["c"]) == ("c",)


def test_no_number_of_additions_to_a_list_loses_a_requirement():
    names = [f"p{number}" for number in range(50)]
    script = "r = []\n" + "".join(f"r.append('{name}')\n" for name in names) + "setup(install_requires=r)"
    assert SetupPy(script).value("install_requires") == names


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("envbuild.yaml", ""),
        ("components/own.yaml", "components: {own: 1}"),
        ("environment.yml", "conda_file: environment.yml"),
        ("conda-lock.yml", "conda_file: conda-lock.yml"),
        ("pixi.lock", "conda_file: pixi.lock"),
        ("../config.yaml", "conda: [a]"),
    ],
)
def test_every_reader_of_yaml_refuses_aliases_past_the_limit(stack, name, settings):
    stack.write("envbuild.yaml", f"environments: {{a: {{{settings}}}}}")
    stack.write(name, BOMB.encode())
    said = Cli(stack.folder)("lock", status=2).stderr
    assert "aliases" in said and "over the limit of" in said and len(said) < 5000


@pytest.mark.parametrize("text", [BOMB, MERGES], ids=["text", "merges"])
def test_so_does_the_reader_of_condas_settings(stack, monkeypatch, text):
    monkeypatch.setenv("CONDARC", str(stack.write("condarc", text.encode())))
    with pytest.raises(MatrixError, match=r"aliases.* over the limit of"):
        list(conda_mirrors("conda-forge"))


def test_each_entry_of_a_long_chain_is_merged_only_a_few_times(stack, monkeypatch):
    copies, copy = itertools.count(), BaseModel.model_copy
    monkeypatch.setattr(
        BaseModel, "model_copy", lambda *given, **named: (next(copies), copy(*given, **named))[1]
    )
    # Each extends the next, so the first one needs them all.
    chain = "".join(f"  e{number}: {{extends: e{number + 1}}}\n" for number in range(1200))
    assert stack.plan(f"environments:\n{chain}  e1200: {{env: {{A: b}}}}")["e0"].variables["A"] == "b"
    assert next(copies) < 20 * 1200


def test_a_cycle_of_any_length_is_one_problem(stack):
    chain = "".join(f"  e{number}: {{extends: e{(number + 1) % 2000}}}\n" for number in range(2000))
    with pytest.raises(MatrixError, match=r"^\S+:2001: 'e0' extends itself"):
        stack.plan(f"environments:\n{chain}")
