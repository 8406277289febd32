"""Test each repository by starting to download one locked file from it.

The request uses the same mirrors, proxy and credentials as a real download.
"""

import io
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextvars import Context
from pathlib import Path
from typing import BinaryIO, TypeVar
from urllib.parse import urlsplit

import requests

from envbuild.base import scratch
from envbuild.base.cancellation import Cancellation
from envbuild.errors import EnvbuildError
from envbuild.features.diagnose.doctor.facts import RepositoryFacts
from envbuild.net.http import Http, Login
from envbuild.net.mirrors import Mirrors
from envbuild.net.retry import Unavailable
from envbuild.net.settings import Settings, load_settings
from envbuild.sources.registry import source_of
from envbuild.store.artifact import LOCAL, Artifact
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher

T = TypeVar("T")
_SECONDS = 10


class _Reachable(Exception):
    """Raised to stop a download once its first bytes have arrived."""


class _ProbeHttp(Http):
    """An HTTP client that gives up quickly, and stops each download at its first bytes."""

    def __init__(self, config: Settings, cancellation: Cancellation) -> None:
        super().__init__(config, cancellation)
        self._config = config
        self._cancellation = cancellation

    def read(self, url: str, accept: str = "*/*", login: Login | None = None) -> requests.Response:
        return self._briefly(lambda http: http.read(url, accept, login))

    def download(
        self,
        url: str,
        file: BinaryIO,
        report: Callable[[int], None],
        limit: int | None = None,
        login: Login | None = None,
    ) -> Mapping[str, str]:
        def stop(_done: int) -> None:
            raise _Reachable

        return self._briefly(lambda http: http.download(url, io.BytesIO(), stop, None, login))

    def _briefly(self, request: Callable[[Http], T]) -> T:
        """Return the result of `request`, or raise Unavailable if it takes too long.

        Behind a firewall that drops packets, an ordinary download would wait for minutes.
        """
        deadline = self._cancellation.child()
        timer = threading.Timer(_SECONDS, deadline.cancel)
        timer.start()
        try:
            # In an empty context the request knows of no other address, so each is asked only once.
            return Context().run(request, Http(self._config, deadline))
        except KeyboardInterrupt:
            self._cancellation.check()
            raise Unavailable(f"no answer in {_SECONDS} s") from None
        finally:
            timer.cancel()


def probe_repositories(
    store: Store, mirrors: Mirrors, files: Iterable[Artifact], *, count: bool
) -> tuple[RepositoryFacts, ...]:
    """Return whether each repository that these files come from can be reached.

    With `count`, also count the files that the store lacks. Pass False if the files are only samples.
    """
    groups: dict[str, list[Artifact]] = defaultdict(list)
    for file in files:
        # Git cannot fetch part of a commit, so a probe costs too much if the store already has the file.
        is_stored_commit = file.commit and store.path(file.sha256).exists()
        if not is_stored_commit and not (file.url or "").startswith(LOCAL):
            groups[_repository_of(file)].append(file)
    missing = {
        name: [file for file in group if not store.path(file.sha256).exists()]
        for name, group in groups.items()
    }
    samples = {name: min(missing[name] or groups[name], key=lambda file: file.size or 0) for name in groups}
    # Not in the store, which doctor may be about to report as unwritable.
    with scratch.folder(Path(tempfile.gettempdir())) as folder:
        cancellation = Cancellation()
        prober = Fetcher(
            Store(folder), _ProbeHttp(load_settings(), cancellation), mirrors, source_of, cancellation
        )
        try:
            # Start them one at a time, or the fetcher would print a download message.
            for sample in samples.values():
                prober.start([sample])
            return tuple(
                RepositoryFacts(
                    name, _probe_error(prober, samples[name]), len(missing[name]) if count else None
                )
                for name in sorted(groups)
            )
        finally:
            cancellation.cancel()
            prober.close()


def _repository_of(file: Artifact) -> str:
    return urlsplit(file.direct_url or "").netloc.rpartition("@")[2] or file.repository


def _probe_error(prober: Fetcher, file: Artifact) -> str | None:
    try:
        prober.path(file)
    except _Reachable:
        pass
    except EnvbuildError as error:
        return error.cause
    return None
