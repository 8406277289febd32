"""Pin an existing image as a base, inspect its contents, and get exactly that image again later."""

import hashlib
import io
import json
from collections.abc import Mapping
from typing import Any

from envbuild.base import paths
from envbuild.base.parsing.text import place_of
from envbuild.base.platforms import PLATFORMS, Platform
from envbuild.base.progress import say
from envbuild.engine import emulation
from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.engine.options import ContainerOptions
from envbuild.engine.reference import split_reference
from envbuild.errors import HostError, InputError, MatrixError, Problem
from envbuild.lock.model import BaseImage
from envbuild.sources.pypi.metadata import distributions_in

_SECONDS = 120


def pin(engine: Engine, reference: str, platform: Platform, *, refresh: bool) -> BaseImage:
    """Inspect an image, check that it can be a base, and return what the lock records about it.

    Like `docker build`, this uses the engine's local copy if there is one. `refresh` pulls an image that came
    from a registry again.
    """
    details = engine.image(reference)
    if not details or (refresh and _digest(details, reference)):
        _pull(engine, reference, platform)
        details = engine.image(reference) or {}
    manifest = _digest(details, reference)
    if manifest and _platform_of(details) != str(platform):
        details = _pull_pinned(engine, f"{reference.partition('@')[0]}@{manifest}", platform)

    def unusable(why: str) -> MatrixError:
        way_out = f"Start from an image of Debian or Ubuntu for {platform.title}, or leave out 'image'."
        return MatrixError([Problem(place_of(reference), f"{reference} cannot be a base: {why}", way_out)])

    if (system := _platform_of(details)) != str(platform):
        raise unusable(f"it is for {system}")
    if (details.get("Config") or {}).get("OnBuild"):
        raise unusable("it has ONBUILD steps, which the lock would not cover")
    emulation.require(engine, platform)
    try:
        script = (paths.SCRIPTS / "inspect-base.sh").read_text(encoding="utf-8")
        facts = [
            line.partition(" ")[::2] for line in _output(engine, details["Id"], script).decode().splitlines()
        ]
    except HostError as error:
        raise unusable(f"no shell starts in it ({error.cause})") from error

    def reported(subject: str) -> list[str]:
        return [value.strip() for key, value in facts if key == subject]

    if missing := reported("lacks"):
        raise unusable(f"it lacks {', '.join(missing)}, which the build steps use")
    if not reported("glibc"):
        raise unusable("it has no glibc, which conda's and PyPI's binaries need")
    return BaseImage(
        reference=reference,
        digest=manifest,
        content=_content_hash(details),
        layers=len(details["RootFS"]["Layers"]),
        system="".join(reported("system")),
        glibc=reported("glibc")[0],
        variables=tuple(_variables(details)),
        conda=tuple(sorted("=".join(name.rsplit("-", 2)) for name in reported("conda"))),
        distributions=distributions_in("\n".join(reported("python"))),
    )


def obtain(engine: Engine, base: BaseImage, platform: Platform) -> str:
    """Return the engine's ID for the pinned image, pulling it if necessary.

    The image is recognised by its content, because its tag may now point to another image.
    """
    for name in (base.pinned, base.reference, _local_tag(base.content)):
        if (details := engine.image(name)) and _content_hash(details) == base.content:
            return str(details["Id"])
    if (
        base.digest
        and (details := _pull_pinned(engine, base.pinned, platform))
        and _content_hash(details) == base.content
    ):
        return str(details["Id"])
    raise InputError(
        f"the engine's {base.reference} is gone, or is not the image that the lock pins",
        "Load that image again, or take the present one with `envbuild lock --upgrade`.",
    )


def stable_tag(engine: Engine, base: BaseImage, platform: Platform) -> str:
    """Tag the pinned image, and return the tag.

    The tag never points to another image, and a build never looks it up in a registry.
    """
    engine.tag(obtain(engine, base, platform), _local_tag(base.content))
    return _local_tag(base.content)


def _local_tag(content: str) -> str:
    return f"envbuild-layer:from-{content[:32]}"


def run_script(engine: Engine, base: BaseImage, platform: Platform, script: str) -> bytes:
    """Run a shell script in the pinned image, and return its output."""
    return _output(engine, obtain(engine, base, platform), script)


def _output(engine: Engine, image: str, script: str) -> bytes:
    output = io.BytesIO()
    with container(engine, image, ["/bin/sh", "-c", script], ContainerOptions(user="0:0")) as shell:
        shell.run(_SECONDS, output)
    return output.getvalue()


def _pull(engine: Engine, reference: str, platform: Platform) -> None:
    say(f"Pulling {reference}")
    repository, tag, digest = split_reference(reference)
    if error := engine.pull(repository, digest or tag or "latest", platform):
        way_out = "Check the name and `docker login`, or load the image into the engine."
        raise HostError(f"cannot pull the base image {reference}: {error}", way_out)


def _pull_pinned(engine: Engine, pinned: str, platform: Platform) -> dict[str, Any]:
    """Pull a platform's image by the digest of its index, and return its details.

    Docker lets a digest name only one image. If that is another platform's, it gets the name back afterwards,
    and the new image is kept under envbuild's own tag.
    """
    repository, _, manifest = split_reference(pinned)
    other = engine.image(name := f"{repository}@{manifest}")
    if not other or not (its_platform := PLATFORMS.get(_platform_of(other))) or its_platform == platform:
        _pull(engine, pinned, platform)
        return engine.image(pinned) or {}
    engine.tag(other["Id"], _local_tag(_content_hash(other)))
    engine.untag(name)
    try:
        _pull(engine, pinned, platform)
        if details := engine.image(name):
            engine.tag(details["Id"], _local_tag(_content_hash(details)))
            engine.untag(name)
    finally:
        engine.pull(repository, manifest, its_platform)
    return details or {}


def _platform_of(details: Mapping[str, Any]) -> str:
    return f"{details.get('Os')}/{details.get('Architecture')}"


def _digest(details: Mapping[str, Any], reference: str) -> str:
    """Return the image's manifest digest in its registry, or an empty string if it has none."""
    repository, _, written = split_reference(reference)
    repository = repository.removeprefix("docker.io/").removeprefix("library/")
    for name, _, digest in (entry.partition("@") for entry in details.get("RepoDigests") or ()):
        if name.removeprefix("docker.io/").removeprefix("library/") == repository:
            return written or str(digest)
    return written


def _variables(details: Mapping[str, Any]) -> list[str]:
    return list((details.get("Config") or {}).get("Env") or ())


def _content_hash(details: Mapping[str, Any]) -> str:
    """Return a hash of the image's layers and environment variables."""
    return hashlib.sha256(json.dumps([details["RootFS"]["Layers"], _variables(details)]).encode()).hexdigest()
