"""Pin an existing image as a base, inspect its contents, and get exactly that image again later."""

import hashlib
import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from envbuild.base import logs, paths
from envbuild.base.diagnostics import notice
from envbuild.base.parsing.text import place_of
from envbuild.base.platforms import Platform
from envbuild.base.progress import say
from envbuild.engine import emulation
from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.engine.options import ContainerOptions
from envbuild.engine.reference import DOCKER_HUB, split_reference, with_host
from envbuild.errors import HostError, InputError, MatrixError, Problem
from envbuild.image.config import BASE_TAG_PREFIX
from envbuild.lock.model import BaseImage
from envbuild.sources.pypi.metadata import distributions_in
from envbuild.store.blobs import Store

if TYPE_CHECKING:
    from envbuild.registry.client import Registries, Repository

_SECONDS = 120


@dataclass(frozen=True)
class BaseImages:
    """Gets base images from the engine, or else from their registries.

    One that is pulled gets only envbuild's own tag. An engine knows no digest for an image that it was given,
    so under its real name it would later pass for one that is in no registry.
    """

    engine: Engine
    store: Store
    registries: Callable[[], "Registries"]

    def pin(self, reference: str, platform: Platform, *, refresh: bool) -> BaseImage:
        """Inspect an image, check that it can be a base, and return what the lock records about it.

        Like `docker build`, this uses the engine's local copy if there is one. `refresh` asks the registry
        again for an image that came from there.
        """
        from envbuild.registry.errors import AccessDenied, TagNotFound

        engine = self.engine
        details = engine.image(reference)
        manifest = _digest(details or {}, reference)
        if not details or (manifest and (refresh or _platform_of(details) != str(platform))):
            try:
                manifest, details = self._pull(reference, platform, "" if refresh else manifest)
            except HostError as error:
                # containerd's store gives a digest even to an image that has never been in a registry.
                is_absent = isinstance(error.__cause__, (TagNotFound, AccessDenied))
                if not (is_absent and details and engine.uses_containerd_store):
                    raise
                notice("not-pulled", f"Using the engine's {reference}; {error.cause}")
        _require_usable(reference, platform, _platform_of(details), details.get("Config") or {})
        emulation.require(engine, platform)
        try:
            script = (paths.SCRIPTS / "inspect-base.sh").read_text(encoding="utf-8")
            facts = [
                line.partition(" ")[::2]
                for line in _output(engine, details["Id"], script).decode().splitlines()
            ]
        except HostError as error:
            raise _unusable(reference, platform, f"no shell starts in it ({error.cause})") from error

        def reported(subject: str) -> list[str]:
            return [value.strip() for key, value in facts if key == subject]

        if missing := reported("lacks"):
            raise _unusable(reference, platform, f"it lacks {', '.join(missing)}, which the build steps use")
        if not reported("glibc"):
            raise _unusable(reference, platform, "it has no glibc, which conda's and PyPI's binaries need")
        return BaseImage(
            reference=reference,
            digest=manifest,
            content=_content_of(details),
            layers=len(details["RootFS"]["Layers"]),
            system="".join(reported("system")),
            glibc=reported("glibc")[0],
            variables=tuple(_variables(details)),
            conda=tuple(sorted("=".join(name.rsplit("-", 2)) for name in reported("conda"))),
            distributions=distributions_in("\n".join(reported("python"))),
        )

    def stable_tag(self, base: BaseImage, platform: Platform) -> str:
        """Tag the pinned image, after pulling it if necessary, and return the tag.

        The tag never points to another image, and a build never looks it up in a registry.
        """
        self.engine.tag(self._obtain(base, platform), _local_tag(base.content))
        return _local_tag(base.content)

    def run_script(self, base: BaseImage, platform: Platform, script: str) -> bytes:
        """Run a shell script in the pinned image, and return its output."""
        return _output(self.engine, self._obtain(base, platform), script)

    def _obtain(self, base: BaseImage, platform: Platform) -> str:
        """Return the engine's ID for the pinned image. It is known by its content, since a tag may move."""
        for name in (_local_tag(base.content), base.pinned, base.reference):
            if (details := self.engine.image(name)) and _content_of(details) == base.content:
                return str(details["Id"])
        if base.digest:
            _, details = self._pull(base.reference, platform, base.digest)
            if _content_of(details) == base.content:
                return str(details["Id"])
        raise InputError(
            f"the engine's {base.reference} is gone, or is not the image that the lock pins",
            "Load that image again, or take the present one with `envbuild lock --upgrade`.",
        )

    def _pull(self, reference: str, platform: Platform, pinned: str) -> tuple[str, dict[str, Any]]:
        """Get an image from its registry, by the digest `pinned` if there is one.

        Return the digest of what was asked for, which may be an index, and the engine's details of the image.
        """
        name, tag, digest = split_reference(reference)
        *mirrors, own = self._repositories(with_host(name))
        wanted = pinned or digest or tag or "latest"
        for mirror in mirrors:
            with suppress(HostError):
                return self._pull_from(mirror, wanted, reference, platform)
        try:
            return self._pull_from(own, wanted, reference, platform)
        except HostError as error:
            reason = error.cause.removeprefix(f"cannot pull {own.name}: ")
            raise HostError(
                f"cannot pull the base image {reference}: {reason}",
                f"{error.way_out} You can also load the image into the engine.",
            ) from error

    def _repositories(self, name: str) -> Iterator["Repository"]:
        """Yield where to look for a repository: for Docker Hub, the engine's mirrors come first."""
        own = self.registries().repository(name)
        if own.host in DOCKER_HUB:
            for mirror in (self.engine.info.get("RegistryConfig") or {}).get("Mirrors") or ():
                yield self.registries().repository(f"{urlsplit(mirror).netloc.rpartition('@')[2]}/{own.path}")
        yield own

    def _pull_from(
        self, repository: "Repository", wanted: str, reference: str, platform: Platform
    ) -> tuple[str, dict[str, Any]]:
        from envbuild.build.pulled import loaded
        from envbuild.image.pulled import pulling
        from envbuild.registry.errors import TagNotFound

        if not (top := repository.manifest(wanted)):
            raise TagNotFound(
                "its registry does not have it", "Check the name, or run `envbuild lock --upgrade`."
            )
        if not (published := repository.image_in(top, platform)):
            present = logs.printable(", ".join(top.manifest.by_platform)) or "unknown platforms"
            raise HostError(f"it has no image for {platform}, only for {present}", "Choose another base.")
        settings = published.config.config
        _require_usable(reference, platform, str(published.config), settings.model_dump(by_alias=True))
        tag = _local_tag(_content_hash(published.diff_ids, settings.variables or []))
        with pulling(self.store, f"base {reference.partition('@')[0]}") as puller:
            if not self.engine.image(tag):
                say(f"Pulling {reference.partition('@')[0]}@{top.descriptor.digest}")
                with loaded(self.engine, puller.image(repository, published, reference)) as image:
                    self.engine.tag(image.engine_id, tag)
        if not (details := self.engine.image(tag)):
            raise HostError(f"{tag} was removed while envbuild was using it", "Run the command again.")
        return top.descriptor.digest, details


def _require_usable(reference: str, platform: Platform, system: str, settings: Mapping[str, Any]) -> None:
    if system != str(platform):
        raise _unusable(reference, platform, f"it is for {logs.printable(system)}")
    if settings.get("OnBuild"):
        raise _unusable(reference, platform, "it has ONBUILD steps, which the lock would not cover")


def _unusable(reference: str, platform: Platform, why: str) -> MatrixError:
    way_out = f"Start from an image of Debian or Ubuntu for {platform.title}, or leave out 'image'."
    return MatrixError([Problem(place_of(reference), f"{reference} cannot be a base: {why}", way_out)])


def _local_tag(content: str) -> str:
    return f"{BASE_TAG_PREFIX}{content[:32]}"


def _output(engine: Engine, image: str, script: str) -> bytes:
    output = io.BytesIO()
    with container(engine, image, ["/bin/sh", "-c", script], ContainerOptions(user="0:0")) as shell:
        shell.run(_SECONDS, output)
    return output.getvalue()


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


def _content_of(details: Mapping[str, Any]) -> str:
    return _content_hash(details["RootFS"]["Layers"], _variables(details))


def _content_hash(layers: Sequence[str], variables: Sequence[str]) -> str:
    """Return a hash of an image's layers and environment variables."""
    return hashlib.sha256(json.dumps([layers, variables]).encode()).hexdigest()
