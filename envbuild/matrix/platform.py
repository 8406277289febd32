"""What every image stands on: Debian releases, their keys, and the installers that run in a build."""

from functools import cache

from envbuild import paths
from envbuild.errors import Problem
from envbuild.matrix.document import read_document
from envbuild.matrix.fields import AptSpec, Many, Model, Name
from envbuild.matrix.input import Input
from envbuild.matrix.validate import validate_strictly


class Platform(Model):
    releases: dict[Name, Many[AptSpec]]
    fingerprints: Many[str]
    tools: dict[Name, Input]
    interpreter: Name


@cache
def platform() -> Platform:
    path = paths.DOCKERFILES / "platform.yaml"
    problems: list[Problem] = []
    return validate_strictly(Platform, read_document(path, problems), str(path), problems)
