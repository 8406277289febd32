"""What a draft asks of a package, whether the code needs it, and the edits that drop or move it."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from envbuild.base.parsing.text import place_of
from envbuild.errors import HostError, InputError
from envbuild.features.revive import wheel_names
from envbuild.features.revive.attempt import python_packages
from envbuild.features.revive.guess.declared import as_pip
from envbuild.features.revive.guess.draft import Draft, name_in
from envbuild.features.revive.guess.rules import pinned_version
from envbuild.lock.model import Locked
from envbuild.lock.resolvers import Resolvers
from envbuild.plan.model import Environment
from envbuild.project.code.codebase import Codebase
from envbuild.project.code.model import Need, Use
from envbuild.project.distributions import distribution_of, is_vetted, provides
from envbuild.project.knowledge import knowledge
from envbuild.sources.conda.spec import parse_conda
from envbuild.sources.debian import DEBIAN
from envbuild.sources.model import FileRequest
from envbuild.sources.protocol import Connections
from envbuild.sources.pypi.listing import Candidate, IndexPages
from envbuild.sources.pypi.locate import DEFAULT_INDEX
from envbuild.sources.pypi.solver import artifact_of
from envbuild.sources.pypi.spec import PipRequirement, parse_pip
from envbuild.sources.registry import PACKAGE_SOURCES


@dataclass(frozen=True)
class Entry:
    """A package that the environment lists, in the matrix or in a dependency file."""

    key: str
    """`pip`, `conda`, `apt` or `build_apt`."""
    spec: str

    @property
    def name(self) -> str:
        return name_in(self.key, self.spec)


def entries(environment: Environment | None) -> Iterator[Entry]:
    """Yield the environment's own packages. Those of its components are not for `revive` to change."""
    for layer in (one for one in (environment.layers[1:] if environment else ()) if not one.version):
        for source in PACKAGE_SOURCES:
            yield from (Entry(source.matrix_key, spec) for spec in layer.settings.specs(source))
        yield from (Entry("build_apt", spec) for spec in layer.settings.build_apt)


def entry_for(environment: Environment | None, package: str) -> Entry | None:
    """Return the pip or conda entry that asks for a distribution."""
    listed = (one for one in entries(environment) if one.key in ("pip", "conda"))
    return next(
        (one for one in listed if knowledge().pypi_name(one.name) == canonicalize_name(package)), None
    )


def line_for(environment: Environment | None, package: str) -> PipRequirement:
    """Return what the environment asks of a distribution, in pip's terms."""
    if not (entry := entry_for(environment, package)):
        return PipRequirement(package)
    return parse_pip(entry.spec) if entry.key == "pip" else as_pip(parse_conda(entry.spec))


def without(draft: Draft, entry: Entry, why: str) -> Draft:
    """Return the draft with an entry left out, wherever it is listed."""
    draft = replace(draft, tried=draft.tried | {(entry.key, entry.name)})
    if not any(name_in(entry.key, one) == entry.name for one in draft.values(entry.key)):
        return draft.add("skip", [entry.name], why)
    draft = draft.unlist(entry.key, entry.name).note(f"{entry.spec} is left out. {why}")
    # It may have replaced a file's entry. If not, planning refuses the skip, and it is taken out again.
    has_files = draft.values("requirements") or draft.values("conda_file")
    return draft.add("skip", [entry.name], "") if has_files and entry.key in ("pip", "conda") else draft


def with_pip(draft: Draft, environment: Environment | None, line: PipRequirement, why: str) -> Draft:
    """Return the draft with a pip requirement, in place of any entry for the same distribution."""
    if (entry := entry_for(environment, line.name)) and entry.key == "conda":
        draft = without(draft, entry, f"pip's {line.name} takes its place.")
    return draft.require("pip", str(line), why)


def holding_versions(
    draft: Draft, environment: Environment, locked: Locked, moving: Collection[str]
) -> Draft:
    """Return the draft with its other pip entries pinned as locked, so that a later date keeps them."""
    versions = python_packages(locked)
    for line in (parse_pip(one.spec) for one in entries(environment) if one.key == "pip"):
        is_free = not (pinned_version(line) or line.is_direct or line.marker or line.name in moving)
        if is_free and versions.get(line.name):
            spec = str(replace(line, specifier=f"=={versions[line.name]}"))
            draft = draft.require("pip", spec, f"This is its version as of {environment.as_of}.")
    return draft


def where(entry: Entry) -> str:
    """Return an entry with the name of the file that lists it."""
    return f"{entry.spec} in {Path(place_of(entry.spec).file).name}"


class Packages:
    """Relates packages to the project's code, and to the index."""

    def __init__(self, code: Codebase, connections: Connections, resolvers: Resolvers) -> None:
        self._resolvers = resolvers
        self.code = code
        self._pages = IndexPages(connections.http, connections.mirrors)
        self._fetcher = connections.fetcher

    def use_of(self, package: str) -> Use | None:
        """Return the code's strongest need for a package."""
        return next((use for use in self.code.third_party if provides(package, use.name)), None)

    def is_required(self, package: str) -> bool:
        return bool((use := self.use_of(package)) and use.need is Need.REQUIRED)

    def is_extra(self, draft: Draft, entry: Entry) -> bool:
        """Return whether the matrix lists a package only because some runs of the code import it."""
        use = self.use_of(entry.name)
        return entry.name in draft.values("pip") and bool(use and use.need is Need.CONDITIONAL)

    def on_pypi(self, entry: Entry) -> PipRequirement | None:
        """Return the requirement for the same package from PyPI, if it is sure to be the same.

        PyPI's namesake of a C library or of a git repository is often another project.
        """
        spec = parse_conda(entry.spec) if entry.key == "conda" else None
        line = as_pip(spec) if spec else PipRequirement(entry.name)
        use, module = self.use_of(entry.name), line.name.replace("-", "_")
        if use and (spec or is_vetted(use.name)) and (name := distribution_of(use.name)):
            return (
                line if provides(line.name, use.name) and self.files(line.name) else replace(line, name=name)
            )
        is_python = is_vetted(module) or bool(spec and "py" in spec.build)
        return (
            line if line.name != entry.name or (is_python and distribution_of(module) == line.name) else None
        )

    def lacks(self, package: str, candidate: Candidate, name: str) -> bool:
        """Return whether a release is a wheel that cannot have a dotted name."""
        if candidate.file.package_type != "wheel":
            return False
        return wheel_names.lacks(self._fetcher.path(artifact_of(self._fetcher, package, candidate)), name)

    def is_in_debian(self, package: str, environment: Environment | None) -> bool:
        assert environment
        request = FileRequest(
            DEBIAN.name, package, None, None, None, environment.base.debian, environment.platform
        )
        with suppress(InputError):
            return bool(self._resolvers.file(request, package))
        return False

    def files(self, package: str) -> list[Candidate]:
        with suppress(HostError):
            return self._pages.candidates(DEFAULT_INDEX, package, dated=True)
        return []
