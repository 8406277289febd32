"""Push or pull one tag through the engine, which reports most failures inside a response with status 200."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from envbuild.base import logs, progress
from envbuild.base.platforms import Platform
from envbuild.engine.client import Engine, engine_errors, error_in, messages_in
from envbuild.engine.reference import Reference
from envbuild.engine.registries import login_header
from envbuild.errors import HostError
from envbuild.net.urls import is_loopback, redact

_DIGEST = re.compile(r"digest: (sha256:[0-9a-f]{64})")
# Engines report a registry's error only as text, and each words it differently.
_DENIED = re.compile("unauthorized|denied|no basic auth|authentication required|forbidden|invalid username")
_NOT_FOUND = re.compile("manifest unknown|name unknown|not found")
_NO_PLATFORM = re.compile(
    "no matching manifest|no match for platform|no image found in (manifest list|image index)"
    "|does not (match|provide) the specified platform"
)


class TagNotFound(HostError):
    """The registry responded, but has no such tag."""


class PlatformNotFound(HostError):
    """The tag exists, but has no image for the platform."""


class AccessDenied(HostError):
    """The registry denied access. Some registries also do so for a repository that does not exist yet."""


@dataclass(frozen=True)
class Pushed:
    """The result of a push."""

    digest: str
    """The digest of the manifest."""
    uploaded: int | None
    """The number of layers uploaded, or None if the engine does not report it."""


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
    # Podman reports every layer as pushed, whether or not it uploaded it.
    return Pushed(digest, None if engine.is_podman else sum(layers.values()))


def pull(engine: Engine, reference: Reference, platform: Platform) -> None:
    path, parameters = "images/create", {"fromImage": reference.repository, "platform": str(platform)}
    if engine.is_podman:
        # Podman's Docker-compatible endpoint has no option to allow plain HTTP.
        path = "libpod/images/pull"
        parameters = {"reference": str(reference), "OS": platform.os, "Arch": platform.architecture}
    for _ in _transfer(engine, "pull", path, parameters, reference):
        pass


def platforms_of(engine: Engine, reference: Reference) -> list[str]:
    """Return the platforms that a tag has in its registry, or none if the engine cannot tell.

    Podman knows them only for an index.
    """
    path, parameters = f"distribution/{reference}/json", {}
    if engine.is_podman:
        path = f"libpod/manifests/{reference}/json"
        parameters = {"tlsVerify": "false"} if is_loopback(reference.host) else {}
    found: dict[str, Any] = {}
    with suppress(HostError), engine_errors():
        headers = login_header(reference.host)
        found = engine.request("GET", path, params=parameters, headers=headers).json()
    listed = found.get("Platforms") or [one.get("platform") or {} for one in found.get("manifests") or ()]
    # An attestation is listed as unknown/unknown.
    return [
        f"{one['os']}/{one['architecture']}" for one in listed if one.get("os", "") not in ("", "unknown")
    ]


@contextmanager
def temporary_tag(engine: Engine, reference: Reference) -> Iterator[None]:
    """Remove the tag `reference` after the block, unless it existed before.

    A transfer needs the image to have its registry name, but leaving that tag would keep old images for ever.
    """
    existed = engine.image(str(reference))
    try:
        yield
    finally:
        if not existed:
            engine.untag(str(reference))


def failure(verb: str, reference: Reference, message: str) -> HostError:
    """Return the error for a failed push or pull, classified by the engine's message."""
    message = logs.shorten(redact(logs.printable(" ".join(message.split()))), 500)
    cause = f"cannot {verb} {reference}: {message}"
    # Remove the image's name before matching, because it could contain a word such as "denied".
    words = message.replace(str(reference), "").replace(reference.repository, "")
    words = re.sub(r"://\S+", "", words).lower()
    if _DENIED.search(words):
        return AccessDenied(cause, f"Run `docker login {reference.host}` as someone who may {verb} there.")
    if verb == "pull" and _NO_PLATFORM.search(words):
        return PlatformNotFound(cause)
    if verb == "pull" and _NOT_FOUND.search(words):
        return TagNotFound(f"the registry has no {reference}")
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
    if engine.is_podman and is_loopback(reference.host):
        # Docker allows plain HTTP on loopback by default. Podman needs this option,
        # which the `docker` package cannot send.
        parameters["tlsVerify"] = "false"
    url, headers = engine.url(path), login_header(reference.host)
    with (
        engine_errors(),
        engine.api.post(url, params=parameters, headers=headers, stream=True, timeout=None) as response,
        _layer_bars() as show,
    ):
        for message in messages_in(response):
            if (error := error_in(message)) or not response.ok:
                raise failure(verb, reference, error or message.get("message", ""))
            show(message)
            yield message
        response.raise_for_status()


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
