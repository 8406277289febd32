import pytest

from envbuild.features.revive.wheel_names import lacks
from tests.support.wheels import write_wheel

FILES = {
    "lib/__init__.py": "from other import *",
    "lib/part/__init__.py": "from .inner import *",
    "lib/part/inner.py": "def read(): pass",
    "lib/part/tests/test_old.py": "gone",
    "other.py": "def far(): pass\ndef reader(): pass",
}


@pytest.mark.parametrize("name", ["lib.part.read", "lib.part.inner", "lib.far", "renamed.far"])
def test_a_name_that_may_be_there_is_left_to_a_build(tmp_path, name):
    assert not lacks(tmp_path / write_wheel(tmp_path, "lib", FILES), name)


@pytest.mark.parametrize("name", ["lib.part.far", "lib.part.gone", "lib.part.rea", "lib.absent"])
def test_a_name_that_cannot_be_there(tmp_path, name):
    assert lacks(tmp_path / write_wheel(tmp_path, "lib", FILES), name)
