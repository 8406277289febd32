"""The programs that envbuild's own build steps run, and the component that provides Python."""

from functools import cache

from envbuild.base import paths
from envbuild.base.parsing.fields import Model, Name
from envbuild.base.parsing.validate import read_strictly
from envbuild.base.platforms import Platform
from envbuild.matrix.input import Input


class Toolchain(Model):
    tools: dict[Name, Input]
    interpreter: Name

    def tool(self, name: str, platform: Platform) -> Input:
        """Return a tool's file for a platform. In its wheel's tag, `{machine}` stands for the processor."""
        tool = self.tools[name]
        return tool.model_copy(update={"tag": tool.tag and tool.tag.format(machine=platform.machine)})


@cache
def toolchain() -> Toolchain:
    return read_strictly(Toolchain, paths.DOCKERFILES / "tools.yaml")
