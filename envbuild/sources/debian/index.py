"""Download Debian's package lists, and verify their signatures against keys with known fingerprints."""

import datetime
import email.utils
import lzma
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pysequoia
from debian.deb822 import Deb822, Release

from envbuild.net.http import Http, Unavailable, first_of
from envbuild.net.mirrors import Mirrors
from envbuild.platforms import Platform
from envbuild.sources.debian.locate import MAIN_ARCHIVE, SECURITY_ARCHIVE, roots
from envbuild.sources.debian.releases import known_releases
from envbuild.store import archives
from envbuild.store.artifact import Artifact
from envbuild.store.blobs import Store

_KEYRING = "debian-archive-keyring"
_TIMESTAMP_FORMAT = "%Y%m%dT%H%M%SZ"


class PackageList:
    """One Packages file.

    It can have over 60,000 entries, so they are found by offset and parsed on demand.
    """

    def __init__(self, text: bytes, repository: str, snapshot: str | None) -> None:
        self._text = b"\n\n" + text.strip() + b"\n\n"
        self.repository = repository
        self._snapshot = snapshot
        self._offsets: dict[str, list[int]] = defaultdict(list)
        self._providers: dict[str, list[int]] = defaultdict(list)
        self._essential: list[int] = []
        for found in re.finditer(rb"\n(Package|Provides|Essential): (.*)", self._text):
            value = found[2].decode()
            if found[1] == b"Package":
                self._offsets[value].append(found.end())
            elif found[1] == b"Provides":
                for provided in value.split(","):
                    self._providers[provided.split()[0]].append(found.end())
            elif value == "yes":
                self._essential.append(found.end())

    def names(self) -> Iterable[str]:
        return self._offsets.keys()

    def all_packages(self) -> list[Artifact]:
        return [file for name in self._offsets for file in self.named(name)]

    def essential(self) -> list[str]:
        return [self._entry_at(offset).name for offset in self._essential]

    def named(self, name: str) -> list[Artifact]:
        return [self._entry_at(offset) for offset in self._offsets.get(name, ())]

    def providing(self, name: str) -> list[Artifact]:
        return [self._entry_at(offset) for offset in self._providers.get(name, ())]

    def _entry_at(self, offset: int) -> Artifact:
        entry = Deb822(self._text[self._text.rfind(b"\n\n", 0, offset) : self._text.find(b"\n\n", offset)])

        def relations(*fields: str) -> tuple[str, ...]:
            parts = (part for field in fields for part in entry.get(field, "").split(","))
            return tuple(" ".join(part.split()) for part in parts if part.strip())

        return Artifact(
            kind="deb",
            name=entry["Package"],
            version=entry["Version"],
            repository=self.repository,
            path=entry["Filename"].removeprefix("./"),
            sha256=entry["SHA256"],
            size=int(entry["Size"]),
            snapshot=self._snapshot,
            depends=relations("Pre-Depends", "Depends"),
            conflicts=relations("Conflicts", "Breaks"),
            provides=relations("Provides"),
        )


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
            self._lists[suite, platform] = first_of(
                roots(self._mirrors, repository, now),
                lambda root: self._read(root, repository, suite, platform),
                f"Debian's index of {suite}",
            )
        return self._lists[suite, platform]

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
        refuse_if_expired(release)
        # The snapshot archive imports a release within hours, and replaced files stay in the archive for more
        # than a day. So a snapshot from one day later has every file.
        snapshot = email.utils.parsedate_to_datetime(release["Date"]) + datetime.timedelta(days=1)
        return PackageList(text, repository, snapshot.strftime(_TIMESTAMP_FORMAT))

    def _download(self, url: str, sha256: str) -> Path:
        store = self._store
        if not store.find(sha256):
            got = store.write(lambda file: self._http.download(url, file, lambda _done: None))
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
    if until and email.utils.parsedate_to_datetime(until) < datetime.datetime.now(datetime.timezone.utc):
        raise Unavailable(f"its index expired on {until}")


def is_for(entry: bytes, platform: Platform) -> bool:
    """Return whether an entry of a package list can be installed on the platform."""
    return bool(re.search(rb"(?m)^Architecture: (%s|all)$" % platform.debian_architecture.encode(), entry))


def _packages_path(platform: Platform) -> str:
    return f"main/binary-{platform.debian_architecture}/Packages.xz"


def _packages_hash(release: Release, platform: Platform) -> str:
    for entry in release.get("SHA256", []):
        if entry["name"] == _packages_path(platform) and re.fullmatch("[0-9a-f]{64}", entry["sha256"]):
            return str(entry["sha256"])
    raise Unavailable(f"its index lists no {platform.debian_architecture} packages")
