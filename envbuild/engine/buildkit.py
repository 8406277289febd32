"""Build one target with BuildKit, with the network off. The `docker` package has no call for that."""

import base64
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

from envbuild.engine.client import Engine
from envbuild.platforms import Platform


@dataclass(frozen=True)
class BuildTarget:
    stage: str
    """Empty for the last one."""
    tag: str
    arguments: Mapping[str, str]
    labels: Mapping[str, str]
    no_cache: bool
    platform: Platform


def build(engine: Engine, target: BuildTarget, context: Iterable[bytes], log: BinaryIO) -> str | None:
    """Returns the engine's error, if the build failed."""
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
        # Podman takes "none" for the host's network, and would keep each build stage as an image.
        parameters |= {"networkmode": "NetworkDisabled", "layers": "false", "rm": "true", "forcerm": "true"}
        del parameters["platform"], parameters["version"]
    if engine.uses_containerd_store:
        from envbuild.engine import buildkit_session

        with buildkit_session.serving(engine, context) as where:
            return _follow(engine.messages("build", parameters | where, ()), log)
    return _follow(engine.messages("build", parameters, context), log)


def _follow(messages: Iterable[Mapping[str, Any]], log: BinaryIO) -> str | None:
    error = None
    named: set[bytes] = set()
    started = time.monotonic()
    for message in messages:
        if message.get("id") == "moby.buildkit.trace":
            log.writelines(
                trace_text(base64.b64decode(message.get("aux") or ""), named, time.monotonic() - started)
            )
        log.write(message.get("stream", "").encode())
        log.flush()
        error = error or message.get("error")
    return error


def trace_text(status: bytes, named: set[bytes], seconds: float) -> Iterator[bytes]:
    """Each step's name once, and its output, from one of BuildKit's StatusResponse messages."""
    for number, value in _fields(status):
        if number == 1:  # A Vertex: 1 is its digest, 3 its name, and 5 is there once it has started.
            vertex = dict(_fields(value))
            if 5 in vertex and vertex[1] not in named:
                named.add(vertex[1])
                yield f"=> {seconds:.1f} s: ".encode() + b" ".join(vertex.get(3, b"").split()) + b"\n"
        elif number == 3:  # A VertexLog: 4 is its text.
            yield dict(_fields(value)).get(4, b"")


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The length-delimited fields of a protobuf message. These messages have only those and varints."""
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        value, position = _varint(message, position)
        if tag & 7 == 2:
            yield tag >> 3, message[position : position + value]
            position += value


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[position]
        value |= (byte & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if byte < 0x80:
            return value, position
