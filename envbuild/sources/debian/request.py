"""The request that the Debian resolver takes, and its encoding in the lock."""

from collections.abc import Mapping
from dataclasses import dataclass

from envbuild.base.diagnostics import notice
from envbuild.sources.debian.releases import security_notice
from envbuild.sources.model import Request

_SEPARATOR = " | "
_REPOSITORY = "repository "


@dataclass(frozen=True)
class DebianRepository:
    """An apt repository that a matrix names."""

    name: str
    suite: str
    """The suite to use. If it is empty, the base's release is used."""
    components: tuple[str, ...]
    key: str
    """The name under which its key file's address is declared, or empty if it is trusted without a key."""
    packages: tuple[str, ...]
    """Patterns of the packages that come only from this repository."""


@dataclass(frozen=True)
class BaseSystem:
    """The base image that the packages are installed on."""

    system: str
    """The distribution and its release, such as 'debian bookworm'."""
    content: str
    """The hash that the lock pins the image by."""


@dataclass(frozen=True, kw_only=True)
class DebianRequest(Request):
    """A request for Debian packages from one release and any extra repositories."""

    release: str
    security: bool = False
    image: BaseSystem | None = None
    """The base image, or None if the system is bootstrapped."""
    repositories: tuple[DebianRepository, ...] = ()
    """The extra repositories, sorted by name."""

    def report_risks(self) -> None:
        is_debian = not self.image or self.image.system.startswith("debian ")
        if is_debian and (message := security_notice(self.release, security=self.security)):
            notice("no-security-updates", message)

    def keeps_versions_of(self, old: Request) -> bool:
        return isinstance(old, DebianRequest) and (
            (old.release, old.security, old.image) == (self.release, self.security, self.image)
        )

    def encode(self) -> dict[str, str]:
        given = {"release": self.release}
        if self.image:
            given |= {"system": self.image.system, "image": self.image.content}
        if self.security:
            given["security"] = "true"
        for one in self.repositories:
            parts = (one.suite, " ".join(one.components), one.key, " ".join(one.packages))
            given[_REPOSITORY + one.name] = _SEPARATOR.join(parts)
        return given

    @classmethod
    def decode(cls, given: Mapping[str, str]) -> "DebianRequest":
        repositories = []
        for title, text in sorted(given.items()):
            if title.startswith(_REPOSITORY):
                suite, components, key, packages = text.split(_SEPARATOR)
                name = title.removeprefix(_REPOSITORY)
                repositories.append(
                    DebianRepository(name, suite, tuple(components.split()), key, tuple(packages.split()))
                )
        return cls(
            release=given["release"],
            security="security" in given,
            image=BaseSystem(given["system"], given["image"]) if "image" in given else None,
            repositories=tuple(repositories),
        )
