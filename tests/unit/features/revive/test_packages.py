import datetime

import pytest

from envbuild.base.diagnostics import collecting
from envbuild.features.revive.packages import Packages, wheel_lacks
from envbuild.project.code.codebase import read_codebase
from envbuild.workspace import open_file
from tests.support.indexes import sdist, wheel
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
    assert not wheel_lacks(tmp_path / write_wheel(tmp_path, "lib", FILES), name)


@pytest.mark.parametrize("name", ["lib.part.far", "lib.part.gone", "lib.part.rea", "lib.absent"])
def test_a_name_that_cannot_be_there(tmp_path, name):
    assert wheel_lacks(tmp_path / write_wheel(tmp_path, "lib", FILES), name)


@pytest.fixture
def provider(stack):
    def find(module, settings=""):
        stack.write("envbuild.yaml", f"{settings}\nenvironments: {{main: {{components: {{python: 3.8}}}}}}")
        with open_file(stack.matrix, offline=False) as workspace:
            packages = Packages(read_codebase(stack.folder), workspace.connections, workspace.resolvers())
            return packages.provider(module, workspace.plan.environments["main"])

    return find


def test_a_module_that_no_table_has_comes_from_the_package_of_its_name_with_a_warning(stack, provider):
    stack.pypi.add(wheel("rare_thing", "1"), "2020-01-01")
    with collecting() as heard:
        assert provider("rare_thing.inner") == "rare-thing"
    assert [one.code for one in heard] == ["package-guessed"]


def test_a_namesake_is_not_taken_if_it_lacks_the_module_or_came_too_late(stack, provider):
    stack.pypi.add(sdist("hollow", "1", "setup()"), "2020-01-01")
    stack.pypi.add(wheel("later", "1"), "2020-01-01")
    stack.pypi.add(wheel("fresh", "1"), str(datetime.date.today() - datetime.timedelta(days=400)))
    assert provider("later") == "later"
    assert [provider("hollow"), provider("later", "as_of: 2019-01-01"), provider("fresh")] == [None] * 3


@pytest.mark.parametrize(
    ("module", "settings"),
    [
        ("utils", ""),
        ("inner", "indexes: {own: https://example.org/simple}"),
        ("inner", "channels: {acme: acme}"),
    ],
)
def test_a_generic_name_and_one_that_may_be_private_are_not_looked_up(
    stack, provider, server, module, settings
):
    stack.pypi.add(wheel(module, "1"), "2020-01-01")
    assert provider(module, settings) is None
    assert not any(module in str(request) for request in server.requests)


@pytest.mark.parametrize(
    "files",
    [
        {"tools/inner.py": ""},
        {"lib/inner/core.py": ""},
        {".gitignore": "inner/", "inner/core.py": ""},
        {".gitmodules": '[submodule "x"]\n\tpath = third/pyinner\n'},
        {"requirements-gpu.txt": "--extra-index-url https://example.org/simple\nacme-tools"},
        {"requirements-gpu.txt": "acme-tools @ https://example.org/acme_tools-1.tar.gz"},
        {"requirements-gpu.txt": "-e /home/ada/acme-tools"},
        {"requirements-gpu.txt": "acme-tools==1+acme"},
        {"environment.yml": "channels: [acme]\ndependencies: [acme-tools]"},
        {"README.md": "```\npip install -i https://example.org/simple acme-tools\n```"},
    ],
)
def test_a_module_that_the_repository_may_provide_is_not_looked_up(stack, provider, server, files):
    stack.pypi.add(wheel("inner", "1"), "2020-01-01")
    for name, text in files.items():
        stack.write(name, text)
    assert provider("inner.core") is None
    assert not any("inner" in str(request) for request in server.requests)


def test_a_module_with_the_name_of_the_repository_is_not_looked_up(stack, provider):
    stack.pypi.add(wheel(stack.folder.name, "1"), "2020-01-01")
    assert provider(stack.folder.name) is None


def test_public_sources_and_the_project_itself_do_not_stop_the_look_up(stack, provider):
    stack.pypi.add(wheel("inner", "1"), "2020-01-01")
    stack.write("requirements.txt", "-e .\nsix\ntorch==1.9.0+cu111\nnumpy @ file:///tmp/build/numpy_16/work")
    stack.write("environment.yml", "channels: [defaults, pytorch]\ndependencies: [numpy]")
    assert provider("inner") == "inner"
