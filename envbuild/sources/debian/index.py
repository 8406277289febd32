"""Download Debian's package lists, and verify their signatures against keys with known fingerprints."""

import datetime
import email.utils
import lzma
import re
from collections.abc import Iterable
from pathlib import Path

import pysequoia
from debian.deb822 import Release

from envbuild import progress
from envbuild.net.http import Http, Unavailable, first_of
from envbuild.net.mirrors import Mirrors
from envbuild.platforms import Platform
from envbuild.sources.debian.locate import MAIN_ARCHIVE, PUBLIC_MIRRORS, SECURITY_ARCHIVE, roots
from envbuild.sources.debian.package_list import PackageList
from envbuild.sources.debian.releases import has_ended, known_releases
from envbuild.store import archives
from envbuild.store.blobs import Store

_KEYRING = "debian-archive-keyring"
_TIMESTAMP_FORMAT = "%Y%m%dT%H%M%SZ"
_WAY_OUT = {
    MAIN_ARCHIVE: "Check the network, or set a proxy or a `debian` mirror (docs/network.md).",
    SECURITY_ARCHIVE: "Check the network, set a `debian-security` mirror (docs/network.md), "
    "or do without security updates by writing `security: false` under `base`.",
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
        self._lists: dict[tuple[str, Platform], PackageList] = {}
        self._keys: list[pysequoia.Cert] = []

    def lists(self, release: str, platform: Platform, *, security: bool = False) -> list[PackageList]:
        """Return the release's main package list, followed by the security list if that is asked for."""
        suites = [(MAIN_ARCHIVE, release)] + [(SECURITY_ARCHIVE, f"{release}-security")] * security
        return [self._list(repository, suite, platform) for repository, suite in suites]

    def _list(self, repository: str, suite: str, platform: Platform) -> PackageList:
        if (suite, platform) not in self._lists:
            now = datetime.datetime.now(datetime.timezone.utc).strftime(_TIMESTAMP_FORMAT)
            addresses = roots(self._mirrors, repository, now)
            public = [root for root in addresses if root in PUBLIC_MIRRORS[repository]]
            what = f"Debian's index of {suite}"

            def read(root: str) -> tuple[str, PackageList]:
                return root, self._read(root, repository, suite, platform)

            root, found = first_of(addresses, read, what, _WAY_OUT[repository])

            def read_if_newer(other: str) -> PackageList:
                is_newer = other != root and self._claimed_snapshot(other, suite) > str(found.snapshot)
                return read(other)[1] if is_newer else found

            # A mirror that has stopped syncing still has a validly signed index. The user did not choose a
            # public mirror, so a second one is asked. The first stays last in line, in case no other answers.
            if root in public:
                found = first_of([*public[public.index(root) + 1 :], root], read_if_newer, what)
            self._lists[suite, platform] = found
        return self._lists[suite, platform]

    def _claimed_snapshot(self, root: str, suite: str) -> str:
        return _snapshot_of(Release(self._http.read(f"{root}/dists/{suite}/InRelease").content))

    def _read(self, root: str, repository: str, suite: str, platform: Platform) -> PackageList:
        folder = f"{root}/dists/{suite}"
        signed = self._http.read(f"{folder}/InRelease").content
        # Debian's keys are in one of its packages, so the list must be read before it can be verified. It is
        # used only to find those keys until its hash has been checked against the signed text below.
        claimed = _packages_hash(Release(signed), platform)
        try:
            text = lzma.decompress(
                self._download(f"{folder}/{_packages_path(platform)}", claimed).read_bytes()
            )
        except lzma.LZMAError as error:
            raise Unavailable("its package list is damaged") from error
        if not self._keys:
            self._keys = self._known_keys(root, PackageList(text, repository, None))
        release = Release(signed_text(signed, self._keys))
        if _packages_hash(release, platform) != claimed or release.get("Codename") != suite:
            raise Unavailable(f"the signed index is not that of {suite}")
        # Nobody renews the security index of a release that has ended.
        if not has_ended(suite.removesuffix("-security")):
            refuse_if_expired(release)
        return PackageList(text, repository, _snapshot_of(release))

    def _download(self, url: str, sha256: str) -> Path:
        store = self._store
        if not store.find(sha256):
            with progress.bar(url.rpartition("/")[2], None) as report:
                got = store.write(lambda file: self._http.download(url, file, report))
            if got != sha256:
                raise Unavailable(f"{url.rpartition('/')[2]} does not have the SHA-256 that the index gives")
        return store.path(sha256)

    def _known_keys(self, root: str, packages: PackageList) -> list[pysequoia.Cert]:
        """Return the keys in Debian's keyring package whose fingerprints are trusted."""
        keys = []
        for file in packages.named(_KEYRING):
            path = self._download(f"{root}/{file.path}", file.sha256)
            for info, content in archives.members(path, file.filename):
                if content and re.fullmatch(rf"usr/share/keyrings/{_KEYRING}\.(gpg|pgp)", info.name):
                    keys += pysequoia.Cert.split_bytes(content.read())
        return [key for key in keys if key.fingerprint in self._fingerprints]


def signed_text(signed: bytes, keys: list[pysequoia.Cert]) -> bytes:
    """Verify a clear-signed document, and return the text inside it."""
    try:
        result = pysequoia.verify(bytes=signed, store=lambda _ids: keys)
    except RuntimeError as error:
        raise Unavailable("its index has no valid signature by a trusted key") from error
    if not result.valid_sigs or result.bytes is None:
        raise Unavailable("its index has no valid signature by a trusted key")
    return result.bytes


def refuse_if_expired(release: Release) -> None:
    until = release.get("Valid-Until")
    if until and _date(release, "Valid-Until") < datetime.datetime.now(datetime.timezone.utc):
        raise Unavailable(f"its index expired on {until}")


def _date(release: Release, field: str) -> datetime.datetime:
    try:
        date = email.utils.parsedate_to_datetime(release.get(field, ""))
    except ValueError:
        raise Unavailable(f"its index has no valid {field}") from None
    return date if date.tzinfo else date.replace(tzinfo=datetime.timezone.utc)


def _snapshot_of(release: Release) -> str:
    """Return a time at which the snapshot archive has every file of an index.

    It imports a release within hours, and replaced files stay in the archive for more than a day.
    """
    return (_date(release, "Date") + datetime.timedelta(days=1)).strftime(_TIMESTAMP_FORMAT)


def _packages_path(platform: Platform) -> str:
    return f"main/binary-{platform.debian_architecture}/Packages.xz"


def _packages_hash(release: Release, platform: Platform) -> str:
    for entry in release.get("SHA256", []):
        if entry["name"] == _packages_path(platform) and re.fullmatch("[0-9a-f]{64}", entry["sha256"]):
            return str(entry["sha256"])
    raise Unavailable(f"its index lists no {platform.debian_architecture} packages")
