"""Which files the indexes offer for a project, and which of them an environment may take."""

import datetime
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage

from envbuild.net.http import NoSource, Unavailable
from envbuild.plan.repositories import PYPI, PipOptions
from envbuild.sources.pypi import simple
from envbuild.sources.pypi.target import Order, Target, rank
from envbuild.store.fetcher import Fetcher


@dataclass(frozen=True)
class Offer:
    source: str
    version: Version
    file: DistributionPackage
    uploaded: datetime.datetime | None


class Pages:
    """Each page is read once, from the first of a source's addresses that answers."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._read: dict[tuple[str, str], list[DistributionPackage]] = {}
        self._guards: dict[tuple[str, str], threading.Lock] = {}
        self._dead: dict[str, Unavailable] = {}

    def offers(self, source: str, name: str, *, flat: bool = False, dated: bool = False) -> list[Offer]:
        files = self._files(source, "" if flat else name, dated)
        return [
            Offer(source, version, file, file.upload_time)
            for file in files
            if (not flat or simple.is_of(file, name)) and (version := _version(file.version))
        ]

    def _files(self, source: str, name: str, dated: bool) -> list[DistributionPackage]:
        failures: dict[str, Unavailable] = {}
        undated = None
        for root in self._fetcher.sources.addresses(source):
            try:
                files = self._page(root, name)
            except Unavailable as why:
                # Object stores, such as PyTorch's, answer 403 for a page that they do not have.
                if name and (why.status in (404, 410) or (why.status == 403 and "@" not in root)):
                    if why.status == 403 and source == PYPI:
                        failures[root] = why
                        continue
                    return undated or []
                failures[root] = why
                if why.status is None:
                    self._dead[root] = why
                continue
            # A mirror with no upload times is the last resort where a date is asked.
            if not dated or source != PYPI or not files or any(file.upload_time for file in files):
                return files
            undated = undated or files
        if undated:
            return undated
        what = "the Python package index" if source == PYPI else f"the package index '{source}'"
        raise NoSource(what, failures, "Check the network, the address and the login, or set a mirror.")

    def _page(self, root: str, name: str) -> list[DistributionPackage]:
        if root in self._dead:
            raise self._dead[root]
        with self._guards.setdefault((root, name), threading.Lock()):
            if (root, name) not in self._read:
                http = self._fetcher.http
                files = simple.project_files(http, root, name) if name else simple.flat_files(http, root)
                self._read[root, name] = files
        return self._read[root, name]


class Listing:
    """The indexes as one environment sees them. Like pip, it takes the best version wherever that is."""

    def __init__(self, pages: Pages, options: PipOptions, target: Target) -> None:
        self._pages = pages
        self.options = options
        self.target = target
        self._hashes: dict[str, set[str]] = defaultdict(set)
        for name, _, sha256 in (text.partition("=") for text in options.hashes):
            self._hashes[name].add(sha256)

    def sources(self, name: str) -> tuple[str, ...]:
        for pattern, _, source in (tie.partition("=") for tie in self.options.ties):
            if fnmatchcase(name, pattern):
                return (source,)
        return (*self.options.extra_indexes, *self.options.index)

    def allows_hash(self, name: str, sha256: str | None) -> bool:
        return sha256 is None or name not in self._hashes or sha256 in self._hashes[name]

    def allows_form(self, name: str, filename: str) -> bool:
        barred, other = self.options.only_binary, self.options.no_binary
        if filename.endswith(".whl"):
            barred, other = other, barred
        return name not in barred and ("*" not in barred or name in other)

    def everything(self, name: str) -> list[Offer]:
        dated = self.target.as_of is not None
        offers = [
            offer
            for source in self.sources(name)
            for offer in self._pages.offers(source, name, flat=source in self.options.flat, dated=dated)
        ]
        # An undated copy of a dated file is as old as that.
        days = {_identity(offer.file): offer.uploaded for offer in offers if offer.uploaded}
        return [
            one if one.uploaded else replace(one, uploaded=days.get(_identity(one.file))) for one in offers
        ]

    def by_version(self, name: str) -> dict[Version, Offer]:
        """The best file of each version. One that is too new or for another Python tells uv why not."""
        files: dict[Version, list[Offer]] = defaultdict(list)
        for offer in self.everything(name):
            filename, sha256 = offer.file.filename, offer.file.digests.get("sha256")
            if self.allows_form(name, filename) and self.allows_hash(name, sha256):
                files[offer.version].append(offer)
        chosen = {}
        for version, offers in files.items():
            in_time = [offer for offer in offers if not self.too_new(offer)]
            first_source = [offer for offer in in_time if offer.source == in_time[0].source]
            usable = (best(group, self.target.order) for group in (first_source, in_time, offers))
            wheels = (offer for offer in offers if offer.file.package_type == "wheel")
            linux = sorted(wheels, key=lambda offer: "linux" not in offer.file.filename)
            if (shown := next(filter(None, usable), next(iter(linux), None))) and not self._outgrown(shown):
                chosen[version] = shown
        return chosen

    def can_take(self, offer: Offer) -> bool:
        with suppress(InvalidSpecifier):
            if not SpecifierSet(offer.file.requires_python or "").contains(self.target.python, True):
                return False
        fits = rank(offer.file.filename, self.target.order) is not None
        return fits and not offer.file.is_yanked and not self.too_new(offer)

    def too_new(self, offer: Offer) -> bool:
        cutoff = self.target.cutoff
        return bool(cutoff and offer.uploaded and offer.uploaded > cutoff) and not self.is_exempt(offer)

    def is_exempt(self, offer: Offer) -> bool:
        return offer.source in self.options.undated

    def _outgrown(self, offer: Offer) -> bool:
        """uv ignores an upper bound on Python, which pip obeys."""
        with suppress(InvalidSpecifier):
            bounds = SpecifierSet(offer.file.requires_python or "")
            return any(
                one.operator[0] == "<" and not one.contains(self.target.python, True) for one in bounds
            )
        return False


def best(offers: Iterable[Offer], order: Order) -> Offer | None:
    usable = [offer for offer in offers if offer.file.package_type in ("wheel", "sdist")]
    # Of equals, the last name has the highest build number.
    usable.sort(key=lambda offer: offer.file.filename, reverse=True)
    ranked = [(offer, place) for offer in usable if (place := rank(offer.file.filename, order)) is not None]
    return min(ranked, key=lambda pair: (pair[0].file.is_yanked, pair[1]))[0] if ranked else None


def _identity(file: DistributionPackage) -> str:
    return file.digests.get("sha256") or file.filename


@cache
def _version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None
