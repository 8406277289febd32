"""Locking for Python 2.7 and 3.5, which uv does not support."""

import pytest

from envbuild.sources.model import Group
from envbuild.sources.pypi import PYPI
from tests.support.indexes import sdist, wheel

DAY = "2019-01-01"
BOTH = "py2.py3-none-any"
MATRIX = "environments: {a: {components: {python: %s}, pip: [%s]}}"


@pytest.fixture(autouse=True)
def _old_pythons_and_their_tools(stack):
    for version in ("2.7.15", "3.5.5"):
        stack.conda.add("python", version)
    for name, version in (("pip", "19.1"), ("setuptools", "44"), ("wheel", "0.33")):
        stack.pypi.add(wheel(name, version, tag=BOTH), DAY)


@pytest.mark.parametrize(
    ("python", "expected"),
    [
        ("2.7", {"app": "1", "backport": "1", "extra": "1", "lib": "2", "pure": "1"}),
        ("3.5", {"app": "1", "lib": "1", "pure": "2"}),
    ],
)
def test_tags_markers_and_requires_python(stack, python, expected):
    needs = (
        "lib",
        "pure",
        "backport; sys_platform == 'linux2'",
        "extra; python_version < '3' and extra == 'x'",
    )
    for package in (
        wheel("app", "1", *needs, tag=BOTH),
        wheel("backport", "1", tag="py2-none-any"),
        wheel("extra", "1", tag="py2-none-any"),
        wheel("lib", "1", tag="cp35-cp35m-manylinux1_x86_64"),
        wheel("lib", "2", tag="cp27-cp27mu-manylinux1_x86_64"),
        # This one is for a Python 2 with two-byte characters.
        wheel("lib", "3", tag="cp27-cp27m-manylinux1_x86_64"),
    ):
        stack.pypi.add(package, DAY)
    for version, pythons in (("1", ""), ("2", ">=3.4"), ("3", ">=2.6,!=2.7.*,!=3.5.*"), ("4", ">=3.6")):
        stack.pypi.add(wheel("pure", version, tag=BOTH), DAY, pythons)
    assert stack.versions(MATRIX % (python, "'app[x]'")) == expected


def test_a_build_uses_the_source_package_beside_it_and_tools_for_its_python(stack):
    script = "print 'Hello'\nsetup(setup_requires=['numpy', 'helper'], install_requires=['six'])"
    for package in (
        sdist("ext", "1", script),
        sdist("helper", "1", "setup()"),
        sdist("numpy", "1", "setup()"),
        wheel("numpy", "2", tag=BOTH),
        wheel("six", "1", tag=BOTH),
        wheel("setuptools", "50.1", tag=BOTH),
    ):
        stack.pypi.add(package, DAY)
    locked = stack.lock(MATRIX % ("2.7", "ext, numpy==1"))
    files = locked.section("pypi").installed()
    assert files.keys() == {"ext", "numpy", "six"} and files["ext"].depends == ("numpy",)
    tools = {file.name: file.version for file in locked.group(PYPI, Group.build("extra-pip", "ext"))}
    assert tools == {"helper": "1", "pip": "19.1", "setuptools": "44", "wheel": "0.33"}


def test_an_old_python_is_named_in_a_conflict_and_offered_as_a_remedy(stack):
    stack.pypi.add(wheel("lib", "1", tag="cp27-cp27mu-manylinux1_x86_64"), DAY)
    said = stack.refusal(MATRIX % ("3.5", "lib==1"))
    assert "for Python 3.5.5" in said and "It has wheels for Python 2.7 (cp27mu)" in said
    assert "change 'python: 3.5' to 'python: 2.7'" in said
