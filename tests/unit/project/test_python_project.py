"""A mistake in a local project's files is reported with its line."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.errors import MatrixError
from envbuild.project.pyproject_shape import parse_pyproject
from envbuild.sources.pypi.project import read_project


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pyproject.toml", 'project = "x"', "1: 'project' must be a table"),
        ("pyproject.toml", '[[project]]\nname = "x"', "1: 'project' must be a table"),
        ("pyproject.toml", '[project]\ndependencies = "six"', "2: .* must be a list"),
        ("pyproject.toml", '[project.dependencies]\nsix = "1"', "1: .* must be a list"),
        ("pyproject.toml", '[project]\noptional-dependencies = ["six"]', "2: .* must be a table"),
        ("pyproject.toml", "[build-system]\nrequires = [1]", "2: each item of 'build-system.requires' must"),
        ("pyproject.toml", "[tool.poetry.dependencies]\n\nsix = 1.5", "3: .*six' must be text"),
        ("pyproject.toml", "[project]\ndependencies = [six]\n", "2: not valid TOML"),
        ("pyproject.toml", '[project]\ndependencies = [\n"six=1"]', "3: 'six=1' is not a pip requirement"),
        ("setup.cfg", "[options]\ninstall_requires =\nsix\n", "3: this line cannot be read"),
    ],
)
def test_a_mistake_is_named(stack, name, text, message):
    stack.write(name, text)
    with pytest.raises(MatrixError, match=f"{name}:{message}"):
        stack.plan("environments: {a: {pip: [-e .]}}")


KEYS = st.sampled_from(
    [
        *("project", "project.name", "project.dependencies", "project.optional-dependencies.x", "tool"),
        *("build-system", "build-system.requires", "build-system.build-backend", "tool.setuptools.dynamic"),
        *("tool.setuptools.dynamic.dependencies.file", "tool.poetry", "tool.poetry.extras.x"),
        *("tool.poetry.dependencies.six", "tool.poetry.dependencies.six.markers"),
    ]
)


@given(KEYS, st.sampled_from(["1", 1, True, [], ["six"], [1], [["six"]], {}, [{}]]))
def test_whatever_passes_the_check_can_be_read(key, value):
    text = f"{key} = {json.dumps(value)}"
    try:
        parse_pyproject(text, "file")
    except MatrixError as error:
        assert f"'{key}' must be" in str(error)
    else:
        assert set(read_project({"pyproject.toml": text}).requires) <= {"six", "six==1", 'six; extra == "x"'}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("setup.cfg", '[options]\ninstall_requires = "six"', "2: '\"six\"' is not a pip requirement"),
        ("setup.cfg", "[metadata]\nname = demo  # ours", "2: 'demo  # ours' is not a project's name"),
        ("setup.py", 'print "hello"\nsetup(a b)', "2: this is not valid Python"),
        ("setup.py", 'setup(\ninstall_requires=["six=1"])', "2: 'six=1' is not a pip requirement"),
    ],
)
def test_what_is_not_read_is_never_left_out_in_silence(stack, capsys, name, text, message):
    stack.write(name, text)
    stack.plan("environments: {a: {pip: [-e .]}}")
    assert f"{name}:{message}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dependencies: {six: 1}", "is not text"),
        ("dependencies: [[six]]", "is not text"),
        ("dependencies: [{pip: {six: 1}}]", "is not text"),
        ("dependencies: []\nchannels: {a: b}", "is not text"),
        ("dependencies: []\nvariables: [A]", "must be a mapping"),
        ("dependencies: []\nvariables: {A: [b]}", "cannot be set"),
        ("[six]", "has no 'dependencies'"),
    ],
)
def test_a_wrongly_typed_value_in_an_environment_file_is_named(stack, text, words):
    stack.write("e.yml", text)
    with pytest.raises(MatrixError, match=rf"e\.yml:\d: .*{words}"):
        stack.plan("environments: {a: {conda_file: e.yml}}")
