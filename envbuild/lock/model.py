"""What a lock says about one environment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from envbuild.plan.model import Layer
from envbuild.store.artifact import Artifact

Groups = Mapping[str, tuple[Artifact, ...]]
"""Files by who uses them. A layer's name is what that layer installs; names with a slash are in no image
as packages: `LAYER/build...` serves its builds, and the others are single inputs."""

SECTIONS = ("debian", "conda", "pypi", "inputs")
SECTION_OF = {"apt": "debian", "conda": "conda", "pip": "pypi"}


@dataclass(frozen=True)
class Question:
    """What one resolver was asked, word for word. While it stays the same, so does the answer."""

    given: Mapping[str, str] = field(default_factory=dict)
    wanted: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Specs by group, lowest layer first."""


@dataclass(frozen=True)
class Section:
    question: Question = field(default_factory=Question)
    groups: Groups = field(default_factory=dict)

    def files(self) -> Iterator[Artifact]:
        for group in self.groups.values():
            yield from group

    def installed(self) -> dict[str, Artifact]:
        return {file.name: file for name, group in self.groups.items() if "/" not in name for file in group}


@dataclass(frozen=True)
class BaseImage:
    """An existing image to start from, and what the resolvers must know of it."""

    reference: str
    """As the matrix has it."""
    digest: str
    """Its manifest's in the registry; empty if it has never been in one."""
    content: str
    """A hash of its layers and variables, which is the same on every engine."""
    layers: int
    system: str
    """Such as 'debian bookworm'."""
    glibc: str
    variables: tuple[str, ...]
    conda: tuple[str, ...]
    """What is in /opt/conda, as name=version=build."""
    distributions: tuple[str, ...]
    """What pip finds installed there, as name==version."""

    @property
    def pinned(self) -> str:
        name = self.reference.partition("@")[0]
        return f"{name}@{self.digest}" if self.digest else name

    @property
    def release(self) -> str:
        return self.system.partition(" ")[2]

    def conda_version(self, name: str) -> str | None:
        return next((one.split("=")[1] for one in self.conda if one.startswith(f"{name}=")), None)


@dataclass(frozen=True)
class Locked:
    sections: Mapping[str, Section]
    recipe: str = ""
    """A digest of the components, templates and scripts, which decide the image's bytes too."""
    made_by: str = ""
    base: BaseImage | None = None

    def section(self, name: str) -> Section:
        return self.sections.get(name, Section())

    def group(self, section: str, name: str) -> tuple[Artifact, ...]:
        return self.section(section).groups.get(name, ())

    def input(self, owner: str, name: str) -> Artifact:
        return self.group("inputs", f"{owner}/{name}")[0]

    def files(self) -> list[Artifact]:
        return list({file.sha256: file for part in self.sections.values() for file in part.files()}.values())

    def packages(self, layer: str) -> list[Artifact]:
        return [file for section in SECTION_OF.values() for file in self.group(section, layer)]

    def version_of(self, layer: Layer) -> str | None:
        """A component's exact version: its package's, or else the one asked."""
        if not (package := layer.traits.package):
            return layer.version
        name = canonicalize_name(package.name) if package.kind == "pip" else package.name
        file = self.section(SECTION_OF[package.kind]).installed().get(name)
        inherited = self.base.conda_version(name) if self.base and package.kind == "conda" else None
        return file.version if file else inherited or layer.version


def build_group(layer: str, package: str | None = None) -> str:
    return f"{layer}/build/{package}" if package else f"{layer}/build"
