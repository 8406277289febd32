"""Make the steps that need envbuild's scripts, its locked tools or the user's files."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from envbuild.lock.model import Locked
from envbuild.matrix.tools import toolchain
from envbuild.plan.layers import SYSTEM_PATH
from envbuild.render import scripts
from envbuild.render.files import FileCollector
from envbuild.sources.model import Group
from envbuild.sources.steps import CopiedFile, Copy, Download, LayerSteps, PackageStep, Pruning, Run, RunInput
from envbuild.store.artifact import Artifact

_DEFAULT_VARIABLES = {"PATH": SYSTEM_PATH}


@dataclass(frozen=True)
class RecipeSteps:
    """The StepFactory of one recipe."""

    locked: Locked
    files: FileCollector
    large: Collection[str]
    """The hashes of the packages and files that get a layer of their own."""
    inherited: Collection[str] = ()
    """The names of the variables that only the base image sets. Activation may replace those."""

    def run(
        self,
        title: str,
        names: Sequence[str],
        inputs: Iterable[RunInput],
        pruning: Pruning | None,
        /,
        variables: Mapping[str, str] = _DEFAULT_VARIABLES,
        **settings: Any,
    ) -> Run:
        runner = scripts.runner(self.files, names, variables, pruning)
        return Run(title, tuple(names), (runner, *inputs), **settings)

    def scripts(self, *names: str) -> tuple[CopiedFile, ...]:
        return scripts.script_files(self.files, names)

    def activation(self) -> Copy:
        """Return the input that a script needs in order to activate conda's prefix."""
        names = "".join(f"{name}\n" for name in sorted(self.inherited))
        return Copy((*self.scripts("activate.pl"), self.text("inherited", names)))

    def tools(self, *names: str) -> list[Download]:
        return [
            Download(f"tools/{name}", self.locked.inputs[Group.tool(name)].file, pattern)
            for name in names
            for pattern in toolchain().tools[name].take
        ]

    def text(self, path: str, content: bytes | str, mode: int = 0o644) -> CopiedFile:
        return self.files.text(path, content, mode)

    def folder(self, path: str, folder: Path) -> Copy:
        return Copy(tuple(self.files.copies({path: folder}, projects=True)))

    def layers(self, packages: Sequence[PackageStep]) -> list[LayerSteps]:
        """Group packages into layers: one for each large package, then one for all the others.

        Large packages come first, so that adding a small one does not send them to the engine again.
        """
        large = [LayerSteps((one,)) for one in packages if self.is_large(one.file)]
        rest = tuple(one for one in packages if not self.is_large(one.file))
        return [*large, LayerSteps(rest)] if rest else large

    def is_large(self, file: Artifact | CopiedFile) -> bool:
        return file.sha256 in self.large
