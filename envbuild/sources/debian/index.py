"""Download the package lists of apt repositories, and verify their signatures.

Debian's own are verified against keys with known fingerprints, and others against the matrix's keys.
"""

import bz2
import datetime
import email.utils
import gzip
import hashlib
import lzma
import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from debian.deb822 import Release

from envbuild.base import progress
from envbuild.base.compression import zstd
from envbuild.base.platforms import Platform
from envbuild.errors import InputError
from envbuild.net import transport
from envbuild.net.http import Http, first_of
from envbuild.net.mirrors import Mirrors
from envbuild.net.retry import Unavailable
from envbuild.sources.debian.locate import MAIN_ARCHIVE, PUBLIC_MIRRORS, SECURITY_ARCHIVE, roots
from envbuild.sources.debian.package_list import PackageList, usable_entries
from envbuild.sources.debian.releases import has_ended, known_releases, while_supported
from envbuild.sources.debian.request import DebianRepository
from envbuild.sources.debian.signatures import Keys, read_keys, signed_text, verify_detached
from envbuild.sources.debian.spec import MAIN_AREA
from envbuild.store import archives
from envbuild.store.blobs import Store

_KEYRING = "debian-archive-keyring"
_TIMESTAMP_FORMAT = "%Y%m%dT%H%M%SZ"
_IMPORT_DELAY = datetime.timedelta(days=1)
_WAY_OUT = {
    MAIN_ARCHIVE: "Check the network, or set a proxy or a `debian` mirror (docs/network.md).",
    SECURITY_ARCHIVE: "Check the network, set a `debian-security` mirror (docs/network.md), "
    "or do without security updates by writing `security: false` under `base`.",
}
_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".xz": lzma.decompress,
    ".gz": gzip.decompress,
    "": bytes,
    ".bz2": bz2.decompress,
    ".lzma": lzma.decompress,
    ".zst": zstd.decompress,
}


class DebianIndex:
    """Downloads and verifies the package lists of Debian's own archives, each once per command."""

    def __init__(
        self, store: Store, http: Http, mirrors: Mirrors, fingerprints: Iterable[str] | None = None
    ) -> None:
        self._store = store
        self._http = http
        self._mirrors = mirrors
        self._fingerprints = set(fingerprints or known_releases().fingerprints)
        self._lists: dict[tuple[str, str, Platform], PackageList] = {}
        self._keys: dict[str, Keys] = {}

    def lists(self, release: str, platform: Platform, *, security: bool = False) -> list[PackageList]:
        """Return the release's main package list, followed by the security list if that is asked for."""
        lists = [self._list(MAIN_ARCHIVE, release, platform)]
        if security:
            lists.append(self._list(SECURITY_ARCHIVE, f"{release}-security", platform))
        return lists

    def area(self, release: str, area: str, platform: Platform) -> PackageList:
        """Return the package list of one area of the release's archive, such as main or non-free."""
        # The keys that verify it are in main.
        self.lists(release, platform)
        return self._list(MAIN_ARCHIVE, release, platform, area)

    def _list(self, repository: str, suite: str, platform: Platform, area: str = MAIN_AREA) -> PackageList:
        if (suite, area, platform) not in self._lists:
            now = datetime.datetime.now(datetime.timezone.utc)
            addresses = roots(self._mirrors, repository, _snapshot_after(now - _IMPORT_DELAY, suite))
            public = [root for root in addresses if root in PUBLIC_MIRRORS[repository]]
            what = f"Debian's index of {suite}"

            def read(root: str) -> tuple[str, PackageList]:
                return root, self._read(root, repository, suite, area, platform)

            root, found = first_of(addresses, read, what, _WAY_OUT[repository])

            def read_if_newer(other: str) -> PackageList:
                is_newer = other != root and self._claimed_snapshot(other, suite) > str(found.snapshot)
                return read(other)[1] if is_newer else found

            # A mirror that has stopped syncing still has a validly signed index. The user did not choose a
            # public mirror, so a second one is asked. The first stays last in line, in case no other answers.
            if root in public:
                found = first_of([*public[public.index(root) + 1 :], root], read_if_newer, what)
            self._lists[suite, area, platform] = found
        return self._lists[suite, area, platform]

    def _claimed_snapshot(self, root: str, suite: str) -> str:
        release = Release(self._http.read(f"{root}/dists/{suite}/InRelease").content)
        return _snapshot_after(_date(release, "Date"), suite)

    def _read(self, root: str, repository: str, suite: str, area: str, platform: Platform) -> PackageList:
        folder, codename = f"{root}/dists/{suite}", suite.removesuffix("-security")
        path = f"{area}/binary-{platform.debian_architecture}/Packages.xz"
        signed = self._http.read(f"{folder}/InRelease").content
        # Debian's keys are in one of its packages, so the list must be read before it can be verified. It is
        # used only to find those keys until its hash has been checked against the signed text below.
        claimed = _sums(Release(signed)).get(path, "")
        if not re.fullmatch("[0-9a-f]{64}", claimed):
            raise Unavailable(f"its index does not list {path}")
        try:
            text = lzma.decompress(self._download(f"{folder}/{path}", claimed).read_bytes())
        except lzma.LZMAError as error:
            raise Unavailable("its package list is damaged") from error
        # Each release has a keyring of its own, which may lack the keys of much older and newer ones.
        if not self._keys.get(codename):
            self._keys[codename] = self._known_keys(root, PackageList(text, repository, None))
        release = Release(signed_text(signed, self._keys[codename]))
        if _sums(release).get(path) != claimed or release.get("Codename") != suite:
            raise Unavailable(f"the signed index is not that of {suite}")
        # Nobody renews the security index of a release that has ended.
        if not has_ended(codename):
            _refuse_if_expired(release)
        return PackageList(text, repository, _snapshot_after(_date(release, "Date"), suite))

    def _download(self, url: str, sha256: str) -> Path:
        store = self._store
        if not store.find(sha256):
            with progress.bar(url.rpartition("/")[2], None) as report:
                got = store.write(lambda file: self._http.download(url, file, report))
            if got != sha256:
                raise Unavailable(f"{url.rpartition('/')[2]} does not have the SHA-256 that the index gives")
        return store.path(sha256)

    def _known_keys(self, root: str, packages: PackageList) -> Keys:
        """Return the keys in Debian's keyring package whose fingerprints are trusted."""
        keys = []
        for file in packages.named(_KEYRING):
            path = self._download(f"{root}/{file.path}", file.sha256)
            for info, content in archives.members(path, file.filename):
                if content and re.fullmatch(rf"usr/share/keyrings/{_KEYRING}\.(gpg|pgp)", info.name):
                    # With no keys, the index is refused for its signature and the next mirror is tried.
                    with suppress(ValueError):
                        keys += read_keys(content.read())
        return [key for key in keys if key.primary.fingerprint in self._fingerprints]


def _refuse_if_expired(release: Release) -> None:
    until = release.get("Valid-Until")
    if until and _date(release, "Valid-Until") < datetime.datetime.now(datetime.timezone.utc):
        raise Unavailable(f"its index expired on {until}")


def _date(release: Release, field: str) -> datetime.datetime:
    try:
        date = email.utils.parsedate_to_datetime(release.get(field, ""))
    except ValueError:
        raise Unavailable(f"its index has no valid {field}") from None
    return date if date.tzinfo else date.replace(tzinfo=datetime.timezone.utc)


def _snapshot_after(date: datetime.datetime, suite: str) -> str:
    """Return a time at which the snapshot archive has every file of the suite's index of that date.

    It imports a release within hours, and replaced files stay in the archive for more than a day. Once a
    release has ended, its files are removed within days, though its index may be signed again later.
    """
    date = while_supported(suite.removesuffix("-security"), date)
    return (date + _IMPORT_DELAY).strftime(_TIMESTAMP_FORMAT)


def _sums(release: Release) -> dict[str, str]:
    """Return the SHA-256 of each file that an index lists, by its path."""
    entries = release.get("SHA256", [])
    # python-debian returns a lone entry as it is, if it is on the field's own line.
    if not isinstance(entries, list):
        entries = [entries]
    return {one["name"].removeprefix("./"): one["sha256"].lower() for one in entries if "name" in one}


def repository_list(
    http: Http, mirrors: Mirrors, repository: DebianRepository, release: str, platform: Platform
) -> PackageList:
    """Download the package list of a repository that a matrix declares, and verify it with its key."""
    keys = _keys(http, mirrors, repository)
    suite = repository.suite or release
    is_flat = suite.endswith("/") or suite == "."
    folders = [""]
    if not is_flat:
        folders = [
            f"{component}/binary-{platform.debian_architecture}/" for component in repository.components
        ]

    def attempt(root: str) -> PackageList:
        top = f"{root}/{suite}".removesuffix("/").removesuffix("/.") if is_flat else f"{root}/dists/{suite}"
        sums = _signed_sums(http, top, keys) if repository.key else None
        text = b"\n\n".join(_packages(http, top, folder, sums) for folder in folders)
        return PackageList(usable_entries(text, platform), repository.name, None)

    way_out = "Check its url, suite, components and key in the matrix, and its login."
    addresses = roots(mirrors, repository.name)
    return first_of(addresses, attempt, f"the index of the apt repository '{repository.name}'", way_out)


def _keys(http: Http, mirrors: Mirrors, repository: DebianRepository) -> Keys:
    if not repository.key:
        return []
    try:
        return read_keys(transport.read(http, roots(mirrors, repository.key)[0]))
    except ValueError as error:
        cause = f"the key of the apt repository '{repository.name}' is not an OpenPGP public key"
        raise InputError(cause, "Download it again; `gpg --export` writes one.") from error


def _signed_sums(http: Http, top: str, keys: Keys) -> dict[str, str]:
    """Verify the repository's Release file, and return the SHA-256 of each index file by its path."""
    try:
        text = signed_text(transport.read(http, f"{top}/InRelease"), keys)
    except Unavailable as why:
        if why.status != 404:
            raise
        text, signature = (transport.read(http, f"{top}/{name}") for name in ("Release", "Release.gpg"))
        verify_detached(text, signature, keys)
    release = Release(text)
    _refuse_if_expired(release)
    if "SHA256" not in release:
        raise Unavailable("its signed index gives no SHA-256 for its package lists")
    return _sums(release)


def _packages(http: Http, top: str, folder: str, sums: dict[str, str] | None) -> bytes:
    """Download and decompress a folder's Packages file, checking it against `sums` if those are given."""
    for ending, unpack in _DECOMPRESSORS.items():
        name = f"{folder}Packages{ending}"
        if sums is not None and name not in sums:
            continue
        try:
            packed = transport.read(http, f"{top}/{name}")
        except Unavailable as why:
            if why.status != 404:
                raise
            continue
        if sums is not None and hashlib.sha256(packed).hexdigest() != sums[name]:
            raise Unavailable(f"{name} does not have the SHA-256 that the signed index gives")
        try:
            return unpack(packed)
        except (lzma.LZMAError, zlib.error, zstd.ZstdError, OSError, EOFError, ValueError) as error:
            raise Unavailable(f"{name} is damaged") from error
    raise Unavailable(f"it has no {folder}Packages", 404)
