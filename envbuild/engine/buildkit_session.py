"""Send a build context to BuildKit through a session.

With containerd's image store, Docker before 27.5 cannot read a context from the build request's body. In a
session, the engine instead makes gRPC calls to us over a connection that we open. Only two calls are needed:
the health check and the upload. Later versions are never asked for a session, which API 1.53 deprecates.
"""

import secrets
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from envbuild.engine.client import Engine, engine_errors

_UPLOAD = "/moby.upload.v1.Upload/Pull"
_HEALTH = "/grpc.health.v1.Health/Check"
_SERVING = b"\x08\x01"
_HEADERS = ((":status", "200"), ("content-type", "application/grpc"))
_OK, _UNIMPLEMENTED = "0", "12"


@contextmanager
def serving(engine: Engine, context: Iterable[bytes]) -> Iterator[dict[str, str]]:
    """Serve `context` in a session, and yield the build request's parameters that refer to it."""
    name = secrets.token_hex(12)
    headers = {
        "Connection": "Upgrade",
        "Upgrade": "h2c",
        "X-Docker-Expose-Session-Uuid": name,
        "X-Docker-Expose-Session-Grpc-Method": _UPLOAD,
    }
    api: Any = engine.api
    with engine_errors():
        response = api.post(
            f"{api.base_url}/v{api.api_version}/session", headers=headers, stream=True, timeout=None
        )
        stream = api._get_raw_response_socket(response)
    sock = getattr(stream, "_sock", stream)
    # The engine sends first, and its first bytes may already be in the response's buffer.
    server = _Server(response.raw._fp.fp, sock, context)
    threading.Thread(target=server.run, daemon=True).start()
    try:
        yield {"session": name, "remote": f"http://buildkit-session/{name}"}
    finally:
        with suppress(OSError):
            sock.shutdown(socket.SHUT_RDWR)
    if server.failure:
        raise server.failure


class _Server:
    """A minimal gRPC server that answers the health check and uploads one context."""

    def __init__(self, reader: Any, sock: Any, context: Iterable[bytes]) -> None:
        self.failure: OSError | None = None
        self._reader = reader
        self._socket = sock
        self._context = iter(context)
        self._http = h2.connection.H2Connection(h2.config.H2Configuration(False, "utf-8"))
        self._upload: int | None = None
        self._unsent = memoryview(b"")

    def run(self) -> None:
        """Serve until the connection closes. A broken one is not reported, since the build then fails too."""
        with suppress(OSError, ValueError, h2.exceptions.H2Error):
            self._http.initiate_connection()
            while data := self._reader.read1(1 << 16):
                for event in self._http.receive_data(data):
                    self._handle(event)
                self._send_pending()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _handle(self, event: h2.events.Event) -> None:
        if isinstance(event, h2.events.DataReceived):
            self._http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, h2.events.RequestReceived):
            method = next(str(value) for key, value in event.headers if str(key) == ":path")
            self._http.send_headers(event.stream_id, _HEADERS)
            if method == _UPLOAD:
                self._upload = event.stream_id
                return
            if method == _HEALTH:
                self._http.send_data(event.stream_id, _framed(_SERVING))
            self._end(event.stream_id, _OK if method == _HEALTH else _UNIMPLEMENTED)

    def _send_pending(self) -> None:
        """Send as much of the context as HTTP/2 flow control allows."""
        while self._upload is not None and (window := self._http.local_flow_control_window(self._upload)):
            if not self._unsent and not self._queue_next_chunk(self._upload):
                break
            size = min(window, self._http.max_outbound_frame_size)
            self._http.send_data(self._upload, bytes(self._unsent[:size]))
            self._unsent = self._unsent[size:]
            self._socket.sendall(self._http.data_to_send())
        self._socket.sendall(self._http.data_to_send())

    def _queue_next_chunk(self, stream: int) -> bool:
        """Queue the context's next chunk. If there is none, end the stream and return False."""
        try:
            chunk = next(self._context, None)
        except OSError as error:
            self.failure = error
            raise
        if chunk is None:
            self._end(stream, _OK)
            self._upload = None
            return False
        # A protobuf message whose field 1 holds the bytes.
        self._unsent = memoryview(_framed(b"\x0a" + _varint(len(chunk)) + chunk))
        return True

    def _end(self, stream: int, status: str) -> None:
        self._http.send_headers(stream, [("grpc-status", status)], end_stream=True)


def _framed(message: bytes) -> bytes:
    """Add gRPC's length prefix to a message."""
    return b"\0" + len(message).to_bytes(4, "big") + message


def _varint(number: int) -> bytes:
    low = number & 0x7F
    return bytes([low | 0x80]) + _varint(number >> 7) if number > low else bytes([low])
