"""Serve the only index that uv sees, on the loopback interface, for the length of one resolution.

This way index routes, hashes and dates are applied in one place, and uv never receives credentials. An sdist
is presented as a wheel whose metadata was read statically, so no setup.py runs on this machine.
"""

import json
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import quote, unquote

from envbuild.errors import EnvbuildError, as_envbuild_error

_LONG_AGO = "1990-01-01T00:00:00Z"


@dataclass(frozen=True)
class ServedRelease:
    """One version of a project, as it is presented to uv."""

    metadata: Callable[[], bytes] | None
    """Returns the release's metadata. If it is None, uv reads the metadata from `url`."""
    url: str = ""
    incompatible_wheels: tuple[str, ...] = ()
    """The names of its wheels if none of its files can be installed, so that uv can explain why."""
    details: Mapping[str, Any] = field(default_factory=dict)


class LoopbackIndex:
    """An HTTP server with the simple index API.

    `releases` returns a project's releases by version, and all metadata passes through `adapt`.
    """

    def __init__(
        self, releases: Callable[[str], Mapping[str, ServedRelease]], adapt: Callable[[bytes], bytes]
    ) -> None:
        self._releases = releases
        self._adapt = adapt
        self._served: dict[str, Mapping[str, ServedRelease]] = {}
        self.url = ""
        self.page_errors: list[EnvbuildError] = []
        self.file_errors: dict[str, EnvbuildError] = {}
        """The errors from reading metadata, by wheel name.

        uv also prefetches metadata, so an error matters only if uv then fails on that wheel.
        """

    @contextmanager
    def serving(self) -> Iterator[None]:
        # Other users of this machine can reach the port, but cannot guess the path.
        token, index = secrets.token_hex(16), self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                given, *parts = map(unquote, self.path.strip("/").split("/"))
                body = (
                    index.respond(parts) if secrets.compare_digest(given.encode(), token.encode()) else None
                )
                with suppress(OSError):
                    self.send_response(400 if body is None else 200)
                    self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
                    self.send_header("Content-Length", str(len(body or b"")))
                    self.end_headers()
                    self.wfile.write(body or b"")

            def log_message(self, *_: object) -> None:
                pass

        with _Server(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_address[1]}/{token}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()

    def respond(self, parts: list[str]) -> bytes | None:
        """Return the project page or metadata at a path, or None if there is none or reading it failed."""
        try:
            match parts:
                case [name]:
                    return self._page(name)
                case [name, version, _] if read := self._served[name][version].metadata:
                    return self._adapt(read())
        except (EnvbuildError, OSError) as error:
            if len(parts) == 1:
                self.page_errors.append(as_envbuild_error(error))
            else:
                self.file_errors[_wheel_name(*parts[:2])] = as_envbuild_error(error)
        return None

    def _page(self, name: str) -> bytes:
        self._served[name] = releases = self._releases(name)
        files: list[dict[str, Any]] = []
        for version, release in releases.items():
            filename = _wheel_name(name, version)
            entry: dict[str, Any] = {
                "filename": filename,
                "url": release.url,
                "hashes": {},
                "upload-time": _LONG_AGO,
                **release.details,
            }
            if release.metadata:
                url = f"{self.url}/{name}/{quote(version)}/{quote(filename)}"
                entry |= {"url": url, "core-metadata": True}
            files += [entry | {"filename": wheel} for wheel in release.incompatible_wheels] or [entry]
        return json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files}).encode()


class _Server(ThreadingHTTPServer):
    # uv opens dozens of connections at once.
    request_queue_size = 256

    def server_bind(self) -> None:
        """Bind without HTTPServer's look-up of this machine's name, which can take half a minute."""
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()


def _wheel_name(name: str, version: str) -> str:
    return f"{name.replace('-', '_')}-{version}-py2.py3-none-any.whl"
