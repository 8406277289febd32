"""Image references: the names of images in a registry."""

import re
from dataclasses import dataclass

DOCKER_HUB = ("docker.io", "index.docker.io")


@dataclass(frozen=True)
class Reference:
    """A tagged image in a registry. `repository` starts with the registry's host."""

    repository: str
    tag: str

    @property
    def host(self) -> str:
        return self.repository.partition("/")[0]

    def __str__(self) -> str:
        return f"{self.repository}:{self.tag}"


def with_host(name: str) -> str:
    """Return an image's name with its registry's host, which is Docker Hub's if it names none."""
    first, slash, _ = name.partition("/")
    return name if slash and re.search("[.:A-Z]|^localhost$", first) else f"{DOCKER_HUB[0]}/{name}"


def split_reference(text: str) -> tuple[str, str, str]:
    """Split REPOSITORY[:TAG][@DIGEST] into its three parts. A missing part is empty."""
    from docker.utils import parse_repository_tag

    name, _, digest = text.partition("@")
    repository, tag = parse_repository_tag(name)
    return repository, tag or "", digest
