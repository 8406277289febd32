"""Download locked files into the store, in parallel, from the first address that has them."""

import datetime
import os
import posixpath
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Protocol, runtime_checkable
from urllib.parse import quote, unquote, urlsplit

from envbuild.base import progress
from envbuild.base.cancellation import Cancellation
from envbuild.base.hashing import digest, sha256_of
from envbuild.base.logins import strip_logins
from envbuild.base.threads import ThreadPool
from envbuild.errors import HostError
from envbuild.net import transport
from envbuild.net.http import DownloadFailed, Http, Login, OtherFile, first_of
from envbuild.net.mirrors import Mirrors
from envbuild.net.retry import Unavailable
from envbuild.store import contents, git_archive
from envbuild.store.artifact import LOCAL, Artifact
from envbuild.store.blobs import Store
from envbuild.store.layout import PARTIAL, SEEN

_PARALLEL_DOWNLOADS = 8


class Locator(Protocol):
    """Finds the download addresses of one source's files."""

    def addresses(self, file: Artifact, mirrors: Mirrors) -> list[str]:
        """Return the addresses to try, in order."""

    def download_url(self, file: Artifact, address: str, http: Http) -> str:
        """Return the file's URL at one of those addresses, or raise Unavailable."""

    def login(self, address: str) -> Login | None:
        """Return the source's own way to log in at one of those addresses, if it has one."""


@runtime_checkable
class Forwarder(Protocol):
    """A Locator whose repositories may keep their files at another address than their index."""

    def forwarded(self, folder: str, store: Store, http: Http, mirrors: Mirrors) -> str | None:
        """Return the address that the index in `folder` gives for its files, if it gives one."""


class Fetcher:
    """Downloads files into the store on a thread pool. Each locked file is fetched once and verified."""

    def __init__(
        self,
        store: Store,
        http: Http,
        mirrors: Mirrors,
        locator_of: Callable[[Artifact], Locator],
        cancellation: Cancellation,
    ) -> None:
        self.store = store
        self._http = http
        self._mirrors = mirrors
        self._locator_of = locator_of
        self._cancellation = cancellation
        self._pool = ThreadPool(_PARALLEL_DOWNLOADS, thread_name_prefix="fetch")
        self._lock = threading.Lock()
        self._jobs: dict[str, Future[Path]] = {}
        self._forwarded = cache(lambda source, folder: source.forwarded(folder, store, http, mirrors))
        self._reading_index = threading.Lock()

    def start(self, artifacts: Iterable[Artifact]) -> None:
        """Start fetching the files in the background, in the given order."""
        artifacts = list(artifacts)
        with self._lock:
            new = {artifact.sha256: artifact for artifact in artifacts if artifact.sha256 not in self._jobs}
            missing = self.missing(new.values())
            if len(missing) > 1 and not self._http.offline:
                size = progress.human_size(sum(artifact.size or 0 for artifact in missing))
                progress.say(f"Downloading {len(missing)} files ({size})")
            for sha256, artifact in new.items():
                self._jobs[sha256] = self._pool.submit(self._fetch, artifact)

    def missing(self, artifacts: Iterable[Artifact]) -> list[Artifact]:
        """Return the files that the store lacks. The others are not read, so they may be damaged."""
        return [artifact for artifact in artifacts if not self.store.path(artifact.sha256).exists()]

    def path(self, artifact: Artifact) -> Path:
        """Fetch the file if necessary, and return the path of the verified copy."""
        self.start([artifact])
        return self._jobs[artifact.sha256].result()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _fetch(self, artifact: Artifact) -> Path:
        with self.store.exclusive(artifact.sha256, self._cancellation):
            if path := self.store.find(artifact.sha256):
                return path
            manual_fetch = "download it some other way and run `envbuild fetch --add FILE`"
            if self._http.offline and not (artifact.url or "").startswith((LOCAL, "file:")):
                raise HostError(
                    f"{artifact.filename} is not in the store, and --offline forbids fetching it",
                    f"Run once without --offline, or {manual_fetch}.",
                )
            way_out = f"Check the network, set a proxy or a mirror (docs/network.md), or {manual_fetch}."
            try:
                return self._from_any_address(artifact, way_out)
            except DownloadFailed as failed:
                may_be_gone = any(error.status in (404, 410) for error in failed.failures.values())
                if artifact.direct_url or not may_be_gone:
                    raise
                relock = f"If the file is gone, run `envbuild lock --upgrade-package {artifact.name}`."
                way_out = f"{relock} Otherwise try again later, set a mirror, or {manual_fetch}."
                raise DownloadFailed(artifact.filename, failed.failures, way_out) from None

    def _from_any_address(self, artifact: Artifact, way_out: str) -> Path:
        locator = self._locator_of(artifact)
        addresses = locator.addresses(artifact, self._mirrors)
        try:
            return first_of(
                addresses, lambda root: self._download(artifact, root), artifact.filename, way_out
            )
        except DownloadFailed as failed:
            # An index is large, so it is read only when no address has the file beside it.
            if not (urls := self._forwarded_urls(artifact, failed)):
                raise
            return first_of(
                urls, lambda url: self._download_url(artifact, url, None), artifact.filename, way_out
            )

    def _forwarded_urls(self, artifact: Artifact, failed: DownloadFailed) -> list[str]:
        urls = []
        for root, error in failed.failures.items():
            is_missing = error.status in (403, 404, 410) or isinstance(error, OtherFile)
            if is_missing and isinstance(locator := self._locator_of(artifact), Forwarder):
                with self._reading_index, suppress(HostError):
                    if folder := self._forwarded(locator, f"{root}/{posixpath.dirname(artifact.path)}"):
                        urls.append(f"{folder}/{quote(artifact.filename, safe='+~')}")
        return urls

    def _download(self, artifact: Artifact, root: str) -> Path:
        if artifact.commit:
            if git_archive.archive(self.store, self._http, root, artifact.commit)[1] != artifact.sha256:
                raise Unavailable("its commit does not give the locked SHA-256")
            return self.store.path(artifact.sha256)
        locator = self._locator_of(artifact)
        url = locator.download_url(artifact, root, self._http)
        path = self._download_url(artifact, url, locator.login(root))
        if artifact.direct_url:
            self._remember(artifact.direct_url, artifact.sha256, root)
        return path

    def _download_url(self, artifact: Artifact, url: str, login: Login | None) -> Path:
        body = self.store.folder(PARTIAL) / artifact.sha256
        # The part left by an earlier run may be corrupt, so a resumed download gets a second attempt.
        for _ in range(2 if body.exists() else 1):
            headers = self._transfer(url, body, artifact.filename, artifact.size, login)
            # The hash may be of the body as it is sent, or of the file inside its encoding.
            if contents.encodings_of(headers) and sha256_of(body) != artifact.sha256:
                with self.store.scratch() as folder, suppress(Unavailable):
                    contents.decode(body, headers, folder / "decoded", artifact.size)
                    (folder / "decoded").replace(body)
            if self.store.adopt(body, artifact.sha256):
                return self.store.path(artifact.sha256)
        raise OtherFile("its file does not have the locked SHA-256")

    def _transfer(
        self, url: str, body: Path, title: str, size: int | None = None, login: Login | None = None
    ) -> Mapping[str, str]:
        with body.open("ab") as file, progress.bar(title, size) as report:
            return transport.download(self._http, url, file, report, size, login)

    def pin_file(self, artifact: Artifact, verify: Callable[[Path], None]) -> str:
        """Return the SHA-256 of a file whose record has no real hash yet, and whose path never changes.

        `verify` raises if it is given another file. What an earlier command downloaded is used again.
        """
        locator = self._locator_of(artifact)
        note = self.store.folder(SEEN) / digest(artifact.repository, artifact.path)
        with suppress(OSError, HostError):
            if len(known := note.read_bytes().hex()) == 64 and (path := self.store.find(known)):
                verify(path)
                return known

        def attempt(root: str) -> str:
            url = locator.download_url(artifact, root, self._http)
            with self.store.scratch() as folder:
                body = folder / "new"
                headers = self._transfer(url, body, artifact.filename, artifact.size, locator.login(root))
                contents.decode_in_place(body, headers, artifact.filename)
                verify(body)
                return str(self.store.adopt(body))

        sha256 = first_of(locator.addresses(artifact, self._mirrors), attempt, artifact.filename)
        note.write_bytes(bytes.fromhex(sha256))
        return sha256

    def pin(self, url: str, what: str) -> tuple[str, int]:
        """Download a file whose hash is not known yet. Return its SHA-256 and size."""
        filename = unquote(urlsplit(url).path).rpartition("/")[2]

        def attempt(address: str) -> str:
            with self.store.scratch() as folder:
                body = folder / "new"
                headers = self._transfer(address, body, what)
                contents.decode_in_place(body, headers, filename)
                if instead := contents.why_not_the_file(body, headers, filename):
                    raise OtherFile(f"it sent {instead}, and not {filename or 'a file'}")
                sha256 = str(self.store.adopt(body))
                self._remember(url, sha256, address)
                return sha256

        # A mirror is asked without a query that the lock hides, and that may be what chooses the file.
        addresses = sorted(self._mirrors.for_url(url), key=lambda address: "?" not in address)
        try:
            sha256 = first_of(addresses, attempt, what)
        except DownloadFailed as failed:
            if not any(isinstance(error, OtherFile) for error in failed.failures.values()):
                raise
            way_out = (
                "Give the address of the file itself, and put any login in ~/.netrc. "
                "If this is what you want, give its sha256."
            )
            raise DownloadFailed(what, failed.failures, way_out) from None
        size = self.store.path(sha256).stat().st_size
        title = what if filename in ("", what) else f"{what}: {filename}"
        progress.say(f"{title} ({progress.human_size(size)})")
        return sha256, size

    def is_confirmed(self, artifact: Artifact) -> bool:
        """Return whether the file's own address, as it reads now, has given it."""
        url = str(artifact.direct_url)
        return self._note(url, artifact.sha256, self._own_address(url)).exists()

    def has_confirmed_others(self, artifact: Artifact) -> bool:
        """Return whether the file's own address has given it with any values of its variables."""
        return self._note(str(artifact.direct_url), artifact.sha256, "").parent.exists()

    def confirm(self, artifact: Artifact) -> None:
        """Download a file even if the store has it. Raise DownloadFailed unless its address gives it."""
        address = self._own_address(str(artifact.direct_url))
        with self.store.exclusive(artifact.sha256, self._cancellation):
            first_of([address], partial(self._download, artifact), artifact.filename)

    def _own_address(self, url: str) -> str:
        # The mirrors come before it, and are asked without its query.
        return self._mirrors.for_url(url)[-1]

    def _note(self, url: str, sha256: str, address: str) -> Path:
        return self.store.root / SEEN / digest(url, sha256) / digest(os.fsencode(strip_logins(address)))

    def _remember(self, url: str, sha256: str, address: str) -> None:
        """Record that `address` has given the file, if it is `url` with the parts that the lock lacks."""
        if address != url and address == self._own_address(url):
            self.store.folder(SEEN)
            note = self._note(url, sha256, address)
            note.parent.mkdir(exist_ok=True)
            note.touch()

    def pin_commit(self, url: str, ref: str, before: datetime.datetime | None, what: str) -> tuple[str, str]:
        """Store a git branch, tag or commit as a tar. Return the commit and the tar's SHA-256."""
        return first_of(
            self._mirrors.for_url(url),
            lambda address: git_archive.archive(self.store, self._http, address, ref, before),
            what,
        )
