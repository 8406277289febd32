"""Download the package list of an apt repository that a matrix declares, and verify it with its key."""

import bz2
import gzip
import hashlib
import lzma
import zlib
from collections.abc import Callable

from debian.deb822 import Release

from envbuild.base.compression import zstd
from envbuild.base.platforms import Platform
from envbuild.errors import InputError
from envbuild.net import transport
from envbuild.net.http import Http, first_of
from envbuild.net.mirrors import Mirrors
from envbuild.net.retry import Unavailable
from envbuild.sources.debian.index import refuse_if_expired
from envbuild.sources.debian.locate import roots
from envbuild.sources.debian.package_list import PackageList, usable_entries
from envbuild.sources.debian.request import DebianRepository
from envbuild.sources.debian.signatures import Keys, read_keys, signed_text, verify_detached

_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".xz": lzma.decompress,
    ".gz": gzip.decompress,
    "": bytes,
    ".bz2": bz2.decompress,
    ".lzma": lzma.decompress,
    ".zst": zstd.decompress,
}


def repository_list(
    http: Http, mirrors: Mirrors, repository: DebianRepository, release: str, platform: Platform
) -> PackageList:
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
    refuse_if_expired(release)
    if "SHA256" not in release:
        raise Unavailable("its signed index gives no SHA-256 for its package lists")
    # python-debian returns a lone entry as it is, if it is on the field's own line.
    entries = release["SHA256"] if isinstance(release["SHA256"], list) else [release["SHA256"]]
    return {one["name"].removeprefix("./"): one["sha256"].lower() for one in entries if "name" in one}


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
