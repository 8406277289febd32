"""Lock Python packages: uv picks the versions, and the index's pages give each one's file."""

import datetime
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from packaging import tags
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage

from envbuild.errors import InputError, MatrixError, Problem
from envbuild.lock import sdist
from envbuild.lock.layering import share_out
from envbuild.lock.model import Groups, Question, build_group
from envbuild.lock.uv import Pin, Target, Uv
from envbuild.matrix.text import place_of
from envbuild.net import simple
from envbuild.net.http import NoSource, Unavailable, first_of
from envbuild.net.sources import PYPI
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

# Before this, setuptools could not serve as a build back end.
_FIRST_BUILD_DAY = datetime.date(2019, 6, 1)
_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


class PypiResolver:
    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._pages: dict[tuple[str, str], list[DistributionPackage]] = {}

    def single(self, spec: str, tag: str | None) -> Artifact:
        """The newest wheel with that tag, or with no tag given a pure wheel or else the source."""
        try:
            wish = Requirement(spec)
        except InvalidRequirement as error:
            problem = Problem(
                place_of(spec), f"{spec!r} is not a pip requirement", "Write it like uv==0.9.0."
            )
            raise MatrixError([problem]) from error
        order = _ranks(sorted(tags.parse_tag(tag or "py3-none-any"), key=str))
        index = self._index([spec], dated=False)
        page = self._page(index, wish.name)
        versions = {version for file in page if (version := _version(file))}
        for version in sorted(wish.specifier.filter(versions), reverse=True):
            files = [file for file in page if _version(file) == version]
            if (best := _best(files, order)) and (tag is None or best.package_type == "wheel"):
                return self._artifact(wish.name, best)
        cause = f"the index has no file for {spec}" + (f" with the tag {tag}" if tag else "")
        raise MatrixError([Problem(place_of(spec), cause, "Check the version and the tag.")])

    def solve(self, question: Question, preferred: Sequence[Artifact]) -> Groups:
        given = question.given
        as_of = datetime.date.fromisoformat(given["as_of"]) if "as_of" in given else None
        target = Target(given["python"], given["glibc"], as_of)
        installed = dict(one.split("==") for one in given["from_conda"].split())
        specs = [spec for specs in question.wanted.values() for spec in specs]
        index = self._index([spec for spec in specs if _name(spec) not in installed], dated=as_of is not None)
        uv = Uv(self._fetcher.http, self._fetcher.store.folder("uv"), index)
        pins = uv.resolve(specs, target, _versions(preferred, installed), installed)
        pins = {name: pin for name, pin in pins.items() if name not in installed}
        files = self._files(index, pins, target, preferred)
        shared = share_out(
            {group: [n for n in map(_name, specs) if n in pins] for group, specs in question.wanted.items()},
            lambda name: [other for other, pin in pins.items() if name in pin.needed_by],
        )
        groups = {group: tuple(files[name] for name in names) for group, names in shared.items()}
        build_target = replace(target, as_of=as_of and max(as_of, _FIRST_BUILD_DAY))
        for group, names in shared.items():
            for file in (files[name] for name in names if not files[name].filename.endswith(".whl")):
                wanted = sdist.build_requirements(self._fetcher.path(file), file.filename)
                # An extension must be compiled against the numpy that it will run with.
                beside = _versions([*files.values(), *preferred], {})
                try:
                    tools = uv.resolve(wanted, build_target, beside, {}, for_build=True)
                except InputError as error:
                    cause = f"{file.filename} cannot be built, since {error.cause}"
                    raise InputError(cause, "Use a version of it that has a wheel, or conda's.") from error
                locked = self._files(index, tools, build_target, preferred)
                groups[build_group(group, file.name)] = tuple(locked.values())
        return groups

    def _index(self, specs: Sequence[str], *, dated: bool) -> str:
        """The first mirror that has the projects and, where a date is asked, gives upload times."""

        def attempt(index: str) -> str:
            for spec in specs[:1] or ["pip"]:
                page = self._page(index, _name(spec))
                if dated and page and not any(file.upload_time for file in page):
                    raise Unavailable("it gives no upload times, which as_of needs")
            return index

        way_out = "Check the network, or set a mirror" + (
            " that has upload times, or drop as_of." if dated else "."
        )
        try:
            return first_of(
                self._fetcher.sources.addresses(PYPI), attempt, "the Python package index", way_out
            )
        except NoSource as error:
            if not (error.absent and specs):
                raise
            cause = f"the package index has no project '{_name(specs[0])}'"
            raise MatrixError([Problem(place_of(specs[0]), cause, "Check its spelling.")]) from error

    def _page(self, index: str, name: str) -> list[DistributionPackage]:
        if (index, name) not in self._pages:
            self._pages[index, name] = simple.project_files(self._fetcher.http, index, name)
        return self._pages[index, name]

    def _files(
        self, index: str, pins: Mapping[str, Pin], target: Target, preferred: Sequence[Artifact]
    ) -> dict[str, Artifact]:
        order = _ranks(_supported_tags(target))
        kept = {
            (file.name, file.version): file
            for file in reversed(preferred)
            if _rank(file.filename, order) is not None
        }

        def pick(name: str) -> Artifact:
            version = Version(pins[name].version)
            if file := kept.get((name, str(version))):
                return file
            page = first_of([index], lambda root: self._page(root, name), f"the page of {name}")
            cutoff = target.cutoff
            files = [
                file
                for file in page
                if _version(file) == version
                and not (cutoff and file.upload_time and file.upload_time > cutoff)
            ]
            if not (best := _best(files, order)):
                cause = f"{name} {version} has no file for Python {target.python} on Linux x86-64"
                raise InputError(cause, "Ask for another version of it, or of Python.")
            return self._artifact(name, best)

        with ThreadPoolExecutor(8) as pool:
            return dict(zip(sorted(pins), pool.map(pick, sorted(pins)), strict=True))

    def _artifact(self, name: str, file: DistributionPackage) -> Artifact:
        sha256, size = file.digests.get("sha256"), file.size
        if sha256 is None:
            sha256, size = self._fetcher.pin(file.url, file.filename)
        return Artifact(
            kind="pypi",
            name=canonicalize_name(name),
            version=str(_version(file)),
            source=PYPI,
            path=file.filename,
            sha256=sha256,
            size=size,
        )


def _name(spec: str) -> str:
    return canonicalize_name(Requirement(spec).name)


def _versions(files: Sequence[Artifact], but: Mapping[str, str]) -> dict[str, str]:
    return {file.name: file.version for file in reversed(files) if file.name not in but}


def _version(file: DistributionPackage) -> Version | None:
    try:
        return Version(file.version or "")
    except InvalidVersion:
        return None


def _supported_tags(target: Target) -> list[tags.Tag]:
    major, minor = python = tuple(map(int, target.python.split(".")[:2]))
    platforms = []
    for level in range(int(target.glibc.split(".")[1]), 4, -1):
        platforms.append(f"manylinux_2_{level}_x86_64")
        if level in _OLD_MANYLINUX:
            platforms.append(f"{_OLD_MANYLINUX[level]}_x86_64")
    platforms.append("linux_x86_64")
    interpreter = f"cp{major}{minor}"
    abi = interpreter + ("m" if python < (3, 8) else "")
    return [
        *tags.cpython_tags(python, [abi], platforms),
        *tags.compatible_tags(python, interpreter, platforms),
    ]


def _ranks(supported: Sequence[tags.Tag]) -> dict[tags.Tag, int]:
    return {tag: rank for rank, tag in reversed(list(enumerate(supported)))}


def _rank(filename: str, order: Mapping[tags.Tag, int]) -> int | None:
    """Lower is better; source comes after every wheel; None cannot be installed."""
    if not filename.endswith(".whl"):
        return max(order.values()) + 1 if filename.endswith((".tar.gz", ".tgz", ".tar.bz2", ".zip")) else None
    try:
        return min((order[tag] for tag in parse_wheel_filename(filename)[3] if tag in order), default=None)
    except InvalidWheelFilename:
        return None


def _best(files: Sequence[DistributionPackage], order: Mapping[tags.Tag, int]) -> DistributionPackage | None:
    usable = [file for file in files if file.package_type in ("wheel", "sdist")]
    # Of equals, the last name has the highest build number.
    usable.sort(key=lambda file: file.filename, reverse=True)
    ranked = [(file, rank) for file in usable if (rank := _rank(file.filename, order)) is not None]
    return min(ranked, key=lambda pair: (pair[0].is_yanked, pair[1]))[0] if ranked else None
