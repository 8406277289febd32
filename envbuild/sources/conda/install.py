"""The steps and the layers that install conda packages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

from envbuild.sources.layering import in_dependency_order
from envbuild.sources.protocol import Installation, InstallContext
from envbuild.sources.pruning import pruned_files_input
from envbuild.sources.steps import (
    Copy,
    Interpreter,
    LayerSteps,
    PackageSet,
    PackageStep,
    Trees,
    Unpack,
    step_key,
)
from envbuild.store.artifact import Artifact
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


def install(files: Iterable[Artifact], context: InstallContext) -> Installation:
    packages = [CondaStep(file, context.pruning, context.python) for file in in_dependency_order(files)]
    if not packages:
        return Installation()
    steps = context.steps
    layers = steps.layers(packages)
    # Large packages get layers below the small ones. If conda would install a large package later, its files
    # must still overwrite theirs, so record how many small packages come before it.
    small_count = 0
    later = []
    for package in packages:
        if not steps.is_large(package.file):
            small_count += 1
        elif small_count:
            later.append((small_count, package))
    layers[-1] = replace(layers[-1], yields_to=tuple(later))
    inputs = [LinkScripts(tuple(packages)), *pruned_files_input(packages)]
    # Only this layer's packages are listed, so that other environments can still share the other layers.
    patterns = [pattern.lower() for pattern in context.optional_link_scripts]
    names = [one.file.name for one in packages]
    if optional := [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]:
        inputs.append(Copy((steps.text("optional-link-scripts", "\n".join(optional)),)))
    link = steps.run("running link scripts", ["link-scripts.sh"], inputs, context.pruning)
    has_python = any(one.file.name == "python" for one in packages)
    return Installation([*layers, LayerSteps((link,))], packages, len(layers) if has_python else None)
