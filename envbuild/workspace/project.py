"""A matrix's text, its plan and its lock, as a value. To try a change, make another project."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from envbuild.base.diagnostics import Diagnostic, recording_to
from envbuild.base.parsing.text import noting_reads
from envbuild.errors import InputError
from envbuild.lock import file as lock_file
from envbuild.lock.model import Locked
from envbuild.matrix.load import LOCAL_MATRIX, Location, Matrix, load_matrix
from envbuild.migrate.locks import migrated
from envbuild.plan.model import Environment, Plan
from envbuild.plan.planner import make_plan
from envbuild.render.model import Recipe
from envbuild.render.recipe import render
from envbuild.store.artifact import Artifact
from envbuild.store.blobs import Store
from envbuild.store.layout import FILE_HASHES
from envbuild.workspace.trust import gate, record, survey

if TYPE_CHECKING:
    from envbuild.registry.client import PublishedImage


class MatrixSource:
    """A matrix file, which is read once, on first use. If `text` is given, it stands in for the file's."""

    def __init__(self, location: Location, text: str | None = None) -> None:
        self.location = location
        self.text = text
        self.files_read: list[Path] = []
        """The user's files that the matrix and the plan were made from."""
        self.warnings: list[Diagnostic] = []
        """What reading them had to say."""

    @cached_property
    def matrix(self) -> Matrix:
        with self._reading():
            return load_matrix(self.location.path, self.text)

    @cached_property
    def plan(self) -> Plan:
        with self._reading():
            return make_plan(self.matrix)

    @property
    def trust_command(self) -> str | None:
        """The command that allows what this matrix asks for, if there is one."""
        path = self.location.path
        if self.text is not None and path.exists():
            return None  # That command would read the file, which does not have this text.
        return "envbuild trust" if path == LOCAL_MATRIX else f"envbuild trust -m {shlex.quote(str(path))}"

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Note the files that are read. An error may quote them, so it waits until they are allowed."""
        try:
            with noting_reads(self.files_read), recording_to(self.warnings):
                yield
        except InputError:
            path = self.location.path
            gate.require(path, survey.own_files(path, self.files_read), self.trust_command, may_ask=False)
            raise


@dataclass(frozen=True)
class BundleSource:
    """What a bundle has in place of a matrix."""

    location: Location
    plan: Plan
    recipes: Mapping[str, Recipe]
    """The recipes, by `Environment.key`."""
    base_images: Mapping[str, Path]
    """The saved base image of each environment that has one, by `Environment.key`."""
    warnings: Sequence[Diagnostic] = ()

    @property
    def trust_command(self) -> str:
        return f"envbuild trust --bundle {shlex.quote(str(self.location.path))}"


@dataclass(frozen=True)
class PublishedSource:
    """What an image that is used by its name has in place of a matrix."""

    location: Location
    """The store's record of the name."""
    name: str
    """HOST/PATH/NAME, with its tag or digest."""
    repository: str
    plan: Plan
    image: "PublishedImage | None" = None
    """None while the name is being looked up."""
    downloads: Sequence[Artifact] = ()
    """The locked files that its containers are given."""
    withheld: Mapping[str, str] = field(default_factory=dict)
    """Why some of its checks cannot run, by their names."""
    folders: Sequence[str] = ()
    """The places at which its publisher's matrix mounts folders."""
    is_described: bool = True
    warnings: Sequence[Diagnostic] = ()

    @property
    def trust_command(self) -> str:
        platforms = [f"--platform={one.platform}" for one in self.plan.environments.values()]
        return shlex.join(["envbuild", "trust", "--image", self.name, *platforms])


Source = MatrixSource | BundleSource | PublishedSource


class Project:
    """A plan with a lock, neither of which ever changes. Unless a lock is given, the file's is used."""

    def __init__(self, source: Source, lock: dict[str, Locked] | None = None) -> None:
        self.source = source
        self.location = source.location
        self.lock_path = lock_file.lock_path(source.location.path)
        self._given_lock = lock
        self._recipes: dict[str, Recipe] = {}

    @property
    def plan(self) -> Plan:
        return self.source.plan

    @property
    def subject(self) -> record.Subject:
        """What the user's trust is recorded for. A repository's tags share it, as a matrix's branches do."""
        return self.source.repository if isinstance(self.source, PublishedSource) else self.location.path

    @cached_property
    def lock(self) -> dict[str, Locked]:
        if self._given_lock is not None:
            return self._given_lock
        return migrated(lock_file.read_lock(self.lock_path), self.plan)

    def recipe(self, environment: Environment, store: Store) -> Recipe:
        if isinstance(self.source, BundleSource):
            return self.source.recipes[environment.key]
        assert isinstance(self.source, MatrixSource), "a published image cannot be built"
        if environment.key not in self._recipes:
            file_hashes = store.root / FILE_HASHES
            self._recipes[environment.key] = render(environment, self.lock[environment.key], file_hashes)
        return self._recipes[environment.key]
