"""The `versions` check fails for a package of any source that is missing or has another version."""

import pytest

from envbuild.base import paths
from envbuild.check.versions import judge
from envbuild.lock.file import read_lock
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan


@pytest.fixture(scope="module")
def cpu():
    environment = make_plan(load_matrix(paths.default_matrix())).environments["cpu"]
    locked = read_lock(paths.default_matrix().with_suffix(".lock"))["cpu"]
    lines = {
        (source, name): f"{source}\t{name}\t{file.version}\n"
        for source, section in locked.sections.items()
        for name, file in section.installed().items()
    }
    reports = [f"component\t{layer.name}\t{locked.version_of(layer)}\n" for layer in environment.layers]
    return lambda changes: judge([*reports, *(lines | changes).values()], environment, locked)


@pytest.mark.parametrize(("source", "name"), [("debian", "apt"), ("conda", "openssl"), ("pypi", "numpy")])
def test_a_missing_or_different_package_is_named(cpu, source, name):
    assert cpu({}).status == "passed"
    assert cpu({(source, name): ""}).reason == f"{source} package {name} is not installed"
    assert cpu({(source, name): f"{source}\t{name}\t0.1\n"}).reason.startswith(
        f"{source} package {name} is 0.1, the lock"
    )


def test_a_python_package_may_spell_its_name_and_version_in_another_way(cpu):
    assert cpu({("pypi", "mindspore"): "pypi\tMindSpore\t1.0\n"}).status == "passed"
