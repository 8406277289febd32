"""Have the engine push or pull one tag. It reports most failures inside an answer with status 200."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from envbuild import logs, progress
from envbuild.engine.client import Engine, engine_errors
from envbuild.engine.login import login_header
from envbuild.engine.reference import Reference
from envbuild.errors import HostError
from envbuild.net.urls import strip_credentials
from envbuild.platforms import Platform

_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")
_DIGEST = re.compile(r"digest: (sha256:[0-9a-f]{64})")
# Engines pass on a registry's complaint as text, each in its own words.
_DENIED = re.compile("unauthorized|denied|no basic auth|authentication required|forbidden|invalid username")
_ABSENT = re.compile("manifest unknown|name unknown|not found")


class Absent(HostError):
    """The registry answered, and has no such tag."""


class Denied(HostError):
    """Some registries also say this of a repository that does not exist yet."""


@dataclass(frozen=True)
class Pushed:
    digest: str
    """The manifest's."""
    uploaded: int | None
    """How many layers were sent, if the engine tells."""


def push(engine: Engine, image: str, reference: Reference) -> Pushed:
    digest = None
    layers: dict[str, bool] = {}
    with temporary_tag(engine, reference):
        engine.tag(image, str(reference))
        for message in _transfer(engine, "push", f"images/{reference.repository}/push", {}, reference):
            status = message.get("status", "")
            if status == "Pushed" or status.startswith(("Layer already exists", "Mounted from")):
                layers[message["id"]] = status == "Pushed"
            elif found := _DIGEST.search(status):
                digest = found[1]
    if digest is None:
        raise failure("push", reference, "the engine stopped before the registry had confirmed it")
    # Podman calls every layer pushed, whether or not it sent it.
    return Pushed(digest, None if engine.is_podman else sum(layers.values()))


def pull(engine: Engine, reference: Reference, platform: Platform) -> None:
    path, parameters = "images/create", {"fromImage": reference.repository, "platform": str(platform)}
    if engine.is_podman:
        # Its Docker-compatible pull cannot be told to allow plain HTTP.
        path, parameters = (
            "libpod/images/pull",
            {"reference": str(reference), "OS": platform.os, "Arch": platform.architecture},
        )
    for _ in _transfer(engine, "pull", path, parameters, reference):
        pass


@contextmanager
def temporary_tag(engine: Engine, reference: Reference) -> Iterator[None]:
    """A transfer needs the registry's name on the image. Left there, it would keep old images for ever."""
    was_there = engine.image(str(reference))
    try:
        yield
    finally:
        if not was_there:
            engine.untag(str(reference))


def failure(verb: str, reference: Reference, complaint: str) -> HostError:
    complaint = strip_credentials(logs.printable(" ".join(complaint.split())))[:500]
    cause = f"cannot {verb} {reference}: {complaint}"
    # The user's names are in it too, and may be anything.
    words = complaint.replace(str(reference), "").replace(reference.repository, "")
    words = re.sub(r"://\S+", "", words).lower()
    if _DENIED.search(words):
        return Denied(cause, f"Run `docker login {reference.host}` as someone who may {verb} there.")
    if verb == "pull" and _ABSENT.search(words):
        return Absent(f"the registry has no {reference}")
    if "x509" in words or "http response to https" in words:
        way_out = "Have the engine trust the registry's certificate, or list it as insecure there."
    elif "no space left" in words:
        way_out = "Free some disk where it is full (here: `envbuild clean`), and run it again."
    else:
        way_out = "Check the address and the network, and run it again: finished layers are not sent twice."
    return HostError(cause, way_out)


def _transfer(
    engine: Engine, verb: str, path: str, parameters: Mapping[str, str], reference: Reference
) -> Iterator[dict[str, Any]]:
    parameters = {**parameters, "tag": reference.tag}
    if engine.is_podman and _LOOPBACK.fullmatch(reference.host):
        # Docker allows plain HTTP on loopback unasked. The `docker` package has no way to ask Podman.
        parameters["tlsVerify"] = "false"
    version = "4.0.0" if path.startswith("libpod/") else engine.api.api_version
    url = f"{engine.api.base_url}/v{version}/{path}"
    headers = login_header(reference.host)
    with (
        engine_errors(),
        engine.api.post(url, params=parameters, headers=headers, stream=True, timeout=None) as response,
        _layer_bars() as show,
    ):
        for line in filter(bytes.strip, response.iter_lines(chunk_size=None)):
            message = _parsed(line)
            if "error" in message or "errorDetail" in message or not response.ok:
                detail = message.get("errorDetail") or message
                raise failure(verb, reference, message.get("error") or detail.get("message", ""))
            show(message)
            yield message
        response.raise_for_status()


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return {"error": line.decode(errors="replace")}


@contextmanager
def _layer_bars() -> Iterator[Callable[[Mapping[str, Any]], None]]:
    with ExitStack() as stack:
        bars: dict[str, Callable[[int], None]] = {}

        def show(message: Mapping[str, Any]) -> None:
            detail = message.get("progressDetail") or {}
            if detail.get("total") and "current" in detail:
                label = f"{message.get('status')} {message.get('id')}"
                if label not in bars:
                    bars[label] = stack.enter_context(progress.bar(label, detail["total"]))
                bars[label](min(detail["current"], detail["total"]))

        yield show
