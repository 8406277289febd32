import json
from dataclasses import replace
from functools import cache

import pytest

from envbuild.base import paths
from envbuild.lock import file as lock_file
from envbuild.lock.model import Locked
from envbuild.sources.model import BASE_GROUP, Section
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
def _seed(key):
    shipped = lock_file.read_lock(lock_file.lock_path(paths.default_matrix()))[key]
    # Without the layers above the base, the section answers for an environment that adds no Debian packages.
    debian = shipped.section("debian")
    request = replace(debian.request, specs={BASE_GROUP: debian.request.specs[BASE_GROUP]})
    base = Section(request, {BASE_GROUP: debian.groups[BASE_GROUP]})
    return Locked({"debian": base}, inputs=shipped.inputs)


@pytest.fixture
def stack(tmp_path, server, monkeypatch):
    """A project whose every source is on loopback. The shipped lock answers for Debian and the installers."""
    made = Stack(tmp_path / "project")
    made.write("envbuild.lock", lock_file.dumps({"seed": _seed("cpu")}).encode())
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
def arm_stack(stack):
    """The same project, with Debian, the installers and Python for linux/arm64 too."""
    seeds = {"seed": _seed("cpu"), "seed@linux/arm64": _seed("cpu-latest@linux/arm64")}
    stack.write("envbuild.lock", lock_file.dumps(seeds).encode())
    for name, version in (("python", "3.11.1"), ("pip", "1"), ("setuptools", "1"), ("wheel", "1")):
        stack.conda.add(name, version, subdir="linux-aarch64")
    return stack


@pytest.fixture
def private():
    """A second server, which wants a login."""
    with Server() as running:
        running.login = b"ada:s3cr@t"
        running.with_login = running.url.replace("://", "://ada:s3cr%40t@")
        yield running
