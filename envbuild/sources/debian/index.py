"""Debian's package lists, trusted only through a signature by a key whose fingerprint we know."""

import datetime
import email.utils
import lzma
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pysequoia
from debian.deb822 import Deb822, Release

from envbuild.matrix.tools import platform
from envbuild.net.http import Unavailable, first_of
from envbuild.net.mirrors import DEBIAN, DEBIAN_SECURITY
from envbuild.store import archives
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

_PACKAGES = "main/binary-amd64/Packages.xz"
_KEYRING = "debian-archive-keyring"
_STAMP = "%Y%m%dT%H%M%SZ"


class PackageList:
    """One Packages file. Entries are found by offset and parsed on demand: there are over 60,000."""

    def __init__(self, text: bytes, source: str, snapshot: str | None) -> None:
        self._text = b"\n\n" + text.strip() + b"\n\n"
        self.source = source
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

    def everything(self) -> list[Artifact]:
        return [file for name in self._offsets for file in self.named(name)]

    def essential(self) -> list[str]:
        return [self._at(offset).name for offset in self._essential]

    def named(self, name: str) -> list[Artifact]:
        return [self._at(offset) for offset in self._offsets.get(name, ())]

    def providing(self, name: str) -> list[Artifact]:
        return [self._at(offset) for offset in self._providers.get(name, ())]

    def _at(self, offset: int) -> Artifact:
        entry = Deb822(self._text[self._text.rfind(b"\n\n", 0, offset) : self._text.find(b"\n\n", offset)])

        def relations(*fields: str) -> tuple[str, ...]:
            parts = (part for field in fields for part in entry.get(field, "").split(","))
            return tuple(" ".join(part.split()) for part in parts if part.strip())

        return Artifact(
            kind="deb",
            name=entry["Package"],
            version=entry["Version"],
            source=self.source,
            path=entry["Filename"].removeprefix("./"),
            sha256=entry["SHA256"],
            size=int(entry["Size"]),
            snapshot=self._snapshot,
            depends=relations("Pre-Depends", "Depends"),
            conflicts=relations("Conflicts", "Breaks"),
            provides=relations("Provides"),
        )


class DebianIndex:
    def __init__(self, fetcher: Fetcher, fingerprints: Iterable[str] | None = None) -> None:
        self._fetcher = fetcher
        self._fingerprints = set(fingerprints or platform().fingerprints)
        self._lists: dict[str, PackageList] = {}
        self._keys: list[pysequoia.Cert] = []

    def lists(self, release: str, *, security: bool = False) -> list[PackageList]:
        suites = [(DEBIAN, release)] + [(DEBIAN_SECURITY, f"{release}-security")] * security
        return [self._list(source, suite) for source, suite in suites]

    def _list(self, source: str, suite: str) -> PackageList:
        if suite not in self._lists:
            now = datetime.datetime.now(datetime.timezone.utc).strftime(_STAMP)
            self._lists[suite] = first_of(
                self._fetcher.sources.addresses(source, now),
                lambda root: self._read(root, source, suite),
                f"Debian's index of {suite}",
            )
        return self._lists[suite]

    def _read(self, root: str, source: str, suite: str) -> PackageList:
        folder = f"{root}/dists/{suite}"
        signed = self._fetcher.http.read(f"{folder}/InRelease").content
        # Debian's keys are in one of its packages, so the list is needed before it can be trusted.
        # Nothing from it is used until the signed text has vouched for it below.
        claimed = _packages_hash(Release(signed))
        try:
            text = lzma.decompress(self._download(f"{folder}/{_PACKAGES}", claimed).read_bytes())
        except lzma.LZMAError as error:
            raise Unavailable("its package list is damaged") from error
        if not self._keys:
            self._keys = self._known_keys(root, PackageList(text, source, None))
        release = Release(verified(signed, self._keys))
        if _packages_hash(release) != claimed or release.get("Codename") != suite:
            raise Unavailable(f"the signed index is not that of {suite}")
        now = datetime.datetime.now(datetime.timezone.utc)
        if "Valid-Until" in release and email.utils.parsedate_to_datetime(release["Valid-Until"]) < now:
            raise Unavailable(f"its index expired on {release['Valid-Until']}")
        # The snapshot archive takes in a release within hours, and replaced files stay for longer than a day.
        snapshot = email.utils.parsedate_to_datetime(release["Date"]) + datetime.timedelta(days=1)
        return PackageList(text, source, snapshot.strftime(_STAMP))

    def _download(self, url: str, sha256: str) -> Path:
        store = self._fetcher.store
        if not store.find(sha256):
            got = store.write(lambda file: self._fetcher.http.download(url, file, lambda _done: None))
            if got != sha256:
                raise Unavailable(f"{url.rpartition('/')[2]} does not have the SHA-256 that the index gives")
        return store.path(sha256)

    def _known_keys(self, root: str, packages: PackageList) -> list[pysequoia.Cert]:
        keys = []
        for file in packages.named(_KEYRING):
            path = self._download(f"{root}/{file.path}", file.sha256)
            for info, content in archives.members(path, file.filename):
                if content and re.fullmatch(rf"usr/share/keyrings/{_KEYRING}\.(gpg|pgp)", info.name):
                    keys += pysequoia.Cert.split_bytes(content.read())
        return [key for key in keys if key.fingerprint in self._fingerprints]


def verified(signed: bytes, keys: list[pysequoia.Cert]) -> bytes:
    """The text inside a clear-signed document."""
    try:
        result = pysequoia.verify(bytes=signed, store=lambda _ids: keys)
    except RuntimeError as error:
        raise Unavailable("its index has no valid signature by a trusted key") from error
    if not result.valid_sigs or result.bytes is None:
        raise Unavailable("its index has no valid signature by a trusted key")
    return result.bytes


def _packages_hash(release: Release) -> str:
    for entry in release.get("SHA256", []):
        if entry["name"] == _PACKAGES and re.fullmatch("[0-9a-f]{64}", entry["sha256"]):
            return str(entry["sha256"])
    raise Unavailable("its index lists no amd64 packages")
