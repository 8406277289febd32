"""Fill the store with locked files, in parallel, from whichever address has them."""

import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

from envbuild import progress
from envbuild.errors import HostError
from envbuild.net import transport
from envbuild.net.http import Http, Unavailable, first_of
from envbuild.net.mirrors import Sources
from envbuild.sources.pypi import simple
from envbuild.sources.pypi.spec import LOCAL
from envbuild.store import git
from envbuild.store.artifact import Artifact
from envbuild.store.blobs import Store

_DOWNLOADS = 8


class Fetcher:
    def __init__(self, store: Store, http: Http, sources: Sources) -> None:
        self.store = store
        self.http = http
        self.sources = sources
        self._pool = ThreadPoolExecutor(_DOWNLOADS, thread_name_prefix="fetch")
        self._guard = threading.Lock()
        self._jobs: dict[str, Future[Path]] = {}

    def start(self, artifacts: Iterable[Artifact]) -> None:
        """Fetch in the background, in this order."""
        artifacts = list(artifacts)
        with self._guard:
            new = {artifact.sha256: artifact for artifact in artifacts if artifact.sha256 not in self._jobs}
            missing = [artifact for artifact in new.values() if not self.store.path(artifact.sha256).exists()]
            if len(missing) > 1 and not self.http.offline:
                size = progress.human_size(sum(artifact.size or 0 for artifact in missing))
                progress.say(f"Downloading {len(missing)} files ({size})")
            for sha256, artifact in new.items():
                self._jobs[sha256] = self._pool.submit(self._fetch, artifact)

    def path(self, artifact: Artifact) -> Path:
        """The verified file, once it is there."""
        self.start([artifact])
        return self._jobs[artifact.sha256].result()

    def close(self) -> None:
        self.http.stopping.set()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _fetch(self, artifact: Artifact) -> Path:
        with self.store.exclusive(artifact.sha256, self._stop_if_asked):
            if path := self.store.find(artifact.sha256):
                return path
            by_hand = "download it some other way and run `envbuild fetch --add FILE`"
            if self.http.offline and not self._is_local(artifact):
                raise HostError(
                    f"{artifact.filename} is not in the store, and --offline forbids fetching it",
                    f"Run once without --offline, or {by_hand}.",
                )
            if artifact.kind == "url" or artifact.url:
                addresses = self.sources.addresses_of_url(artifact.url or artifact.path)
                way_out = f"Check the network, or {by_hand}."
            else:
                addresses = self.sources.addresses(artifact.source, artifact.snapshot, kind=artifact.kind)
                way_out = (
                    f"If the file is gone, run `envbuild lock --upgrade-package {artifact.name}`. "
                    f"Otherwise check the network, set a mirror, or {by_hand}."
                )
            return first_of(
                addresses, lambda root: self._download(artifact, root), artifact.filename, way_out
            )

    def _is_local(self, artifact: Artifact) -> bool:
        return (artifact.url or "").startswith((LOCAL, "file:"))

    def _stop_if_asked(self) -> None:
        if self.http.stopping.is_set():
            raise KeyboardInterrupt

    def _download(self, artifact: Artifact, root: str) -> Path:
        if artifact.commit:
            if git.archive(self.store, self.http, root, artifact.commit)[1] != artifact.sha256:
                raise Unavailable("its commit does not give the locked SHA-256")
            return self.store.path(artifact.sha256)
        url = self._url(artifact, root)
        draft = self.store.folder("partial") / artifact.sha256
        # What an earlier run left may be the bad part, so a resumed download gets a second go.
        for _ in range(2 if draft.exists() else 1):
            with progress.bar(artifact.filename, artifact.size) as report, draft.open("ab") as file:
                transport.download(self.http, url, file, report, artifact.size)
            if self.store.adopt(draft, artifact.sha256):
                return self.store.path(artifact.sha256)
        raise Unavailable("its file does not have the locked SHA-256")

    def _url(self, artifact: Artifact, root: str) -> str:
        if artifact.kind == "url" or artifact.url:
            return root
        if artifact.kind != "pypi":
            return f"{root}/{quote(artifact.path, safe='/+~')}"
        if artifact.flat:
            listed = simple.flat_files(self.http, root)
        else:
            listed = simple.project_files(self.http, root, artifact.name, artifact.filename)
        for file in listed:
            if file.filename == artifact.filename:
                return file.url
        raise Unavailable("the index does not list the file", 404)

    def pin(self, url: str, what: str) -> tuple[str, int]:
        """Download a file whose hash is not known yet. Returns the hash and the size."""

        def attempt(address: str) -> str:
            with progress.bar(what, None) as report:
                return self.store.write(lambda file: transport.download(self.http, address, file, report))

        sha256 = first_of(self.sources.addresses_of_url(url), attempt, what)
        return sha256, self.store.path(sha256).stat().st_size
