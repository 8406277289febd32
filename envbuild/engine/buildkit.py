"""Build one target with BuildKit, with the network off. The `docker` package does not support that."""

import base64
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

from envbuild.base.platforms import Platform
from envbuild.engine.client import Engine, error_in

_FIRST_WITHOUT_SESSION = (27, 5)


@dataclass(frozen=True)
class BuildTarget:
    """A Dockerfile stage to build, with its tag and build options."""

    stage: str
    """The stage's name, or empty for the last stage."""
    tag: str
    arguments: Mapping[str, str]
    labels: Mapping[str, str]
    no_cache: bool
    platform: Platform


def build(engine: Engine, target: BuildTarget, context: Iterable[bytes], log: BinaryIO) -> str | None:
    """Build `target` from a context tar, writing the output to `log`. Return the engine's error, or None."""
    parameters = {
        "version": "2",
        "networkmode": "none",
        "platform": str(target.platform),
        "target": target.stage,
        "t": target.tag,
        "buildargs": json.dumps(dict(target.arguments)),
        "labels": json.dumps(dict(target.labels)),
        "nocache": str(int(target.no_cache)),
    }
    if engine.is_podman:
        # Podman treats "none" as the host's network, and by default keeps each build stage as an image.
        parameters |= {"networkmode": "NetworkDisabled", "layers": "false", "rm": "true", "forcerm": "true"}
        del parameters["platform"], parameters["version"]
    if engine.uses_containerd_store and engine.version < _FIRST_WITHOUT_SESSION:
        from envbuild.engine import buildkit_session

        with buildkit_session.serving(engine, context) as session_parameters:
            return _log_messages(engine.messages("build", parameters | session_parameters, ()), log)
    return _log_messages(engine.messages("build", parameters, context), log)


def _log_messages(messages: Iterable[Mapping[str, Any]], log: BinaryIO) -> str | None:
    error = None
    logged_steps: set[bytes] = set()
    started = time.monotonic()
    for message in messages:
        if message.get("id") == "moby.buildkit.trace":
            log.writelines(
                trace_text(
                    base64.b64decode(message.get("aux") or ""), logged_steps, time.monotonic() - started
                )
            )
        log.write(message.get("stream", "").encode())
        log.flush()
        error = error or error_in(message)
    return error


def trace_text(status: bytes, logged_steps: set[bytes], seconds: float) -> Iterator[bytes]:
    """Yield the log text in one of BuildKit's StatusResponse messages: step names and step output.

    Each name is yielded once. `logged_steps` collects the digests of the steps already named.
    """
    for number, value in _fields(status):
        if number == 1:  # A Vertex: field 1 is its digest, 3 its name, and 5 is set once it has started.
            vertex = dict(_fields(value))
            if 5 in vertex and vertex[1] not in logged_steps:
                logged_steps.add(vertex[1])
                yield f"=> {seconds:.1f} s: ".encode() + b" ".join(vertex.get(3, b"").split()) + b"\n"
        elif number == 3:  # A VertexLog: field 4 is its text.
            yield dict(_fields(value)).get(4, b"")


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield a protobuf message's length-delimited fields. BuildKit's messages have only those and varints."""
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        value, position = _varint(message, position)
        if tag & 7 == 2:
            yield tag >> 3, message[position : position + value]
            position += value


def _varint(data: bytes, position: int) -> tuple[int, int]:
    """Decode the varint at `position`. Return its value and the position after it."""
    value = shift = 0
    while True:
        byte = data[position]
        value |= (byte & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if byte < 0x80:
            return value, position
