"""Upload one large blob, and resume after a broken connection or a killed process.

The blob goes in one PATCH, as from Docker and Podman. Registries disagree on the sizes of chunks, and some
take none, so a second request is made only to resume.
"""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from envbuild.base.progress import human_size
from envbuild.errors import HostError, InputError
from envbuild.net.retry import PATIENT, Transfer
from envbuild.registry.client import OCTETS, Repository
from envbuild.registry.connection import loaded
from envbuild.registry.errors import Refusal
from envbuild.registry.manifests import Descriptor

Content = Callable[[int], Iterator[bytes]]
"""A function that yields a blob's bytes from an offset on."""

# The first is also how long one write may take. A registry may copy the whole blob before it answers.
_TIMEOUTS = (60, 600)
_WRITE_BYTES = 1 << 18


@dataclass(frozen=True)
class Limits:
    """What a registry allows for one layer."""

    size: int
    seconds: int


LIMITS = {"ghcr.io": Limits(10 << 30, 600)}
"""The limits that registries document, by host."""
_SMALLER = "Mount large data in place of `layer: true`, try --compression zstd, or use another registry."


def require_fit(repository: Repository, title: str, size: int) -> None:
    if (limits := LIMITS.get(repository.host)) and size > limits.size:
        most = human_size(limits.size)
        raise InputError(
            f"{repository.host} takes at most {most} for a layer, and {title} has more", _SMALLER
        )


class Upload:
    """The upload of one blob. The file `note` keeps its address, for a later process to resume at."""

    def __init__(
        self,
        repository: Repository,
        blob: Descriptor,
        content: Content,
        note: Path,
        report: Callable[[int], None],
    ) -> None:
        self._repository = repository
        self._blob = blob
        self._content = content
        self._note = note
        self._report = report
        self._furthest = 0
        self._seconds = 0.0
        """How long the last PATCH took, unless it got somewhere."""

    def run(self) -> None:
        # An attempt that got further returns early, which starts the count of failures anew.
        while not self._repository.retrying(self._attempt, backoff=PATIENT):
            pass
        self._note.unlink(missing_ok=True)

    def _attempt(self, transfer: Transfer) -> bool:
        repository = self._repository
        location, offset = self._status()
        if offset > self._furthest:
            self._furthest, self._seconds = offset, 0
            return False
        if (limits := LIMITS.get(repository.host)) and self._seconds > limits.seconds:
            raise HostError(
                f"{repository.host} allows {limits.seconds} s for a layer, which was too short for "
                f"{human_size(self._blob.size)}",
                f"Push from a faster line. {_SMALLER}",
            )
        if location:
            # Not every registry resumes as the specification says, and the digest shows if it went wrong.
            with suppress(Refusal):
                return self._send(location, offset, transfer)
        if self._note.exists():
            # Only the answer to the last request may have been lost.
            if loaded(repository.send("HEAD", f"blobs/{self._blob.digest}", allowed=(404,))).ok:
                return True
            self._note.unlink()
        return self._send(repository.start_upload(), 0, transfer)

    def _status(self) -> tuple[str, int]:
        """Return the address of an earlier attempt that can go on, and how many bytes of it have arrived."""
        with suppress(FileNotFoundError, Refusal):
            if location := self._note.read_text(encoding="utf-8"):
                response = loaded(self._repository.send("GET", location))
                found = re.fullmatch(r"(?:bytes=)?0-(\d{1,20})", response.headers.get("Range", ""))
                if found and (last := int(found[1])) < self._blob.size:
                    # An empty upload is given as 0-0.
                    return self._repository.location_in(response, location), last and last + 1
        return "", 0

    def _send(self, location: str, offset: int, transfer: Transfer) -> bool:
        repository, size = self._repository, self._blob.size
        if offset < size:
            self._keep(location)
            headers = OCTETS | ({"Content-Range": f"{offset}-{size - 1}"} if offset else {})
            body = _Body(lambda: self._chunks(offset, transfer), size - offset)
            started = time.monotonic()
            try:
                response = loaded(repository.send("PATCH", location, headers, body, timeout=_TIMEOUTS))
            finally:
                self._seconds = time.monotonic() - started
            location = repository.location_in(response, location)
        self._keep(location)
        repository.finish_upload(location, self._blob.digest, timeout=_TIMEOUTS)
        return True

    def _keep(self, location: str) -> None:
        # The address may be all that is needed to write there.
        with open(
            self._note, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as file:
            file.write(location)

    def _chunks(self, offset: int, transfer: Transfer) -> Iterator[bytes]:
        for chunk in self._content(offset):
            for start in range(0, len(chunk), _WRITE_BYTES):
                part = chunk[start : start + _WRITE_BYTES]
                with transfer.receiving(len(part)):
                    offset += len(part)
                    self._report(offset)
                yield part


@dataclass(frozen=True)
class _Body:
    """A stream of known length that can be sent again, as after a redirect or a new token."""

    chunks: Callable[[], Iterator[bytes]]
    size: int

    def __iter__(self) -> Iterator[bytes]:
        return self.chunks()

    def __len__(self) -> int:
        return self.size
