"""Which of an environment's packages need which, across its sources. `tree` and the SBOM both show this.

The lock has the dependencies of Debian's and conda's packages. Those of Python packages are read from the
locked files, so the graph is the same for a lock of any release.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from packaging.utils import canonicalize_name, parse_wheel_filename

from envbuild.base.logs import shorten
from envbuild.base.parsing.text import NOWHERE, place_of
from envbuild.base.threads import ThreadPool
from envbuild.errors import InputError, suggest
from envbuild.lock.model import Locked
from envbuild.lock.nvcc import with_nvcc
from envbuild.lock.requests import request_for
from envbuild.plan.model import Environment, Layer
from envbuild.sources.conda import CONDA
from envbuild.sources.layering import reachable
from envbuild.sources.model import BASE, Role
from envbuild.sources.protocol import Connections, PackageSource
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.corrections import scoped_to
from envbuild.sources.pypi.project import LocalProject, normal_version
from envbuild.sources.pypi.request import PypiRequest
from envbuild.sources.pypi.requirements import applying, declared, installed_requirements, requirements_of
from envbuild.sources.pypi.source_version import version_of_archive, version_of_folder
from envbuild.sources.pypi.spec import PipRequirement, parse_pip
from envbuild.sources.registry import PACKAGE_SOURCES, source_of
from envbuild.store.artifact import Artifact

LOCAL = "local"
BASE_IMAGE = "base image"


@dataclass(frozen=True)
class Dependency:
    """An edge of the graph."""

    id: str
    """The package that satisfies it."""
    spec: str
    """What is asked for, in the words of the dependent's source, after any override."""
    extra: str | None = None
    """The dependent's extra that asks for it."""


@dataclass(frozen=True)
class Requested:
    """A line of the matrix, a dependency file or a component that names a package."""

    spec: str
    layer: str
    place: str | None


@dataclass
class Package:
    """Something that is in the image."""

    id: str
    source: str
    name: str
    version: str
    """It is empty if only a build can tell."""
    layer: str
    origin: str
    """The name of its repository, or else `git`, `url`, `local` or `base image`."""
    file: Artifact | None = None
    requested: list[Requested] = field(default_factory=list)
    dependencies: list[Dependency] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "source": self.source,
            "name": self.name,
            "version": self.version or None,
            "layer": self.layer,
            "origin": self.origin,
            "commit": self.file.commit if self.file else None,
            "requested": [asdict(one) for one in self.requested],
            "dependencies": [asdict(one) for one in self.dependencies],
        }


Graph = Mapping[str, Package]
"""The packages by their ids, which are SOURCE:NAME. Build tools and data are not among them."""


def dependency_graph(environment: Environment, locked: Locked, connections: Connections) -> Graph:
    """Return the graph of an entry that is up to date."""
    environment = with_nvcc(environment, locked)
    builder = _Builder(environment, locked)
    for layer in environment.layers:
        builder.add_packages(layer, connections)
    builder.link_recorded()
    # The plan's request has the lines that the specs were written on.
    if isinstance(request := request_for(PYPI, environment, locked), PypiRequest):
        _PythonLinker(builder, request, connections).link(environment.layers)
    elif builder.wheels and (python := locked.python()):
        request = PypiRequest(python=python[0], glibc="", platform=environment.platform)
        _PythonLinker(builder, request, connections).link(())
    for package in builder.packages.values():
        package.dependencies = sorted(
            set(package.dependencies), key=lambda one: (one.id, one.extra or "", one.spec)
        )
    return builder.packages


def recorded_graph(environment: Environment, locked: Locked) -> Graph:
    """Return as much of the graph as the lock alone gives. That has no edges between Python packages."""
    builder = _Builder(environment, locked)
    for layer in environment.layers:
        builder.add_recorded(layer)
    builder.link_recorded()
    return builder.packages


def dependents(graph: Graph) -> dict[str, list[tuple[Package, Dependency]]]:
    """Return the edges that lead to each package, with the packages that they start from."""
    found: dict[str, list[tuple[Package, Dependency]]] = {key: [] for key in graph}
    for key in sorted(graph):
        for dependency in graph[key].dependencies:
            found[dependency.id].append((graph[key], dependency))
    return found


def find_packages(graph: Graph, name: str) -> list[str]:
    """Return the ids of the packages with a name, which may start with a source, or raise InputError.

    A conda package is also found by the names of its Python distributions.
    """
    source, _, wanted = name.rpartition(":")
    source = {one.matrix_key: one.name for one in PACKAGE_SOURCES}.get(source, source)
    found, known = [], set()
    for key, package in sorted(graph.items()):
        names = [package.name]
        if package.file and package.source == CONDA.name:
            names += (text.partition("==")[0] for text in package.file.provides)
        known |= {*names, key}
        if source in ("", package.source) and canonicalize_name(wanted) in map(canonicalize_name, names):
            found.append(key)
    if not found:
        choices = [one for one in known if (":" in one) == bool(source)]
        raise InputError(f"the environment has no package '{shorten(name)}'", suggest(name, choices))
    return found


def needing(graph: Graph, keys: Iterable[str]) -> Graph:
    """Return the part of a graph that has these packages and all that need them."""
    edges = dependents(graph)
    kept = reachable(keys, lambda key: (package.id for package, _ in edges[key]))
    return {
        key: replace(graph[key], dependencies=[one for one in graph[key].dependencies if one.id in kept])
        for key in kept
    }


def _requested(spec: str, layer: str, shown: str = "") -> Requested:
    place = place_of(spec)
    return Requested(shown or str(spec), layer, None if place == NOWHERE else str(place))


class _Builder:
    """Collects the packages, and links those whose dependencies are in the lock."""

    def __init__(self, environment: Environment, locked: Locked) -> None:
        self._environment = environment
        self._locked = locked
        self.packages: dict[str, Package] = {}
        self.distributions: dict[str, Package] = {}
        """The package that gives each Python distribution."""
        self.wheels: list[Package] = []
        """The components' inputs that are installed."""

    def add_packages(self, layer: Layer, connections: Connections) -> None:
        for file in self._locked.packages(layer.name):
            version = file.version or version_of_archive(file, connections.fetcher.path(file))
            package = self._add(source_of(file).name, file.name, version, layer.name, file.repository, file)
            if package.source == CONDA.name:
                self.distributions |= {text.partition("==")[0]: package for text in file.provides}
            elif package.source == PYPI.name:
                self.distributions[file.name] = package
        for name, one in layer.settings.inputs.items():
            self._add_input(layer, name, is_installed=one.install)
        for project in layer.projects:
            version = version_of_folder(project, self._environment.variables)
            package = self._add(PYPI.name, project.name, version, layer.name, LOCAL)
            package.requested.append(Requested(project.name, layer.name, None))
            self.distributions[project.name] = package

    def add_recorded(self, layer: Layer) -> None:
        for file in self._locked.packages(layer.name):
            self._add(source_of(file).name, file.name, file.version, layer.name, file.repository, file)
        for group in self._locked.inputs:
            is_own = group.role is Role.INPUT and group.owner == layer.name
            if is_own and group.name not in layer.settings.stand_ins:
                self._add_input(layer, group.name, is_installed=False)
        for project in layer.projects:
            self._add(PYPI.name, project.name, "", layer.name, LOCAL)

    def _add_input(self, layer: Layer, name: str, *, is_installed: bool) -> None:
        file = self._locked.input(layer.name, name)
        source = source_of(file).name
        if file.filename.endswith(".whl"):
            project, version, _, _ = parse_wheel_filename(file.filename)
            source, file = PYPI.name, file.model_copy(update={"name": project, "version": str(version)})
        elif not file.version:
            named = {"name": f"{layer.name}-{name}", "version": self._locked.version_of(layer) or ""}
            file = file.model_copy(update=named)
        key = f"{source}:{file.name}" if is_installed else f"input:{layer.name}/{name}"
        package = Package(key, source, file.name, file.version, layer.name, file.repository, file)
        package.requested.append(Requested(name, layer.name, None))
        self.packages[key] = package
        if is_installed:
            self.distributions[file.name] = package
            self.wheels.append(package)

    def _add(
        self, source: str, name: str, version: str, layer: str, origin: str, file: Artifact | None = None
    ) -> Package:
        package = Package(f"{source}:{name}", source, name, version, layer, origin, file)
        self.packages[package.id] = package
        return package

    def distribution(self, name: str) -> Package | None:
        """Return the package that gives a Python distribution, which may be one of the base image's."""
        if name not in self.distributions and self._locked.base:
            for text in self._locked.base.distributions:
                if text.startswith(f"{name}=="):
                    self.distributions[name] = self._add(
                        PYPI.name, name, text.partition("==")[2], BASE, BASE_IMAGE
                    )
        return self.distributions.get(name)

    def link_recorded(self) -> None:
        for source in PACKAGE_SOURCES:
            if source is not PYPI:
                self._link_source(source)

    def _link_source(self, source: PackageSource) -> None:
        installed, platform = self._locked.section(source.name).installed(), self._environment.platform
        pending = [(one, "") for one in self.packages.values() if one.source == source.name]

        def satisfying(spec: str) -> Package | None:
            need = source.need(spec, installed, platform)
            if package := self._named(source, need.name):
                pending.extend((package, extra) for extra in need.extras)
            return package

        for layer in self._environment.layers:
            for spec in layer.settings.specs(source):
                if package := satisfying(spec):
                    package.requested.append(_requested(spec, layer.name))
        done = set()
        for package, extra in pending:
            if not (file := package.file) or package.source != source.name or (package.id, extra) in done:
                continue
            done.add((package.id, extra))
            for spec in dict(file.extra_depends).get(extra, ()) if extra else file.depends:
                if (needed := satisfying(spec)) and needed is not package:
                    package.dependencies.append(Dependency(needed.id, spec, extra or None))

    def _named(self, source: PackageSource, name: str) -> Package | None:
        if (package := self.packages.get(f"{source.name}:{name}")) or source is not CONDA:
            return package
        if self._locked.base and (version := self._locked.base.conda_version(name)):
            return self._add(CONDA.name, name, version, BASE, BASE_IMAGE)
        # conda's copy of a package is left out where pip installs another.
        replaced = self._locked.section(CONDA.name).restored().installed().get(name)
        names = [text.partition("==")[0] for text in replaced.provides] if replaced else []
        found = (self.packages.get(f"{PYPI.name}:{one}") for one in (*names, canonicalize_name(name)))
        return next(filter(None, found), None)


class _PythonLinker:
    """Links Python packages by the requirements that hold in the image, as the resolver followed them."""

    def __init__(self, builder: _Builder, request: PypiRequest, connections: Connections) -> None:
        self._builder = builder
        self._options = request.options
        self._target = request.target
        self._connections = connections
        self._overrides = _by_name(request.options.overrides)
        self._alone: set[str] = set()
        """The packages that are asked for with --no-deps."""
        self._pending: list[tuple[str, str]] = []
        """Each distribution's name, with an extra that is asked of it or with ""."""

    def link(self, layers: Sequence[Layer]) -> None:
        self._link_specs(layers)
        distributions = self._builder.distributions
        files = {
            name: one.file
            for name, one in distributions.items()
            if one.file and one.source == PYPI.name and name not in self._alone
        }
        read = partial(requirements_of, python=self._target.python, connections=self._connections)
        with ThreadPool(8) as pool:
            requirements = dict(zip(files, pool.map(read, files.values()), strict=True))
        self._pending += ((name, "") for name in files)
        done = set()
        for name, extra in self._pending:
            package = distributions[name]
            if not package.file or name in self._alone or (name, extra) in done:
                continue
            done.add((name, extra))
            if name not in requirements:
                path = self._connections.fetcher.path(package.file)
                requirements[name] = installed_requirements(path, package.file.filename, name)
            for line in self._corrected(package, requirements[name], extra):
                self._add_edge(package, line, extra)

    def _link_specs(self, layers: Sequence[Layer]) -> None:
        """Mark what the layers ask for. The specs that a local project gave become its edges instead."""
        specs: dict[str, list[tuple[Layer, str]]] = defaultdict(list)
        for layer in layers:
            for spec in layer.settings.specs(PYPI):
                if self._target.meets(parse_pip(spec).marker):
                    specs[self._named(spec).name].append((layer, spec))
        for project in (project for layer in layers for project in layer.projects):
            self._link_project(project, specs)
        for name, some in specs.items():
            if not (package := self._builder.distribution(name)):
                continue
            for layer, spec in some:
                line = self._named(spec)
                package.requested.append(_requested(spec, layer.name, str(line)))
                if line.no_deps:
                    self._alone.add(name)
                for one in self._overridden(line, self._overrides):
                    self._ask_for_extras(one)

    def _link_project(self, project: LocalProject, specs: Mapping[str, list[tuple[Layer, str]]]) -> None:
        """Add a project's edges, and take the specs that it gave out of `specs`."""
        package = self._builder.distributions[project.name]
        for line in map(parse_pip, project.requires):
            if not self._target.meets(line.marker):
                continue
            # The matrix may have replaced the requirement, which then only names the package.
            followed = PipRequirement(line.name)
            for layer, spec in specs[line.name]:
                is_listed = layer.version or spec in self._options.in_matrix
                if not is_listed and ((given := parse_pip(spec)) == line or given.is_direct):
                    specs[line.name].remove((layer, spec))
                    followed = self._named(spec)
                    break
            for one in self._overridden(followed, self._overrides):
                self._add_edge(package, one, "")

    def _named(self, spec: str) -> PipRequirement:
        """Return a spec without its marker, and with its package's name in place of an address."""
        line = parse_pip(spec)
        name, address = line.name, (line.url, line.ref, line.subdirectory)
        if line.is_direct:
            for package in self._builder.packages.values():
                if (file := package.file) and (file.url, file.ref or "", file.subdirectory or "") == address:
                    name = file.name
        return PipRequirement(name, line.extras, line.specifier, no_deps=line.no_deps)

    def _corrected(
        self, package: Package, requirements: Sequence[str], extra: str
    ) -> Iterator[PipRequirement]:
        """Yield a package's requirements, or those of its extra, after the overrides and its own excludes."""
        release = package.name, normal_version(package.version)
        own = _by_name(scoped_to(self._options.scoped_overrides, *release))
        excluded = scoped_to(self._options.scoped_excludes, *release)
        overrides = self._overrides | own
        lines = list(applying(requirements, self._target, extra, overrides))
        if not extra:
            # An override for one package also adds a requirement that it lacks.
            lines += map(PipRequirement, own.keys() - {line.name for line in declared(requirements)})
        for line in lines:
            if line.name not in excluded:
                yield from self._overridden(line, overrides)

    def _overridden(self, line: PipRequirement, overrides: Mapping[str, list[str]]) -> list[PipRequirement]:
        if line.name not in overrides:
            return [line]
        return [self._named(one) for one in overrides[line.name] if self._target.meets(parse_pip(one).marker)]

    def _add_edge(self, package: Package, line: PipRequirement, extra: str) -> None:
        if line.name not in self._options.excludes and (needed := self._builder.distribution(line.name)):
            self._ask_for_extras(line)
            if needed is not package:
                package.dependencies.append(Dependency(needed.id, str(line), extra or None))

    def _ask_for_extras(self, line: PipRequirement) -> None:
        self._pending += ((line.name, canonicalize_name(extra)) for extra in line.extras)


def _by_name(specs: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for spec in specs:
        found.setdefault(parse_pip(spec).name, []).append(spec)
    return found
