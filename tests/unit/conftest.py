import json
from functools import cache

import pytest

from envbuild import paths
from envbuild.lock import file as lock_file
from envbuild.lock.model import Locked
from tests.support.indexes import Channel, Index, wheel
from tests.support.server import Server
from tests.support.stack import Stack


@pytest.fixture(autouse=True)
def _own_store_and_settings(tmp_path_factory, monkeypatch):
    """A unit test starts with an empty store, and never reads the developer's settings."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "config.yaml").touch()
    monkeypatch.setenv("ENVBUILD_CACHE", str(folder / "cache"))
    monkeypatch.setenv("ENVBUILD_CONFIG", str(folder / "config.yaml"))


@cache
def _seed():
    shipped = lock_file.read_lock(lock_file.lock_path(paths.default_matrix()))["cpu"]
    return lock_file.dumps({"seed": Locked({"debian": shipped.section("debian")}, inputs=shipped.inputs)})


@pytest.fixture
def stack(tmp_path, server, monkeypatch):
    """A project whose every source is on loopback. The shipped lock answers for Debian and the installers."""
    made = Stack(tmp_path / "project")
    made.write("envbuild.lock", _seed().encode())
    made.pypi, made.conda = Index(server, "/pypi"), Channel(server, "/conda")
    mirrors = {"pypi": made.pypi.url, "conda-forge": made.conda.url, "debian": server.url}
    (tmp_path / "config.yaml").write_text(json.dumps({"defaults": False, "mirrors": mirrors}))
    monkeypatch.setenv("ENVBUILD_CONFIG", str(tmp_path / "config.yaml"))
    monkeypatch.setenv("ENVBUILD_CACHE", str(tmp_path / "cache"))
    for name, version in (
        ("python", "3.8.5"),
        ("python", "3.11.1"),
        ("pip", "1"),
        ("setuptools", "1"),
        ("wheel", "1"),
    ):
        made.conda.add(name, version)
    for name in ("setuptools", "wheel"):
        made.pypi.add(wheel(name, "50"), "2019-01-01")
    return made


@pytest.fixture
def private():
    """A second server, which wants a login."""
    with Server() as running:
        running.login = b"ada:s3cr@t"
        running.with_login = running.url.replace("://", "://ada:s3cr%40t@")
        yield running
