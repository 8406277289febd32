"""The steps that put conda packages into a layer."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

from envbuild.sources.steps import Interpreter, PackageSet, PackageStep, Trees, Unpack, step_key
from envbuild.store.tree import PREFIX, Entry, in_memory
from envbuild.store.tree_cache import TreeWriter


@dataclass(frozen=True)
class CondaStep(PackageStep):
    """A step that unpacks one conda package on the host."""

    python: Interpreter | None
    kind: Literal["conda"] = "conda"

    has_python_files: ClassVar[bool] = True
    # conda needs this file to recognise a prefix. It stays empty, because conda would log dates in it.
    layer_files: ClassVar[Mapping[str, Entry]] = {f"{PREFIX}/conda-meta/history": in_memory(b"")}

    @cached_property
    def key(self) -> str:
        file, library = self.file, self.python.library if self.python else ""
        return step_key(self.kind, file.sha256, file.repository, file.path, self.trim.key, library)

    def unpack(self, archive: Path, writer: TreeWriter) -> None:
        from envbuild.sources.conda.unpack import unpack

        unpack(self.file, self.trim, self.python, archive, writer)


@dataclass(frozen=True)
class LinkScripts(PackageSet):
    """The list of the packages' link scripts, in the order in which they run."""

    packages: tuple[CondaStep, ...]
    kind: Literal["link-scripts"] = "link-scripts"

    @cached_property
    def key(self) -> str:
        return step_key(self.kind, *(package.key for package in self.packages))

    def unpack_steps(self) -> tuple[Unpack, ...]:
        return self.packages

    def is_empty(self, trees: Trees) -> bool:
        return not self._listing(trees)

    def files(self, trees: Trees) -> dict[str, Entry]:
        return {"link-scripts": in_memory(self._listing(trees).encode())}

    def _listing(self, trees: Trees) -> str:
        return "".join(trees.tree(package).notes["link_scripts"] for package in self.packages)
