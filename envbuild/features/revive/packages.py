"""Relate packages to the project's code, and to what the index has."""

import datetime
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from envbuild.base.diagnostics import warn
from envbuild.errors import HostError, InputError
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.entries import Entry
from envbuild.features.revive.guess.declared import as_pip
from envbuild.features.revive.private_sources import has_private_source, mentions_private_source
from envbuild.features.revive.tables import distribution_of, is_vetted, likely_names, provides, tables
from envbuild.lock.resolvers import Resolvers
from envbuild.plan.model import Environment
from envbuild.project.code.codebase import Codebase, own_names
from envbuild.project.code.model import Need, Use
from envbuild.sources.conda.spec import parse_conda
from envbuild.sources.debian import DEBIAN
from envbuild.sources.model import FileRequest
from envbuild.sources.protocol import Connections
from envbuild.sources.pypi.listing import Candidate, IndexPages
from envbuild.sources.pypi.locate import DEFAULT_INDEX
from envbuild.sources.pypi.solver import artifact_of
from envbuild.sources.pypi.spec import PipRequirement
from envbuild.store import archives

# Anyone can register a name that code is seen to import, but such a package is seldom left up for long.
_ESTABLISHED = datetime.timedelta(days=2 * 365)
_MAX_BYTES_TO_READ = 100 * 10**6
# With these, a module's names may come from anywhere in the wheel.
_OPEN_ENDED = re.compile(rb"(?m)^\s*from +(\w|\.\.)\S* +import +\*|__getattr__|sys\.modules|globals\(\)")


class Packages:
    """Relates packages to the project's code, and to the index."""

    def __init__(self, code: Codebase, connections: Connections, resolvers: Resolvers) -> None:
        self._resolvers = resolvers
        self.code = code
        self._pages = IndexPages(connections.http, connections.mirrors)
        self._fetcher = connections.fetcher
        self._named_after = cache(self._find_named_after)

    def use_of(self, package: str) -> Use | None:
        """Return the code's strongest need for a package."""
        return next((use for use in self.code.third_party if provides(package, use.name)), None)

    def is_required(self, package: str) -> bool:
        return bool((use := self.use_of(package)) and use.need is Need.REQUIRED)

    def is_extra(self, draft: Draft, entry: Entry) -> bool:
        """Return whether the matrix lists a package only because some runs of the code import it."""
        use = self.use_of(entry.name)
        return entry.name in draft.values("pip") and bool(use and use.need is Need.CONDITIONAL)

    def provider(self, name: str, environment: Environment | None) -> str | None:
        """Return the distribution to install for a dotted name that the environment lacks.

        If no table has it, the default index is asked, unless the module may be private or the project's own.
        """
        if known := distribution_of(name):
            return known
        top = name.partition(".")[0]
        is_name = re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", top, re.ASCII)
        if not is_name or top in tables().unmapped or not environment or has_private_source(environment):
            return None
        if self._own_names.intersection(likely_names(top)) or self._mentions_private_source:
            return None
        latest = datetime.date.today() - _ESTABLISHED
        return self._named_after(top, min(environment.as_of or latest, latest))

    @cached_property
    def _own_names(self) -> set[str]:
        return set(map(canonicalize_name, own_names(self.code.root)))

    @cached_property
    def _mentions_private_source(self) -> bool:
        return mentions_private_source(self.code)

    def _find_named_after(self, module: str, day: datetime.date) -> str | None:
        """Return the package that is named after a top-level module, and had that module on a day."""
        for package in likely_names(module):
            files = [
                one
                for one in self.files(package)
                if one.uploaded and one.uploaded.date() <= day and (one.file.size or 0) <= _MAX_BYTES_TO_READ
            ]
            last = max(files, key=lambda one: (one.version, one.file.package_type == "wheel"), default=None)
            if last and self._has_module(package, last, module):
                warn(
                    "package-guessed",
                    f"no table has the module {module}, so the package {package} is tried, "
                    "which has a module of that name. Check that it is the one that the code means",
                )
                return package
        return None

    def _has_module(self, package: str, candidate: Candidate, module: str) -> bool:
        folder = "" if candidate.file.package_type == "wheel" else "[^/]+/(src/|lib/)?"
        pattern = re.compile(rf"{folder}{module}(/.+\.py|\.pyx?|(\.[\w-]+)?\.(so|pyd))")
        with suppress(InputError, HostError):
            members = archives.members(self._download(package, candidate), candidate.file.filename)
            return any(pattern.fullmatch(info.name) for info, _ in members)
        return False

    def _download(self, package: str, candidate: Candidate) -> Path:
        return self._fetcher.path(artifact_of(self._fetcher, package, candidate))

    def on_pypi(self, entry: Entry, environment: Environment | None) -> PipRequirement | None:
        """Return the requirement for the same package from PyPI, if it is sure to be the same.

        PyPI's namesake of a C library or of a git repository is often another project.
        """
        spec = parse_conda(entry.spec) if entry.key == "conda" else None
        line = as_pip(spec) if spec else PipRequirement(entry.name)
        use, module = self.use_of(entry.name), line.name.replace("-", "_")
        if use and (spec or is_vetted(use.name)) and (name := self.provider(use.name, environment)):
            if provides(line.name, use.name) and self.files(line.name):
                return line
            return replace(line, name=name)
        if line.name != entry.name:
            return line
        is_python = is_vetted(module) or bool(spec and "py" in spec.build)
        return line if is_python and self.provider(module, environment) == line.name else None

    def lacks(self, package: str, candidate: Candidate, name: str) -> bool:
        """Return whether a release is a wheel that cannot have a dotted name."""
        if candidate.file.package_type != "wheel":
            return False
        return wheel_lacks(self._download(package, candidate), name)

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


def wheel_lacks(wheel: Path, name: str) -> bool:
    """Return whether the last part of a dotted name is nowhere in the files that could define it."""
    *parents, last = name.split(".")
    word, folder = re.compile(rb"(?<!\w)" + re.escape(last.encode()) + rb"(?!\w)"), "/".join(parents)
    try:
        with zipfile.ZipFile(wheel) as archive:
            code = [
                path for path in archive.namelist() if path.endswith((".py", ".so")) and "/tests/" not in path
            ]
            own = [path for path in code if path in (f"{folder}.py", f"{folder}/__init__.py")]
            if own and not _OPEN_ENDED.search(archive.read(own[0])):
                code = [path for path in code if path == own[0] or path.startswith(f"{folder}/")]
            return not any(word.search(path.encode()) or word.search(archive.read(path)) for path in code)
    except zipfile.BadZipFile:
        return False
