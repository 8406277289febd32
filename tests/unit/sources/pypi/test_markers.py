"""Markers as pip on an old Python evaluates them."""

import pytest

from envbuild.base.platforms import PLATFORMS
from envbuild.errors import InputError
from envbuild.sources.pypi.markers import requirements_for
from envbuild.sources.pypi.target import TargetPython


def seen(python, text):
    return requirements_for(TargetPython(python, "2.36", None, PLATFORMS["linux/amd64"]), [text])


@pytest.mark.parametrize(
    ("marker", "on_2", "on_3"),
    [
        ('sys.platform == "linux2"', ["a"], []),
        ('python_version in "2.6,2.7"', ["a"], []),
        ('python_version >= "3" and python_implementation == "CPython"', [], ["a"]),
        ('python_version < "3" and extra == "Fast_IO"', ["a ; extra == 'Fast_IO'"], []),
        ('python_version < "3" or extra == "x"', ["a"], ["a ; extra == 'x'"]),
    ],
)
def test_only_extras_are_left_to_uv(marker, on_2, on_3):
    text = f"a; {marker}"
    assert [seen(python, text) for python in ("2.7.15", "3.5.5", "3.6.0")] == [on_2, on_3, [text]]


def test_a_marker_that_cannot_be_read_is_not_guessed():
    with pytest.raises(InputError, match="cannot be evaluated"):
        seen("2.7.15", "a; python is old")
