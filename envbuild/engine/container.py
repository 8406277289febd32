"""Temporary containers that are always removed. Files go in and out as tars, so the engine may be remote."""

import base64
import json
import secrets
import tarfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import IO, Literal

from envbuild.engine import libpod
from envbuild.engine.client import Engine, engine_errors
from envbuild.engine.lease import CONTAINER_LABEL, USER_COMMAND_LABEL
from envbuild.engine.options import ENGINE_LOG_BYTES, ContainerOptions
from envbuild.engine.output import attached, frames, whole_lines, write_bounded
from envbuild.errors import HostError

_PATH_STATUS = "X-Docker-Container-Path-Stat"
_FILE_TYPES = 0xFF << 24
"""The bits of a Go file mode that mark a folder, a link, a pipe and so on."""


class Container:
    """A container on an engine. Create one with `container()`, which also removes it."""

    def __init__(self, engine: Engine, name: str) -> None:
        self.name = name
        self._engine = engine
        self._api = engine.api

    def put(self, archive: Iterable[bytes], folder: str = "/") -> None:
        """Unpack a tar into `folder` in the container."""
        with engine_errors():
            self._api.put_archive(self.name, folder, (chunk for chunk in archive if chunk))

    def get(self, path: str) -> Iterator[bytes]:
        """Yield a tar of the file or folder at `path`, in chunks."""
        with engine_errors():
            yield from self._api.get_archive(self.name, path)[0]

    def kind_of(self, path: str) -> Literal["file", "other"] | None:
        """Return whether `path` is a regular file, or None if nothing is there.

        A link is not one, though Podman would follow it in `open`.
        """
        with engine_errors():
            address = self._engine.url(f"containers/{self.name}/archive")
            status = self._api.head(address, params={"path": path}).headers.get(_PATH_STATUS)
        if not status:
            return None
        return "other" if json.loads(base64.urlsafe_b64decode(status))["mode"] & _FILE_TYPES else "file"

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        """Open a regular file's content as a stream. Raise a TarError if it is not a regular file."""
        with (
            self._engine.stream(f"containers/{self.name}/archive", {"path": path}) as response,
            tarfile.open(fileobj=response, mode="r|", bufsize=1 << 16) as archive,
        ):
            member = archive.next()
            if not (content := archive.extractfile(member) if member and member.isreg() else None):
                raise tarfile.ReadError(f"{path} is not a regular file")
            yield content

    def read(self, path: str) -> bytes | None:
        """Return a small file's content, or None if it is not a regular file."""
        with suppress(tarfile.ReadError), self.open(path) as content:
            return content.read()
        return None

    def run(self, limit: float | None, log: IO[bytes]) -> int | None:
        """Run the container, writing its output to `log`.

        Return its exit status, or None if it was killed after `limit` seconds.
        """
        expired = threading.Event()

        def stop() -> None:
            expired.set()
            with suppress(HostError), engine_errors():
                self._api.kill(self.name)

        timer = threading.Timer(limit or 0, stop)
        timer.daemon = True
        # The engine's own log is not read: it is bounded, and Podman ends it early if the container exits.
        with engine_errors(), attached(self._engine, self.name, {}) as (stream, _):
            self._api.start(self.name)
            if limit is not None:
                timer.start()
            try:
                write_bounded(whole_lines(frames(stream)), log)
                status = int(self._api.wait(self.name)["StatusCode"])
            finally:
                timer.cancel()
        return None if expired.is_set() else status

    def start(self) -> None:
        """Start the container, and leave it running."""
        with engine_errors():
            self._api.start(self.name)

    def exit_status(self) -> int | None:
        """Return the exit status of a container that was started, or None while it runs."""
        with engine_errors():
            state = self._api.inspect_container(self.name)["State"]
            # Podman may know that it has stopped before it knows the status.
            return None if state["Running"] else int(self._api.wait(self.name)["StatusCode"])

    def output(self) -> bytes:
        """Return the latest output, as far as the engine keeps it."""
        with engine_errors():
            return bytes(self._api.logs(self.name))

    def execute(self, command: Sequence[str]) -> tuple[int, bytes]:
        """Run another command in the running container. Return its exit status and the end of its output."""
        output = b""
        with engine_errors():
            process = self._api.exec_create(self.name, list(command))["Id"]
            with closing(self._api.exec_start(process, stream=True)) as chunks:
                for chunk in chunks:
                    output = (output + chunk)[-ENGINE_LOG_BYTES:]
            while (state := self._api.exec_inspect(process))["Running"]:
                time.sleep(0.02)
        return int(state["ExitCode"]), output

    def remove(self) -> None:
        self._engine.remove_container(self.name, force=True)


def labels_for(engine: Engine) -> dict[str, str]:
    """Return the labels that mark a new container or network as envbuild's, and as this process's."""
    return {CONTAINER_LABEL: "1", **(engine.lease.labels() if engine.lease else {})}


@contextmanager
def container(
    engine: Engine, image: str, command: Sequence[str], options: ContainerOptions | None = None
) -> Iterator[Container]:
    """Create a container without starting it, and remove it afterwards."""
    options = options or ContainerOptions()
    # Choose the name here, so that we can remove the container even if interrupted before the engine replies.
    name = f"envbuild-{secrets.token_hex(6)}"
    labels = labels_for(engine) | ({USER_COMMAND_LABEL: "1"} if options.stdin_open else {})
    try:
        with engine_errors():
            if libpod.needs_own_api(engine, options):
                libpod.create_container(engine, name, image, command, options, labels)
            else:
                engine.api.create_container(
                    image,
                    list(command),
                    name=name,
                    entrypoint=[""],
                    labels=labels,
                    host_config=engine.api.create_host_config(**options.host_config()),
                    use_config_proxy=False,
                    **options.container_config(),
                )
        yield Container(engine, name)
    finally:
        engine.remove_container(name, force=True)
