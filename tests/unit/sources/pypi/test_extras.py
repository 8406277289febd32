"""Extras that do not exist, and extras, groups and files that include one another."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.dependency_groups import resolve_dependency_groups

from envbuild.project.python_project import with_project_extras
from envbuild.sources.pypi.project import read_project
from tests.support.indexes import sdist, wheel

DAY = "2019-01-01"
ONE = "environments: {a: {%s}}"
PROJECT = """
[project]
name = "demo"
optional-dependencies = {GPU_Tools = ["socks"], all = ["demo[gpu.tools]"], empty = []}
[dependency-groups]
dev = ["socks"]
"""


@pytest.fixture
def stack(stack):
    stack.pypi.add(wheel("client", "1", "socks ; extra == 'socks'"), DAY)
    stack.pypi.add(wheel("socks", "1"), DAY)
    stack.write("pyproject.toml", PROJECT)
    return stack


def test_an_unknown_extra_in_the_matrix_is_an_error_with_the_nearest_name(stack):
    said = stack.refusal(ONE % "pip: 'client[sokcs]'")
    assert "envbuild.yaml:1: client 1 has no extra 'sokcs'" in said and "Did you mean 'socks'?" in said
    assert stack.versions(ONE % "pip: 'client[Socks]'") == {"client": "1", "socks": "1"}
    stack.write(*(local := wheel("local", "1")))
    assert "local 1 has no extra 'x'" in stack.refusal(ONE % f"pip: './{local[0]}[x]'")
    stack.pypi.add(sdist("old", "1", "setup(name='old', extras_require={'fast': []})"))
    assert "Did you mean 'fast'?" in stack.refusal(ONE % "pip: 'old[fsat]'")
    assert stack.versions(ONE % "pip: 'old[fast]'") == {"old": "1"}


def test_a_local_projects_unknown_extra_is_an_error_and_a_group_is_told_apart(stack):
    assert "'pyproject.toml[dev]' under 'requirements'" in stack.refusal(ONE % "pip: '-e .[dev]'")
    assert "Did you mean 'all'?" in stack.refusal(ONE % "pip: '-e .[al]'")
    assert stack.versions(ONE % "pip: '-e .[all,empty]'") == {"socks": "1"}


def test_an_unknown_extra_in_a_dependency_file_is_a_notice(stack, capsys):
    stack.write("r.txt", "client[sokcs]\n-e .[dev]")
    assert stack.versions(ONE % "requirements: r.txt") == {"client": "1"}
    said = capsys.readouterr().err
    assert "r.txt:1: client 1 has no extra 'sokcs'" in said and "r.txt:2: demo has no extra 'dev'" in said


@pytest.mark.parametrize(
    "script",
    [
        "setup(name='lib', extras_require={'all': read('all.txt')})",
        "extras = {'a': []}\nextras['all'] = ['socks']\nsetup(name='lib', extras_require=extras)",
        "setup(name='lib', **more())",
    ],
)
def test_an_extra_that_only_running_setup_py_would_show_is_not_called_unknown(stack, capsys, script):
    stack.write("lib/setup.py", script)
    stack.lock(ONE % "pip: './lib[all]'")
    assert "the extra 'all' of lib needs cannot be read" in capsys.readouterr().err


def test_an_extra_of_a_package_that_conda_installs_brings_its_requirements(stack):
    stack.conda.add("client", "1", "python")
    stack.pypi.add(wheel("app", "1", "client[socks]"), DAY)
    assert stack.versions(ONE % "conda: client, pip: app") == {"app": "1", "socks": "1"}
    assert stack.versions(ONE % "conda: client, pip: 'client[socks]'") == {"socks": "1"}
    assert "Did you mean 'socks'?" in stack.refusal(ONE % "conda: client, pip: 'client[sokcs]'")


def test_extras_that_setuptools_reads_from_files():
    toml = """
        project = {name = "demo", dynamic = ["optional-dependencies"]}
        tool.setuptools.dynamic.optional-dependencies.gpu = {file = "requirements/gpu.txt"}
    """
    files = {"pyproject.toml": toml, "requirements/gpu.txt": "-r base.txt", "requirements/base.txt": "cupy"}
    assert read_project(files).requires == ('cupy; extra == "gpu"',)


def groups(count, times):
    includes = (", ".join([f"{{include-group = 'g{number + 1}'}}"] * times) for number in range(count))
    lines = [f"g{number} = [{text}]" for number, text in enumerate(includes)]
    return "\n".join(["project.name = 'demo'", "[dependency-groups]", *lines, f"g{count} = ['socks']"])


@pytest.mark.parametrize(("count", "times"), [(12, 2), (3000, 1)])
def test_a_group_is_read_once_however_often_and_deeply_it_is_included(stack, count, times):
    stack.write("pyproject.toml", groups(count, times))
    environment = stack.plan(ONE % "requirements: 'pyproject.toml[g0]'")["a"]
    assert environment.layers[-1].settings.pip == ("socks",)


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("[{include-group = 'G0'}]", "'g0' includes itself"),
        ("[{include-group = 'absent'}]", "no group 'absent'"),
        ("[3]", "'g2' has an item"),
        ("['a b']", "cannot be read"),
    ],
)
def test_a_mistake_in_a_group_is_named(stack, last, cause):
    stack.write("pyproject.toml", groups(2, 1).replace("['socks']", last))
    assert cause in stack.refusal(ONE % "requirements: 'pyproject.toml[g0]'")


def test_a_long_chain_of_extras_is_followed():
    requires = [f'demo[e{number + 1}]; extra == "e{number}"' for number in range(3000)]
    assert with_project_extras([*requires, 'socks; extra == "e3000"'], "demo", {"e0"}) == ["socks"]


def test_a_projects_requirement_files_are_each_read_once_at_any_depth():
    class Counting(dict):
        reads = 0

        def __getitem__(self, name):
            self.reads += name.startswith("req")
            return super().__getitem__(name)

    files = Counting({f"req{number}.txt": f"-r req{number + 1}.txt\n" * 5 for number in range(8)})
    files |= {"req8.txt": "socks\n-r req0.txt", "setup.cfg": "[options]\ninstall_requires = file: req0.txt"}
    assert read_project(files).requires == ("socks",) and files.reads == 9


NAMES = st.sampled_from(["a", "B", "c_d", "c.D"])
ITEMS = st.sampled_from(["six", "idna>=3"]) | st.fixed_dictionaries({"include-group": NAMES})


@given(st.dictionaries(NAMES, st.lists(ITEMS, max_size=3), min_size=1))
def test_groups_mean_what_they_mean_to_packaging(table):
    from envbuild.project.lock_files.pyproject import group_requirements

    first = next(iter(table))
    try:
        expected = set(resolve_dependency_groups(table, first))
    except Exception:
        with pytest.raises(ValueError, match="group"):
            list(group_requirements(table, [first]))
    else:
        assert set(group_requirements(table, [first])) == expected
