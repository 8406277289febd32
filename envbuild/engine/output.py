"""Read a container's output as it is written, and keep a log of bounded size."""

import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import IO, Any

from docker.utils.socket import frames_iter

from envbuild.engine.client import Engine

MAX_LOG_BYTES = 16 * 2**20
_LONGEST_LINE = 2**20
# A check reports its metrics, and a build step its warnings, on lines that start with these words.
_REPORTS = (b"envbuild-metrics:", b"envbuild warning:")


@contextmanager
def attached(engine: Engine, name: str, parameters: Mapping[str, Any]) -> Iterator[tuple[Any, Any]]:
    """Attach to a container, and yield the stream of its output and the socket beneath it.

    Attach before starting the container, so that no output is missed.
    """
    wanted = {"stdout": 1, "stderr": 1, "stream": 1, **parameters}
    with closing(engine.api.attach_socket(name, params=wanted)) as stream:
        connection = getattr(stream, "_sock", stream)
        with closing(connection):
            connection.settimeout(None)
            try:
                yield stream, connection
            finally:
                # An engine cannot remove a container while it is still waiting to send us output.
                shutdown(connection, socket.SHUT_RDWR)


def shutdown(connection: Any, how: int) -> None:
    with suppress(OSError):
        if type(connection).__name__ == "NpipeSocket" and how == socket.SHUT_WR:
            # On a Windows pipe an empty message ends the input, and a shutdown would end the output too.
            connection.send(b"")
        elif isinstance(connection, socket.socket):
            # Bypass the TLS socket's own shutdown, which would stop decrypting the remaining output.
            socket.socket.shutdown(connection, how)
        else:
            connection.shutdown(how)


def frames(stream: Any, *, tty: bool = False) -> Iterator[tuple[int, bytes]]:
    """Yield each piece of an attached container's output, with the number of its channel."""
    # An engine resets the connection if the command ended with input still unread.
    with suppress(ConnectionResetError):
        yield from frames_iter(stream, tty)


def whole_lines(pieces: Iterable[tuple[int, bytes]]) -> Iterator[bytes]:
    """Merge stdout and stderr into blocks of whole lines, so that neither breaks into a line of the other.

    A line of over a megabyte, such as a progress bar's, is broken so that it need not be kept in memory.
    """
    unfinished: dict[int, bytearray] = {}
    for channel, data in pieces:
        pending = unfinished.setdefault(channel, bytearray())
        lines, newline, rest = data.rpartition(b"\n")
        if newline:
            yield bytes(pending) + lines + newline
            pending.clear()
        pending += rest
        if len(pending) > _LONGEST_LINE:
            yield bytes(pending) + b"\n"
            pending.clear()
    if last := b"\n".join(filter(None, unfinished.values())):
        yield last


def write_bounded(blocks: Iterable[bytes], log: IO[bytes], limit: int = MAX_LOG_BYTES) -> None:
    """Write blocks of whole lines to `log`. Of more than `limit` bytes, write the start and the end.

    The lines that report to envbuild are kept from the middle too. The start is written at once, and the
    rest when the output ends.
    """
    written = dropped = 0
    reports, tail = bytearray(), bytearray()
    try:
        for block in blocks:
            if written < limit // 2:
                written += log.write(block)
                log.flush()
                continue
            tail += block
            if len(tail) > limit // 2:
                # Dropping a quarter at a time keeps the copying linear.
                middle = _take_lines(tail, len(tail) - limit // 4)
                dropped += len(middle)
                reports += b"".join(
                    line.rstrip() + b"\n" for line in middle.splitlines() if line.startswith(_REPORTS)
                )
                _take_lines(reports, len(reports) - limit // 4)
    finally:
        if dropped:
            log.write(f"({dropped:,} bytes of output were left out here)\n".encode())
        log.write(reports + tail)
        log.flush()


def _take_lines(text: bytearray, most: int) -> bytes:
    """Remove and return the whole lines in the first `most` bytes of `text`."""
    end = text.rfind(b"\n", 0, max(most, 0)) + 1
    taken = bytes(text[:end])
    del text[:end]
    return taken
