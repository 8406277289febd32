"""Poetry's tables mean what they mean to Poetry."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from envbuild.sources.pypi import poetry
from envbuild.sources.pypi.project import read_project


@pytest.mark.parametrize(
    ("written", "requires"),
    [
        ('"^1 || ^2"', ["a<3,>=1"]),
        ('"^1.2 || ^3"', ["a!=2.*,<4,>=1.2"]),
        ('">=1.2 <2"', ["a<2,>=1.2"]),
        ('"1.2 || 1.4"', ["a==1.4"]),
        ('{version = "1", platform = "win32"}', ['a==1; sys_platform == "win32"']),
        ('{version = "*", extras = ["b"], python = "<3.9"}', ['a[b]; python_version < "3.9"']),
        (
            '[{version = "1", python = "<3.9"}, {version = "2", python = ">=3.9"}]',
            ['a==1; python_version < "3.9"', 'a==2; python_version >= "3.9"'],
        ),
        (
            '{git = "git@example.org:o/a.git", tag = "v1", subdirectory = "s"}',
            ["a @ git+ssh://git@example.org/o/a.git@v1#subdirectory=s"],
        ),
        ('{path = "my lib"}', ["a @ file:./my%20lib"]),
        ('{version = "1", optional = true}', []),
    ],
)
def test_a_dependency(written, requires):
    project = read_project({"pyproject.toml": f"[tool.poetry.dependencies]\na = {written}"})
    assert list(project.requires) == requires


def test_poetrys_table_only_refines_the_standard_one():
    text = """
    project.dependencies = ["a; os_name == 'nt'"]
    tool.poetry.dependencies = {a = {source = "own"}, b = "1"}
    """
    assert read_project({"pyproject.toml": text}).requires == ('a; os_name == "nt"',)


@pytest.mark.parametrize(
    ("name", "text", "python"),
    [
        ("pyproject.toml", 'tool.poetry.dependencies.python = "~3.9"', "==3.9.*,>=3.9"),
        ("pyproject.toml", 'tool.poetry.dependencies.python = "~2.7 || ^3.2"', "!=3.0.*,!=3.1.*,<4.0,>=2.7"),
        ("pyproject.toml", 'project.requires-python = ">=3.8"', ">=3.8"),
        ("setup.py", 'setup(python_requires=">=3.6.*")', ">=3.6"),
        ("setup.cfg", "[options]\npython_requires = >=3.7, <3.10", "<3.10,>=3.7"),
        ("setup.py", "setup()", ""),
    ],
)
def test_the_python(name, text, python):
    assert read_project({name: text}).requires_python == python


VERSIONS = st.lists(st.sampled_from("0123"), min_size=1, max_size=3).map(".".join)
RANGES = st.tuples(st.sampled_from(["^", "~", "", ">=", "<", "!="]), VERSIONS).map("".join)


@seed(1)
@settings(max_examples=200)
@given(st.lists(RANGES, min_size=1, max_size=3), VERSIONS)
def test_a_specifier_never_allows_what_poetry_forbids(ranges, version):
    constraint = " || ".join(ranges)
    ours, theirs = version in SpecifierSet(poetry.specifier(constraint)), poetry.allows(constraint, version)
    assert ours == theirs if len(ranges) == 1 else ours <= theirs
