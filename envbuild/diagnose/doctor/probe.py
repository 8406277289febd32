"""Ask each source for the start of one locked file, through the mirrors, proxy and logins of a fetch."""

import io
import queue
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO, TypeVar
from urllib.parse import urlsplit

import requests

from envbuild.cancellation import Cancellation
from envbuild.diagnose.doctor.facts import RepositoryFacts
from envbuild.errors import EnvbuildError
from envbuild.net.config import load_config
from envbuild.net.http import Http, Unavailable
from envbuild.net.mirrors import Mirrors
from envbuild.sources.registry import source_of
from envbuild.store.artifact import LOCAL, Artifact
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher

T = TypeVar("T")
_SECONDS = 15


class _Answered(Exception):
    """The file's first bytes came, which is all that is asked."""


class _Peek(Http):
    def read(self, url: str, accept: str = "*/*") -> requests.Response:
        return _soon(lambda: Http.read(self, url, accept))

    def download(
        self, url: str, file: BinaryIO, report: Callable[[int], None], limit: int | None = None
    ) -> None:
        def stop(_done: int) -> None:
            raise _Answered

        _soon(lambda: Http.download(self, url, io.BytesIO(), stop))


def _soon(ask: Callable[[], T]) -> T:
    """A firewall that drops packets would hold a patient download for minutes."""
    answers: queue.Queue[T | BaseException] = queue.Queue()

    def answer() -> None:
        try:
            answers.put(ask())
        except BaseException as error:
            answers.put(error)

    threading.Thread(target=answer, daemon=True).start()
    try:
        result = answers.get(timeout=_SECONDS)
    except queue.Empty:
        raise Unavailable(f"no answer in {_SECONDS} s") from None
    if isinstance(result, BaseException):
        raise result
    return result


def probe_sources(
    store: Store, mirrors: Mirrors, files: Iterable[Artifact], *, count: bool
) -> tuple[RepositoryFacts, ...]:
    """Without `count` the files only stand for their sources, and what the store has means nothing."""
    groups: dict[str, list[Artifact]] = defaultdict(list)
    for file in files:
        # Git gives a commit whole or not at all, which is too much to ask for a file that is already here.
        is_kept_commit = file.commit and store.path(file.sha256).exists()
        if not is_kept_commit and not (file.url or "").startswith(LOCAL):
            groups[_repository_of(file)].append(file)
    missing = {
        name: [file for file in group if not store.path(file.sha256).exists()]
        for name, group in groups.items()
    }
    samples = {name: min(missing[name] or groups[name], key=lambda file: file.size or 0) for name in groups}
    with tempfile.TemporaryDirectory(prefix="envbuild-doctor-") as scratch:
        cancellation = Cancellation()
        prober = Fetcher(
            Store(Path(scratch)), _Peek(load_config(), cancellation), mirrors, source_of, cancellation
        )
        try:
            # One at a time, or the fetcher would announce a download.
            for sample in samples.values():
                prober.start([sample])
            return tuple(
                RepositoryFacts(name, _trouble(prober, samples[name]), len(missing[name]) if count else None)
                for name in sorted(groups)
            )
        finally:
            cancellation.cancel()
            prober.close()


def _repository_of(file: Artifact) -> str:
    return urlsplit(file.direct_url or "").netloc.rpartition("@")[2] or file.repository


def _trouble(prober: Fetcher, file: Artifact) -> str | None:
    try:
        prober.path(file)
    except _Answered:
        pass
    except EnvbuildError as error:
        return error.cause
    return None
