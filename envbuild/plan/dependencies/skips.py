"""Match an environment's `skip` patterns against the entries of its dependency files."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name

from envbuild.net.urls import strip_credentials


class Skips:
    """An environment's `skip` patterns. Tracks which of them have not matched anything."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = {pattern: _normalised(pattern) for pattern in patterns}
        self.unused = set(self._patterns)
        self.seen: set[str] = set()

    def match(self, *names: str) -> bool:
        """Return whether any pattern matches one of the names, and mark the matching patterns as used."""
        self.seen.update(names)
        used = {
            written
            for written, pattern in self._patterns.items()
            if any(fnmatchcase(_normalised(name), pattern) for name in names)
        }
        self.unused -= used
        return bool(used)

    def match_address(self, address: str) -> bool:
        """Return whether any pattern matches an index's address, whatever its credentials.

        Only a pattern with a slash may have wildcards, since `*torch*` is meant for packages.
        """
        public = _public(address)
        self.seen.add(public)
        used = {
            written
            for written in self._patterns
            if _public(written) == public
            or ("/" in written and any(fnmatchcase(public + end, _public(written)) for end in ("", "/")))
        }
        self.unused -= used
        return bool(used)


def _public(address: str) -> str:
    return strip_credentials(address).rstrip("/")


def _normalised(name: str) -> str:
    return name if name == "." else canonicalize_name(name)
