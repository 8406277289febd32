"""Download locked files into the store, in parallel, from the first address that has them."""

import datetime
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import BinaryIO, Protocol

from envbuild import progress
from envbuild.cancellation import Cancellation
from envbuild.errors import HostError
from envbuild.net import transport
from envbuild.net.http import DownloadFailed, Http, Login, Unavailable, first_of
from envbuild.net.mirrors import Mirrors
from envbuild.store import git_archive
from envbuild.store.artifact import LOCAL, Artifact
from envbuild.store.blobs import Store

_PARALLEL_DOWNLOADS = 8


class Locator(Protocol):
    """Finds the download addresses of one source's files."""

    def addresses(self, file: Artifact, mirrors: Mirrors) -> list[str]:
        """Return the addresses to try, in order."""

    def download_url(self, file: Artifact, address: str, http: Http) -> str:
        """Return the file's URL at one of those addresses, or raise Unavailable."""

    def login(self, address: str) -> Login | None:
        """Return the source's own way to log in at one of those addresses, if it has one."""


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
        self._store = store
        self._http = http
        self._mirrors = mirrors
        self._locator_of = locator_of
        self._cancellation = cancellation
        self._pool = ThreadPoolExecutor(_PARALLEL_DOWNLOADS, thread_name_prefix="fetch")
        self._lock = threading.Lock()
        self._jobs: dict[str, Future[Path]] = {}

    def start(self, artifacts: Iterable[Artifact]) -> None:
        """Start fetching the files in the background, in the given order."""
        artifacts = list(artifacts)
        with self._lock:
            new = {artifact.sha256: artifact for artifact in artifacts if artifact.sha256 not in self._jobs}
            missing = [
                artifact for artifact in new.values() if not self._store.path(artifact.sha256).exists()
            ]
            if len(missing) > 1 and not self._http.offline:
                size = progress.human_size(sum(artifact.size or 0 for artifact in missing))
                progress.say(f"Downloading {len(missing)} files ({size})")
            for sha256, artifact in new.items():
                self._jobs[sha256] = self._pool.submit(self._fetch, artifact)

    def path(self, artifact: Artifact) -> Path:
        """Fetch the file if necessary, and return the path of the verified copy."""
        self.start([artifact])
        return self._jobs[artifact.sha256].result()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _fetch(self, artifact: Artifact) -> Path:
        with self._store.exclusive(artifact.sha256, self._cancellation.check):
            if path := self._store.find(artifact.sha256):
                return path
            manual_fetch = "download it some other way and run `envbuild fetch --add FILE`"
            if self._http.offline and not (artifact.url or "").startswith((LOCAL, "file:")):
                raise HostError(
                    f"{artifact.filename} is not in the store, and --offline forbids fetching it",
                    f"Run once without --offline, or {manual_fetch}.",
                )
            addresses = self._locator_of(artifact).addresses(artifact, self._mirrors)
            way_out = f"Check the network, set a proxy or a mirror (docs/network.md), or {manual_fetch}."
            try:
                return first_of(
                    addresses, lambda root: self._download(artifact, root), artifact.filename, way_out
                )
            except DownloadFailed as failed:
                may_be_gone = any(error.status in (404, 410) for error in failed.failures.values())
                if artifact.direct_url or not may_be_gone:
                    raise
                relock = f"If the file is gone, run `envbuild lock --upgrade-package {artifact.name}`."
                way_out = f"{relock} Otherwise try again later, set a mirror, or {manual_fetch}."
                raise DownloadFailed(artifact.filename, failed.failures, way_out) from None

    def _download(self, artifact: Artifact, root: str) -> Path:
        if artifact.commit:
            if git_archive.archive(self._store, self._http, root, artifact.commit)[1] != artifact.sha256:
                raise Unavailable("its commit does not give the locked SHA-256")
            return self._store.path(artifact.sha256)
        partial_file = self._store.folder("partial") / artifact.sha256
        # The part left by an earlier run may be corrupt, so a resumed download gets a second attempt.
        for _ in range(2 if partial_file.exists() else 1):
            with partial_file.open("ab") as file:
                self._transfer(artifact, root, file)
            if self._store.adopt(partial_file, artifact.sha256):
                return self._store.path(artifact.sha256)
        raise Unavailable("its file does not have the locked SHA-256")

    def _transfer(self, artifact: Artifact, root: str, file: BinaryIO) -> None:
        locator = self._locator_of(artifact)
        url = locator.download_url(artifact, root, self._http)
        with progress.bar(artifact.filename, artifact.size) as report:
            transport.download(self._http, url, file, report, artifact.size, locator.login(root))

    def pin_file(self, artifact: Artifact) -> str:
        """Download a file whose record has no real hash yet, and return its SHA-256."""
        return first_of(
            self._locator_of(artifact).addresses(artifact, self._mirrors),
            lambda root: self._store.write(partial(self._transfer, artifact, root)),
            artifact.filename,
        )

    def pin(self, url: str, what: str) -> tuple[str, int]:
        """Download a file whose hash is not known yet. Return its SHA-256 and size."""

        def attempt(address: str) -> str:
            with progress.bar(what, None) as report:
                return self._store.write(lambda file: transport.download(self._http, address, file, report))

        sha256 = first_of(self._mirrors.for_url(url), attempt, what)
        return sha256, self._store.path(sha256).stat().st_size

    def pin_commit(self, url: str, ref: str, before: datetime.datetime | None, what: str) -> tuple[str, str]:
        """Store a git branch, tag or commit as a tar. Return the commit and the tar's SHA-256."""
        return first_of(
            self._mirrors.for_url(url),
            lambda address: git_archive.archive(self._store, self._http, address, ref, before),
            what,
        )
