import pytest

from envbuild.base.diagnostics import recording
from envbuild.sources.pypi.request import PipOptions
from tests.support.indexes import wheel


def test_the_matrix_outranks_the_file_and_the_file_chooses_components(stack):
    stack.write("environment.yml", "dependencies: [python=3.7, cudatoolkit=10.2, numpy=1.1]")
    plan = stack.plan(
        """
        environments:
          py{python}: {conda_file: environment.yml, conda: numpy, components: {python: [3.8, 3.9]}}
        """
    )
    assert plan["py39"].components == {"python": "3.9", "cuda": "10.2"}
    assert plan["py39"].layers[-1].settings.conda == ("numpy",)


@pytest.mark.parametrize("pattern", ["URL/gone/*", "URL/gone", "*/gone/"])
@pytest.mark.parametrize("option", ["-f", "-i", "--extra-index-url", "--no-index -f"])
def test_skip_leaves_out_an_index(stack, server, option, pattern):
    stack.write("r.txt", f"{option} {server.url.replace('//', '//ada:pw@')}/gone/\nsix")
    skip = pattern.replace("URL", server.url)
    plan = stack.plan(f"environments: {{a: {{requirements: r.txt, skip: ['{skip}']}}}}")
    assert plan["a"].repositories.pip == PipOptions()


def test_a_pattern_for_packages_leaves_indexes_alone(stack):
    stack.write("r.txt", "-f https://torch.example.org/whl\ntorch")
    plan = stack.plan("environments: {a: {requirements: r.txt, skip: ['*torch*']}}")
    assert plan["a"].repositories.pip.flat


def test_a_poetry_project_that_is_no_package(stack):
    stack.pypi.add(wheel("six", "1"), "2019-01-01")
    stack.write("app/lib/setup.py", "setup(name='lib', install_requires=['six'])")
    stack.write(
        "app/pyproject.toml",
        """
        [tool.poetry]
        package-mode = false
        [tool.poetry.dependencies]
        python = "~3.8"
        lib = {path = "lib", develop = true}
        winlib = {path = "missing", platform = "win32"}
        pywin32 = {version = "*", platform = "win32"}
        """,
    )
    environment = stack.plan("environments: {a: {pip: [-e ./app]}}")["a"]
    assert [(one.name, one.editable) for one in environment.layers[-1].projects] == [("lib", True)]
    assert environment.components == {"python": "3.8"} and stack.versions() == {"six": "1"}


@pytest.mark.parametrize(
    ("bounds", "python", "conda"),
    [
        (">=3.6", "3.11", []),
        (">=3.12", "3.12", []),
        ("<3.9.7", "3.9", ["python<3.9.7"]),
        ("==3.8.5", "3.8.5", []),
    ],
)
def test_a_local_project_limits_the_python(stack, bounds, python, conda):
    stack.write("pyproject.toml", f"[project]\nname = 'p'\nrequires-python = '{bounds}'")
    environment = stack.plan("environments: {a: {pip: [-e .]}}")["a"]
    assert environment.components == {"python": python}
    assert [spec for one in environment.layers if not one.version for spec in one.settings.conda] == conda


def test_a_files_warning_is_about_the_environments_that_use_it(stack, capsys):
    stack.write("pixi.toml", '[workspace]\nplatforms = ["win-64"]')
    with recording() as reported:
        stack.plan("environments: {a: {conda_file: pixi.toml}, b: {}, c: {conda_file: pixi.toml}}")
    assert [(one.code, one.environment) for one in reported] == [("platform-not-listed", key) for key in "ac"]
    assert capsys.readouterr().err.count("the platforms lack linux-64") == 1
