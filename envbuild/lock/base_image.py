"""Pin an existing image, learn what is in it, and get that very image again."""

import hashlib
import io
import json
from collections.abc import Mapping
from typing import Any

import docker.utils

from envbuild import paths
from envbuild.engine.client import Engine, engine_errors
from envbuild.engine.container import container
from envbuild.errors import HostError, InputError, MatrixError, Problem
from envbuild.lock.model import BaseImage
from envbuild.parsing.text import place_of
from envbuild.progress import say
from envbuild.sources.pypi.distributions import distributions_in

_SECONDS = 120
_ANOTHER = "Start from an image of Debian or Ubuntu for x86-64, or leave out 'image'."


def pin(engine: Engine, reference: str, *, refresh: bool) -> BaseImage:
    """Like `docker build`, this takes the engine's own copy where there is one."""
    details = engine.image(reference)
    if not details or (refresh and _digest(details, reference)):
        _pull(engine, reference)
        details = engine.image(reference) or {}

    def unfit(why: str) -> MatrixError:
        return MatrixError([Problem(place_of(reference), f"{reference} cannot be a base: {why}", _ANOTHER)])

    if (system := f"{details.get('Os')}/{details.get('Architecture')}") != "linux/amd64":
        raise unfit(f"it is for {system}")
    if (details.get("Config") or {}).get("OnBuild"):
        raise unfit("it has ONBUILD steps, which the lock would not cover")
    try:
        script = (paths.SCRIPTS / "inspect-base.sh").read_text(encoding="utf-8")
        facts = [
            line.partition(" ")[::2] for line in _output(engine, details["Id"], script).decode().splitlines()
        ]
    except HostError as error:
        raise unfit(f"no shell starts in it ({error.cause})") from error

    def told(subject: str) -> list[str]:
        return [value.strip() for key, value in facts if key == subject]

    if lacking := told("lacks"):
        raise unfit(f"it lacks {', '.join(lacking)}, which the build steps use")
    if not told("glibc"):
        raise unfit("it has no glibc, which conda's and PyPI's binaries need")
    return BaseImage(
        reference=reference,
        digest=_digest(details, reference),
        content=_content(details),
        layers=len(details["RootFS"]["Layers"]),
        system="".join(told("system")),
        glibc=told("glibc")[0],
        variables=tuple(_variables(details)),
        conda=tuple(sorted("=".join(name.rsplit("-", 2)) for name in told("conda"))),
        distributions=distributions_in("\n".join(told("python"))),
    )


def obtain(engine: Engine, base: BaseImage) -> str:
    """The engine's ID of the pinned image, which is pulled if need be. Its tag may have moved on."""
    for name in (base.pinned, base.reference, _local_tag(base)):
        if (details := engine.image(name)) and _content(details) == base.content:
            return str(details["Id"])
    if base.digest:
        _pull(engine, base.pinned)
        if (details := engine.image(base.pinned)) and _content(details) == base.content:
            return str(details["Id"])
    raise InputError(
        f"the engine's {base.reference} is gone, or is not the image that the lock pins",
        "Load that image again, or take the present one with `envbuild lock --upgrade`.",
    )


def held(engine: Engine, base: BaseImage) -> str:
    """A name for it that cannot move, and that a build never looks for in a registry."""
    engine.tag(obtain(engine, base), _local_tag(base))
    return _local_tag(base)


def _local_tag(base: BaseImage) -> str:
    return f"envbuild-layer:from-{base.content[:32]}"


def dpkg_status(engine: Engine, base: BaseImage) -> bytes:
    return _output(engine, obtain(engine, base), "command -v apt-get >/dev/null && cat /var/lib/dpkg/status")


def _output(engine: Engine, image: str, script: str) -> bytes:
    output = io.BytesIO()
    with container(engine, image, ["/bin/sh", "-c", script], user="0:0") as box:
        box.run(_SECONDS, output)
    return output.getvalue()


def _pull(engine: Engine, reference: str) -> None:
    say(f"Pulling {reference}")
    name, _, digest = reference.partition("@")
    repository, tag = docker.utils.parse_repository_tag(name)
    try:
        with engine_errors():
            wanted = digest or tag or "latest"
            messages = list(
                engine.api.pull(repository, wanted, stream=True, decode=True, platform="linux/amd64")
            )
        complaint = next((message["error"] for message in messages if "error" in message), None)
    except HostError as error:
        complaint = error.cause
    if complaint:
        way_out = "Check the name and `docker login`, or load the image into the engine."
        raise HostError(f"cannot pull the base image {reference}: {complaint}", way_out)


def _digest(details: Mapping[str, Any], reference: str) -> str:
    name, _, written = reference.partition("@")
    repository = (
        docker.utils.parse_repository_tag(name)[0].removeprefix("docker.io/").removeprefix("library/")
    )
    for place, _, digest in (entry.partition("@") for entry in details.get("RepoDigests") or ()):
        if place.removeprefix("docker.io/").removeprefix("library/") == repository:
            return written or str(digest)
    return written


def _variables(details: Mapping[str, Any]) -> list[str]:
    return list((details.get("Config") or {}).get("Env") or ())


def _content(details: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps([details["RootFS"]["Layers"], _variables(details)]).encode()).hexdigest()
