"""A project whose every source is on loopback. The shipped lock answers for Debian and the installers."""

import json
import shutil
import textwrap
from functools import cache

import pytest

from envbuild import paths
from envbuild.errors import EnvbuildError
from envbuild.lock import file as lock_file
from envbuild.lock.model import Locked
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan
from envbuild.workspace import open_workspace
from tests.support.indexes import Channel, Index, wheel
from tests.support.server import Server


class Stack:
    def __init__(self, folder):
        self.folder = folder
        self.matrix = folder / "envbuild.yaml"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    def plan(self, text=None):
        if text:
            self.write(self.matrix.name, text)
        return make_plan(load_matrix(self.matrix)).environments

    def lock(self, text=None, upgrade=None):
        """The lock of the environment `a`."""
        if text:
            self.write(self.matrix.name, text)
        with open_workspace(self.matrix) as workspace:
            workspace.ensure_locked(workspace.plan.select(["a"]), upgrade)
            return workspace.lock["a"]

    def versions(self, text=None, section="pypi"):
        return {name: file.version for name, file in self.lock(text).section(section).installed().items()}

    def refusal(self, text=None):
        with pytest.raises(EnvbuildError) as refused:
            self.lock(text)
        return str(refused.value)

    def lock_text(self):
        return self.matrix.with_suffix(".lock").read_text(encoding="utf-8")

    def fetch_afresh(self):
        """Every pip and conda file of the lock, into an empty store."""
        shutil.rmtree(paths.cache_folder())
        with open_workspace(self.matrix, locked=True) as workspace:
            files = [file for part in ("pypi", "conda") for file in workspace.lock["a"].section(part).files()]
            return {file.name: workspace.fetcher.path(file) for file in files}


@cache
def _seed():
    shipped = lock_file.read_lock(lock_file.lock_path(paths.default_matrix()))["cpu"]
    return lock_file.dumps({"seed": Locked({"debian": shipped.section("debian")}, inputs=shipped.inputs)})


@pytest.fixture
def stack(tmp_path, server, monkeypatch):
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
