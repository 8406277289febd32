"""From a source's name, which is all that a lock holds, to the addresses to try."""

from collections.abc import Iterator

from envbuild.net import machine
from envbuild.net.config import Config

PYPI = "pypi"
CONDA_FORGE = "conda-forge"
DEBIAN = "debian"
DEBIAN_SECURITY = "debian-security"

_SNAPSHOT = "https://snapshot.debian.org/archive"


class Sources:
    def __init__(self, config: Config) -> None:
        self._config = config

    def addresses(self, source: str, snapshot: str | None = None) -> list[str]:
        """Roots with no closing slash. `snapshot` is a time at which Debian's archive had what is wanted."""
        found = list(self._config.mirrors.get(source, ()))
        if self._config.defaults or not found:
            found += self._defaults(source)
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
        return [*mirrored, url] if self._config.defaults or not mirrored else mirrored

    def _snapshot_archives(self) -> tuple[str, ...]:
        return self._config.mirrors.get("debian-snapshot", (_SNAPSHOT,))

    def _defaults(self, source: str) -> Iterator[str]:
        if source in (DEBIAN, DEBIAN_SECURITY):
            yield from machine.debian_mirrors(source)
        elif source == PYPI:
            from pypi_simple import PYPI_SIMPLE_ENDPOINT

            yield from machine.pip_indexes()
            yield PYPI_SIMPLE_ENDPOINT
        elif source == CONDA_FORGE:
            from rattler import Channel

            yield from machine.conda_mirrors(source)
            yield Channel(source).base_url
