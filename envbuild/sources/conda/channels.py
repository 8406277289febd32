"""Download and cache the indexes of conda channels, using envbuild's own HTTP client."""

import hashlib
import json
import mmap
import re
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, urljoin

import rattler

from envbuild.base import atomic, progress
from envbuild.base.compression import zstd
from envbuild.base.hashing import hash_of_stream
from envbuild.base.platforms import Platform
from envbuild.errors import HostError, InputError
from envbuild.net import transport
from envbuild.net.http import Http, first_of
from envbuild.net.mirrors import Mirrors
from envbuild.net.retry import Unavailable
from envbuild.net.urls import strip_credentials, with_login_of
from envbuild.sources.conda.locate import CONDA_FORGE, conda_mirrors, roots
from envbuild.store.artifact import Artifact
from envbuild.store.blobs import Store
from envbuild.store.layout import INDEXES

_FRESH_SECONDS = 1800
_BASE_URL = re.compile(rb""""base_url"\s*:\s*("[^"]*")""")


class ChannelIndexes:
    """Loads each channel's repodata on first use, in the form that rattler reads."""

    def __init__(self, store: Store, http: Http, mirrors: Mirrors, *, refresh: bool) -> None:
        self._store = store
        self._http = http
        self._mirrors = mirrors
        self._refresh = refresh
        self._indexes: dict[tuple[str, Platform], list[rattler.SparseRepoData]] = {}
        self._hashes: dict[tuple[str, str], str] = {}

    def indexes(self, platform: Platform, *names: str) -> list[rattler.SparseRepoData]:
        for name in names:
            if (name, platform) not in self._indexes:
                self._indexes[name, platform] = self._load(name, platform)
        return [index for name in names for index in self._indexes[name, platform]]

    def records(self, platform: Platform, package: str, *channels: str) -> list[rattler.RepoDataRecord]:
        """Return a package's builds. One that exists in both formats is listed as its .conda file."""
        return [one for index in self.indexes(platform, *channels) for one in index.load_records(package)]

    def files(self, platform: Platform, package: str, *channels: str) -> list[rattler.RepoDataRecord]:
        """Return a record for each of a package's files, in either format."""
        indexes, both = self.indexes(platform, *channels), rattler.PackageFormatSelection.BOTH
        return [one for index in indexes for one in index.load_records(package, both)]

    def name_of(self, record: rattler.RepoDataRecord) -> str:
        """Return the name of the channel that a record came from."""
        names = {_public_root(name): name for name, _ in self._indexes}
        return names[str(record.channel).rstrip("/")]

    def remember_hashes(self, files: Iterable[Artifact]) -> None:
        """Note the SHA-256 of locked files, which saves `sha256_of` a download."""
        self._hashes |= {(file.repository, file.path): file.sha256 for file in files}

    def sha256_of(self, record: rattler.RepoDataRecord) -> str:
        """Return a package's SHA-256. If its record has only an MD5, download it and check that."""
        if record.sha256:
            return record.sha256.hex()
        channel, path = key = self.name_of(record), f"{record.subdir}/{record.file_name}"
        if key not in self._hashes:
            if not record.md5:
                cause = f"the channel '{channel}' gives no checksum for {record.file_name}"
                raise InputError(cause, "Ask for another version.")
            download = partial(self._download, path, record.md5)
            self._hashes[key] = first_of(roots(self._mirrors, channel), download, record.file_name)
        return self._hashes[key]

    def base_url(self, folder: str) -> str | None:
        """Return the address of a subdir's packages, if its index says that they are elsewhere (CEP 15)."""
        # Parsing the whole index would take gigabytes of memory.
        with self._repodata(folder).open("rb") as file, suppress(ValueError):
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
                written = found[1] if (found := _BASE_URL.search(text)) else b'""'
            url = urljoin(f"{folder}/", json.loads(written)).rstrip("/")
            # A channel on the web cannot name this machine's files.
            if url != folder and (url.startswith(("http:", "https:")) or folder.startswith("file:")):
                return with_login_of(folder, url)
        return None

    def _download(self, path: str, md5: bytes, root: str) -> str:
        subdir, _, name = path.partition("/")
        folder = self.base_url(f"{root}/{subdir}") or f"{root}/{subdir}"

        def write(file: BinaryIO) -> None:
            with progress.bar(path, None) as report:
                transport.download(self._http, f"{folder}/{quote(name, safe='+~')}", file, report)
            file.seek(0)
            if hash_of_stream(file, "md5") != md5.hex():
                raise Unavailable("its file does not have the MD5 that the index gives")

        return self._store.write(write)

    def _load(self, name: str, platform: Platform) -> list[rattler.SparseRepoData]:
        addresses = self._index_roots(name)
        if name == CONDA_FORGE:
            way_out = ""
        elif addresses == [_public_root(name)]:
            way_out = (
                "Check the network, or give its address in the matrix; "
                f"'channels: {{{name}: {CONDA_FORGE}}}' takes its packages from {CONDA_FORGE}."
            )
        else:
            way_out = "Check the network, and the channel's address and login."
        paths = first_of(addresses, partial(self._subdirs, platform), f"the index of {name}", way_out)
        try:
            return [rattler.SparseRepoData(rattler.Channel(name), *pair) for pair in paths.items()]
        except OSError as error:
            for path in paths.values():
                path.unlink()
            raise HostError(f"the index of {name} is not a conda channel's", "Check its address.") from error

    def _index_roots(self, name: str) -> list[str]:
        """Return the addresses that may say which packages a channel has.

        If the user has an address for a channel, the public one of that name may be a stranger's.
        """
        addresses, public = roots(self._mirrors, name), _public_root(name)
        chosen = (*self._mirrors.configured(name), *conda_mirrors(name))
        if name == CONDA_FORGE or public in (address.rstrip("/") for address in chosen):
            return addresses
        is_declared = any(self._mirrors.declared(name))
        own = [one for one in addresses if one != public]
        return own if own and not is_declared else addresses

    def _subdirs(self, platform: Platform, root: str) -> dict[str, Path]:
        """Return the repodata files of the platform's subdir and noarch.

        A small channel may have only one.
        """
        paths = {}
        for subdir in (platform.conda_subdir, "noarch"):
            try:
                paths[subdir] = self._repodata(f"{root}/{subdir}")
            except Unavailable as why:
                if why.status != 404 or (not paths and subdir == "noarch"):
                    raise
        return paths

    def _repodata(self, folder: str) -> Path:
        name = hashlib.sha256(strip_credentials(folder).encode()).hexdigest()
        path = self._store.folder(INDEXES) / f"{name}.json"
        # Only a large index is reused. A small one is probably the user's own, and may have just changed.
        is_large = path.exists() and path.stat().st_size > 2**20
        if is_large and not self._refresh and 0 <= time.time() - path.stat().st_mtime < _FRESH_SECONDS:
            return path
        http = self._http
        with (
            progress.bar("conda index", None) as report,
            tempfile.TemporaryFile(dir=path.parent) as packed,
            atomic.replacing(path) as plain,
        ):
            try:
                transport.download(http, f"{folder}/repodata.json.zst", packed, report)
                packed.seek(0)
                with zstd.open(packed) as unpacked:
                    shutil.copyfileobj(unpacked, plain, 2**20)
            except (zstd.ZstdError, EOFError) as error:
                raise Unavailable("its index is damaged") from error
            except Unavailable as why:
                if why.status not in (403, 404):
                    raise
                transport.download(http, f"{folder}/repodata.json", plain, report)
            _respell_extras(plain)
        return path


def _public_root(channel: str) -> str:
    return rattler.Channel(channel).base_url.rstrip("/")


def _respell_extras(index: BinaryIO) -> None:
    """Change CEP 44's `extra-depends` to `extra_depends`, the only spelling that rattler reads."""
    index.flush()
    if index.tell():
        with open(index.name, "r+b") as file, mmap.mmap(file.fileno(), 0) as text:
            start = 0
            while (start := text.find(b'"extra-depends"', start) + 1) > 0:
                text[start + len("extra")] = ord("_")
