"""Image references: the names of images in a registry."""

from dataclasses import dataclass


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


def split_reference(text: str) -> tuple[str, str, str]:
    """Split REPOSITORY[:TAG][@DIGEST] into its three parts. A missing part is empty."""
    from docker.utils import parse_repository_tag

    name, _, digest = text.partition("@")
    repository, tag = parse_repository_tag(name)
    return repository, tag or "", digest
