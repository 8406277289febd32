"""The step that puts a wheel into a layer."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

from envbuild.sources.steps import Interpreter, PackageStep, step_key
from envbuild.store.tree_cache import TreeWriter


@dataclass(frozen=True)
class WheelStep(PackageStep):
    """A step that unpacks one wheel on the host."""

    python: Interpreter
    kind: Literal["wheel"] = "wheel"

    has_python_files: ClassVar[bool] = True

    @cached_property
    def key(self) -> str:
        return step_key(self.kind, self.file.sha256, self.trim.key, self.python.library)

    def unpack(self, archive: Path, writer: TreeWriter) -> None:
        from envbuild.sources.pypi.unpack import unpack

        unpack(self.file, self.trim, self.python, archive, writer)
