"""The requirements that a setup.py chooses by the Python that runs it."""

import pytest

from envbuild.sources.pypi.setup_py import requires_on


@pytest.mark.parametrize(
    "condition",
    [
        "sys.version_info < (3,)",
        "sys.version_info[0] == 2",
        "sys.version_info[:2] in [(2, 6), (2, 7)]",
        "(2, 6) <= sys.version_info < (3, 2) and os.name != 'nt'",
        "sys.version_info.major < 3 or sys.platform.startswith('win')",
        "sys.version < '3'",
        "not PY3",
    ],
)
@pytest.mark.parametrize("recorded", [["six", "futures", "ipython<6"], ["six", "ipython"]])
def test_the_images_python_decides_and_not_the_authors(condition, recorded):
    script = f"""
PY3 = sys.version_info[0] >= 3
needs = ['six']
if {condition}:
    needs += ['futures', 'ipython < 6']
else:
    needs.append('ipython')
setup(install_requires=needs)
"""
    assert requires_on("2.7.15", script, recorded) == ("six", "futures", "ipython<6")
    assert requires_on("3.5.5", script, recorded) == ("six", "ipython")


def test_requirements_may_be_set_only_when_setuptools_is_there():
    script = """
if setuptools is not None:
    if sys.version_info < (3, 4):
        options['install_requires'] = ['singledispatch']
"""
    assert requires_on("2.7.15", script, []) == ("singledispatch",)


@pytest.mark.parametrize(
    "code",
    [
        "if has_gpu(): needs.append('a'); needs.append('b')",
        "if sys.version_info < (3,) and has_gpu(): needs += ['a', 'b']",
        "gpu = False\nif gpu: needs += ['a', 'b']",
        "if sys.version_info < (3,): tests.append('b')",
        "needs = ['a']\nif os.name == 'nt': needs.append('a')",
        "needs = (",
    ],
)
def test_what_cannot_be_decided_stays_as_it_was_recorded(code):
    assert requires_on("2.7.15", f"{code}\nsetup(install_requires=needs)", ["a"]) == ("a",)
