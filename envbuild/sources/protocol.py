"""What every source provides: it parses specs, resolves them, and locates, unpacks and describes files.

Every command imports every source, so a source imports its resolver and its unpacker only on demand.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import quote

from envbuild.base.platforms import Platform
from envbuild.net.http import Http, Login
from envbuild.net.mirrors import Mirrors
from envbuild.sources.model import NO_TRIAL, DataRequest, FileRequest, Groups, Need, Newest, Request, Trial
from envbuild.sources.steps import (
    CopiedFile,
    Copy,
    Download,
    Interpreter,
    LayerSteps,
    PackageStep,
    Pruning,
    Run,
    RunInput,
)
from envbuild.store.artifact import Artifact
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher, Locator

if TYPE_CHECKING:
    from packageurl import PackageURL


@dataclass(frozen=True)
class Connections:
    """The services through which one command reaches repositories.

    Each source passes its resolver only the ones that it needs.
    """

    store: Store
    http: Http
    mirrors: Mirrors
    fetcher: Fetcher


@dataclass(frozen=True)
class BaseShell:
    """A shell in the base image, with which a resolver can inspect that image."""

    reference: str
    run: Callable[[str], bytes]
    """Runs a shell script in the image, and returns its output."""


class Resolver(Protocol):
    """Chooses the exact files that satisfy a source's requests."""

    def resolve_file(self, request: FileRequest, name: str) -> Artifact:
        """Pick a single file. `name` is what the matrix calls that input."""


class PackageResolver(Resolver, Protocol):
    """A resolver that also resolves packages together with their dependencies."""

    def resolve(
        self, request: Any, preferred: Sequence[Artifact], base: BaseShell | None, trial: Trial = NO_TRIAL
    ) -> Groups:
        """Pick the packages for a request of the source's `request_type`, with their dependencies.

        Files in `preferred` are kept if they satisfy the request. If it has two files of one package, the
        first is used.
        """

    def newest(self, request: Any, files: Sequence[Artifact]) -> Mapping[str, Newest]:
        """Return the newest release of each of an environment's packages, in the place that it came from.

        Pre-releases and withdrawn files do not count, except for the file's own version. A package that its
        repository no longer has is left out.
        """


@dataclass(frozen=True)
class Description:
    """A package as an SBOM lists it."""

    purl: "PackageURL"
    licences: Sequence[str] = ()
    contains: "Sequence[PackageURL]" = ()
    properties: Mapping[str, str] = field(default_factory=dict)
    """What a scanner needs, and cannot read from the package URL."""


class FileSource(Locator, Protocol):
    """A kind of locked file, which can be downloaded and described."""

    name: str
    """The source's name in the code, in the lock's sections and in messages."""
    file_kind: str
    """What the lock records as the `kind` of its files."""

    def addresses(self, file: Artifact, mirrors: Mirrors) -> list[str]:
        """Return the addresses to try for a file, in order."""
        return mirrors.roots(file.repository, mirrors.declared(file.repository))

    def download_url(self, file: Artifact, address: str, http: Http) -> str:
        """Return the file's URL at one of its `addresses`."""
        return f"{address}/{quote(file.path, safe='/+~')}"

    def login(self, address: str) -> Login | None:
        """Return the source's own way to log in at one of its `addresses`, if it has one."""
        return None

    @abstractmethod
    def describe(
        self, files: Sequence[Artifact], fetcher: Fetcher | None, system: str
    ) -> Iterator[Description]:
        """Yield an SBOM entry for each file, in order.

        `system` is the image's operating system, such as 'debian bookworm'. Without a `fetcher`, the entries
        have only what the lock says.
        """


class Source(FileSource, Protocol):
    """A source of the files that images are built from: debian, conda, pypi or url."""

    matrix_key: str
    """The key that a matrix writes its specs under."""
    input_type: Any
    """The pydantic type that parses the spec of a single file."""

    @abstractmethod
    def resolver(self, connections: Connections, *, refresh: bool) -> Resolver:
        """Return a resolver. With `refresh`, it does not reuse indexes that earlier commands downloaded."""


class DataSource(FileSource, Protocol):
    """A source of models and data sets: huggingface or url."""

    @abstractmethod
    def resolve_data(
        self, request: DataRequest, name: str, earlier: Sequence[Artifact], connections: Connections
    ) -> tuple[Artifact, ...]:
        """Return the files that a request stands for, each with the given name.

        If some of the `earlier` files are of the same model or data set, its version is that of the first.
        """

    def path_in_folder(self, file: Artifact) -> str:
        """Return the file's path in the folder of its model or data set."""
        return file.filename


class StepFactory(Protocol):
    """Makes the steps that need envbuild's scripts, its tools or the user's files."""

    def run(
        self, title: str, scripts: Sequence[str], inputs: Iterable[RunInput], pruning: Pruning | None, /
    ) -> Run:
        """Return a step that runs the named scripts from dockerfiles/scripts/build."""

    def scripts(self, *names: str) -> tuple[CopiedFile, ...]:
        """Return the named build scripts as files, for a step's own script to call."""

    def tools(self, *names: str) -> list[Download]:
        """Return the inputs that provide the named programs from dockerfiles/tools.yaml."""

    def text(self, path: str, content: str, mode: int = 0o644) -> CopiedFile: ...

    def folder(self, path: str, folder: Path) -> Copy:
        """Return a step that copies a local project's folder, without programs' output."""

    def layers(self, packages: Sequence[PackageStep]) -> list[LayerSteps]:
        """Give each large package a layer of its own, and put the rest in one layer above those."""

    def is_large(self, file: Artifact) -> bool: ...


@dataclass(frozen=True)
class InstallContext:
    """What a source needs to know about the place in the image where it installs packages."""

    layer: str
    pruning: Pruning
    steps: StepFactory
    python: Interpreter | None
    base: tuple[PackageStep, ...]
    """The packages that the host unpacks in the base."""
    below: tuple[PackageStep, ...]
    """The packages that the host unpacks between the base and this layer."""
    system_is_known: bool
    """False if a base image or a script may have changed how the system's package manager behaves."""
    wheel_inputs: tuple[Artifact, ...] = ()
    """The component's inputs that have `install: true`."""
    optional_link_scripts: tuple[str, ...] = ()
    """Patterns of the conda packages whose link scripts may fail."""


@dataclass(frozen=True)
class Installation:
    """The layers that install one component's packages from one source."""

    layers: Sequence[LayerSteps] = ()
    packages: Sequence[PackageStep] = ()
    """The packages that the host unpacks, in the order of installation."""
    interpreter: int | None = None
    """The number of `layers` that Python needs in order to run, or None if it is not among the packages."""


class PackageSource(Source, Protocol):
    """A source whose packages are resolved with their dependencies, and installed."""

    spec_type: Any
    """The pydantic type that parses one entry of the list under `matrix_key`."""
    summary: str
    """The description of that list in the JSON Schema."""
    request_type: type[Request] = Request
    list_script: Path
    """A bash script that prints the name, a tab and the version of each package in a running image."""

    @abstractmethod
    def resolver(self, connections: Connections, *, refresh: bool) -> PackageResolver: ...

    @abstractmethod
    def install(self, files: Sequence[Artifact], context: InstallContext) -> Installation: ...

    def spec_for(self, name: str, version: str) -> str:
        """Return the spec that asks for a package at a version, which may be partial."""
        return f"{name}={version}"

    def name_in(self, spec: str) -> str:
        """Return the name of the package that a spec asks for, in the form that the lock uses."""
        return spec.partition("=")[0]

    def need(self, spec: str, installed: Mapping[str, Artifact], platform: Platform) -> Need:
        """Return the package that satisfies a spec, or an item of a file's `depends`."""
        return Need(self.name_in(spec))

    @abstractmethod
    def allows(self, spec: str, name: str, version: str, platform: Platform) -> bool:
        """Return whether such a spec or item leaves a package free to have this version."""

    def normalise(self, name: str) -> str:
        """Return a package's name in the form that the lock uses."""
        return name
