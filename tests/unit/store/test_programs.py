"""Installing a host program from a tiny package on a loopback channel."""

import asyncio
import json
import sys

import pytest

from envbuild.errors import HostError
from envbuild.store.programs import Program
from tests.support.fetching import fetcher_for
from tests.support.packages import sha256, tar

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="host programs are for Linux")

TOOL = Program("tool", "the tool", ("tool=1",), (), "2.17", "another")
PLACEHOLDER = "/placeholder" * 21
PATH = "linux-64/tool-1-0.tar.bz2"


@pytest.fixture
def install(tmp_path, server):
    binary = f"\0{PLACEHOLDER}/lib\0".encode()
    listed = {"_path": "bin/tool", "path_type": "hardlink", "file_mode": "binary"}
    files = {
        "info/index.json": {"name": "tool", "version": "1", "build": "0", "build_number": 0},
        "info/paths.json": {"paths_version": 1, "paths": [listed | {"prefix_placeholder": PLACEHOLDER}]},
    }
    content = tar(
        {name: json.dumps(one).encode() for name, one in files.items()} | {"bin/tool": binary}, "bz2"
    )
    server.files[f"/{PATH}"] = content
    entry = {"kind": "conda", "name": "tool", "version": "1", "source": "conda-forge", "path": PATH}
    lock = json.dumps([entry | {"sha256": sha256(content)}])

    def into(home):
        fetcher = fetcher_for(tmp_path / "store", {"conda-forge": [server.url]}, defaults=False)
        return TOOL.install(fetcher, home, lambda *_: lock)

    return into


def test_a_program_knows_its_prefix_and_is_installed_again_from_the_store(install, tmp_path, server):
    for home in (tmp_path / "a b", tmp_path / "other"):
        prefix = install(home)
        assert f"\0{prefix}/lib\0".encode() in (prefix / "bin/tool").read_bytes()
        assert [path for path in home.iterdir() if path.is_dir()] == [prefix]
        server.files.clear()


def test_a_caller_may_have_a_running_loop(install, tmp_path):
    async def notebook_cell():
        return install(tmp_path / "home")

    assert (asyncio.run(notebook_cell()) / "bin/tool").exists()


def test_another_file_than_the_locked_one_is_refused(install, tmp_path, server):
    server.files[f"/{PATH}"] = tar({"bin/tool": b"other"}, "bz2")
    with pytest.raises(HostError, match="locked SHA-256"):
        install(tmp_path / "home")


def test_a_prefix_that_is_too_long_is_an_error_and_leaves_nothing(install, tmp_path):
    with pytest.raises(HostError, match="shorten ENVBUILD_CACHE"):
        install(home := tmp_path / ("x" * 250))
    assert not [path for path in home.iterdir() if path.is_dir()]
