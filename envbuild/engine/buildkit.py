"""Build a Dockerfile with BuildKit, with the network off. The `docker` package does not support that."""

import base64
import json
import os
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

from envbuild.base.platforms import Platform
from envbuild.engine.client import Engine, error_in
from envbuild.errors import HostError

_FIRST_WITHOUT_SESSION = (27, 5)


@dataclass(frozen=True)
class BuildTarget:
    """The tag and the options of a build."""

    tag: str
    arguments: Mapping[str, str]
    labels: Mapping[str, str]
    no_cache: bool
    platform: Platform


def build(engine: Engine, target: BuildTarget, context: Iterable[bytes], log: BinaryIO) -> str | None:
    """Build `target` from a context tar, writing the output to `log`. Return the engine's error, or None."""
    if engine.uses_containerd_store and engine.version < _FIRST_WITHOUT_SESSION:
        return _build_with_buildx(engine, target, context, log)
    parameters = {
        "version": "2",
        "networkmode": "none",
        "platform": str(target.platform),
        "t": target.tag,
        "buildargs": json.dumps(dict(target.arguments)),
        "labels": json.dumps(dict(target.labels)),
        "nocache": str(int(target.no_cache)),
    }
    if engine.is_podman:
        # Podman treats "none" as the host's network, and by default keeps each build stage as an image.
        parameters |= {"networkmode": "NetworkDisabled", "layers": "false", "rm": "true", "forcerm": "true"}
        del parameters["platform"], parameters["version"]
    return _log_messages(engine.messages("build", parameters, context), log)


def _build_with_buildx(
    engine: Engine, target: BuildTarget, context: Iterable[bytes], log: BinaryIO
) -> str | None:
    """Build through Docker's own client.

    With containerd's image store, Docker before 27.5 cannot read a context from the request's body. It takes
    one only through a BuildKit session, in which the client is a gRPC server.
    """
    try:
        subprocess.run(["docker", "buildx", "version"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise HostError(
            "with containerd's image store, Docker before 27.5 builds a Dockerfile only through buildx",
            "Install the docker command and its buildx plugin, upgrade Docker, or leave out --builder.",
        ) from error
    command = ["docker"]
    # Any other kind of address comes from Docker's own settings, which the command reads too.
    if engine.socket_path:
        command += ["--host", f"unix://{engine.socket_path}"]
    command += ["build", "--network=none", "--progress=plain", f"--platform={target.platform}"]
    command += [f"--tag={target.tag}", f"--no-cache={target.no_cache}"]
    command += [f"--build-arg={name}={value}" for name, value in target.arguments.items()]
    command += [f"--label={name}={value}" for name, value in target.labels.items()]
    # Another builder would keep the image to itself, and an attestation would turn it into an index.
    variables = os.environ | {
        "DOCKER_BUILDKIT": "1",
        "BUILDX_BUILDER": "",
        "BUILDX_NO_DEFAULT_ATTESTATIONS": "1",
    }
    with (
        # If it stops reading, its log says why.
        suppress(BrokenPipeError),
        subprocess.Popen(
            [*command, "-"], env=variables, stdin=subprocess.PIPE, stdout=log, stderr=log
        ) as docker,
    ):
        assert docker.stdin
        docker.stdin.writelines(context)
    return f"exit status {docker.returncode}" if docker.wait() else None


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
