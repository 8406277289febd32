"""The one index that uv sees: ours, on loopback, for the length of one resolution.

So ties, hashes and dates are applied in one place, uv is given no login, and since a source is shown as a
wheel with the metadata that reading it gives, no setup.py runs on this machine.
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

LONG_AGO = "1990-01-01T00:00:00Z"


@dataclass(frozen=True)
class ServedRelease:
    """One version of a project, as uv is shown it."""

    metadata: Callable[[], bytes] | None
    """None lets uv read it from `url`."""
    url: str = ""
    unfit: tuple[str, ...] = ()
    """If none of its files can be installed, its wheels' names, so that uv can say why."""
    details: Mapping[str, Any] = field(default_factory=dict)


class LoopbackIndex:
    def __init__(self, releases: Callable[[str], Mapping[str, ServedRelease]]) -> None:
        self._releases = releases
        self._shown: dict[str, Mapping[str, ServedRelease]] = {}
        self.url = ""
        self.page_errors: list[EnvbuildError] = []
        self.file_errors: dict[str, EnvbuildError] = {}
        """By wheel name. uv also reads ahead, so these matter only if it then fails on one."""

    @contextmanager
    def serving(self) -> Iterator[None]:
        # Other users of this machine can reach the port, but cannot guess the path.
        token, index = secrets.token_hex(16), self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                given, *parts = map(unquote, self.path.strip("/").split("/"))
                body = index.answer(parts) if secrets.compare_digest(given.encode(), token.encode()) else None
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

    def answer(self, parts: list[str]) -> bytes | None:
        try:
            match parts:
                case [name]:
                    return self._page(name)
                case [name, version, _] if read := self._shown[name][version].metadata:
                    return read()
        except (EnvbuildError, OSError) as error:
            if len(parts) == 1:
                self.page_errors.append(as_envbuild_error(error))
            else:
                self.file_errors[_wheel_name(*parts[:2])] = as_envbuild_error(error)
        return None

    def _page(self, name: str) -> bytes:
        self._shown[name] = releases = self._releases(name)
        files: list[dict[str, Any]] = []
        for version, release in releases.items():
            filename = _wheel_name(name, version)
            entry: dict[str, Any] = {
                "filename": filename,
                "url": release.url,
                "hashes": {},
                "upload-time": LONG_AGO,
            }
            own = {"url": f"{self.url}/{name}/{quote(version)}/{quote(filename)}", "core-metadata": True}
            entry = {**entry, **release.details, **(own if release.metadata else {})}
            files += [entry | {"filename": unfit} for unfit in release.unfit] or [entry]
        return json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files}).encode()


class _Server(ThreadingHTTPServer):
    # uv opens dozens of connections at once.
    request_queue_size = 256

    def server_bind(self) -> None:
        """Without HTTPServer's look-up of this machine's name, which can take half a minute."""
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()


def _wheel_name(name: str, version: str) -> str:
    return f"{name.replace('-', '_')}-{version}-py3-none-any.whl"
