"""What every image stands on: Debian releases, their keys, and the installers that run in a build."""

from functools import cache

from envbuild import paths
from envbuild.matrix.input import Input
from envbuild.parsing.fields import AptSpec, Many, Model, Name
from envbuild.parsing.validate import read_strictly


class Platform(Model):
    releases: dict[Name, Many[AptSpec]]
    fingerprints: Many[str]
    tools: dict[Name, Input]
    interpreter: Name


@cache
def platform() -> Platform:
    return read_strictly(Platform, paths.DOCKERFILES / "platform.yaml")
