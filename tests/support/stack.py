"""A project folder that a test writes, plans and locks in its own process."""

import shutil
import textwrap

import pytest

from envbuild.base import paths
from envbuild.errors import EnvbuildError
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan
from envbuild.workspace import open_workspace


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
