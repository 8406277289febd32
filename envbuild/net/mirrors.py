"""From a source's name, which is all that a lock holds, to the addresses to try."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from urllib.parse import quote

from envbuild.errors import InputError
from envbuild.net import machine
from envbuild.net.config import Config
from envbuild.net.urls import VARIABLE
from envbuild.plan.repositories import CONDA_FORGE, PYPI

DEBIAN = "debian"
DEBIAN_SECURITY = "debian-security"

_SNAPSHOT = "https://snapshot.debian.org/archive"


class Sources:
    def __init__(self, config: Config, declared: Callable[[], Mapping[str, str]] = dict) -> None:
        """`declared` gives the addresses that the matrix and its dependency files hold."""
        self._config = config
        self._read_declared = declared

    @cached_property
    def _declared(self) -> Mapping[str, str]:
        return self._read_declared()

    def addresses(self, source: str, snapshot: str | None = None, *, kind: str = "") -> list[str]:
        """Roots with no closing slash. `snapshot` is a time at which Debian's archive had what is wanted."""
        found = list(self._config.mirrors.get(source, ()))
        if self._config.defaults or not found:
            found += self._defaults(source, kind)
            if snapshot and source in (DEBIAN, DEBIAN_SECURITY):
                found += [f"{root}/{source}/{snapshot}" for root in self._snapshot_archives()]
        return list(dict.fromkeys(address.rstrip("/") for address in found))

    def addresses_of_url(self, url: str) -> list[str]:
        mirrored = [
            mirror.rstrip("/") + "/" + url.removeprefix(start).lstrip("/")
            for start, mirrors in self._config.mirrors.items()
            if "://" in start and url.startswith(start)
            for mirror in mirrors
        ]
        if mirrored and not self._config.defaults:
            return mirrored
        return [*mirrored, _expanded(self._declared.get(url, url), url)]

    def _snapshot_archives(self) -> tuple[str, ...]:
        return self._config.mirrors.get("debian-snapshot", (_SNAPSHOT,))

    def _defaults(self, source: str, kind: str) -> Iterator[str]:
        if source in (DEBIAN, DEBIAN_SECURITY):
            yield from machine.debian_mirrors(source)
        elif source == PYPI:
            from pypi_simple import PYPI_SIMPLE_ENDPOINT

            yield from machine.pip_indexes()
            yield PYPI_SIMPLE_ENDPOINT
        elif source != CONDA_FORGE and source in self._declared:
            yield _expanded(self._declared[source], source)
        elif kind == "conda" or source == CONDA_FORGE:
            from rattler import Channel

            yield from machine.conda_mirrors(source)
            yield Channel(source).base_url


def _expanded(address: str, subject: str) -> str:
    """Variables are read only now, so that a command which downloads nothing needs no login."""
    login = re.search(r"://[^/]*@", address)

    def value(found: re.Match[str]) -> str:
        if not (text := os.environ.get(found[1])):
            raise InputError(f"the address of {subject} uses ${{{found[1]}}}, which is not set", "Export it.")
        return quote(text, safe="%:") if login and found.start() < login.end() else text

    return VARIABLE.sub(value, address)
