"""The programs that envbuild's own build steps run, and the component that provides Python."""

from functools import cache

from envbuild import paths
from envbuild.matrix.input import Input
from envbuild.parsing.fields import Model, Name
from envbuild.parsing.validate import read_strictly


class Toolchain(Model):
    tools: dict[Name, Input]
    interpreter: Name


@cache
def toolchain() -> Toolchain:
    return read_strictly(Toolchain, paths.DOCKERFILES / "tools.yaml")
