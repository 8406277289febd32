"""Publish checked images under their immutable tags, then move the environment's other tags to them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from envbuild.base import logs
from envbuild.base.diagnostics import about, notice, recording, warn
from envbuild.base.hashing import digest
from envbuild.base.progress import say
from envbuild.base.threads import ThreadPool
from envbuild.check.record import VerdictRecord
from envbuild.check.result import CheckResult
from envbuild.engine.reference import Reference
from envbuild.errors import BuildError, EnvbuildError, HostError, as_envbuild_error
from envbuild.image.config import INPUTS_LABEL, canonical_config
from envbuild.image.lookup import Image
from envbuild.migrate.verdicts import migrate_verdicts
from envbuild.plan.model import Environment
from envbuild.publish import attachments, names
from envbuild.publish.blobs import LayerPusher
from envbuild.publish.compression import COMPRESSIONS
from envbuild.publish.layers import Layers
from envbuild.publish.policy import Policy, check_publishable, warn_of_dropped, warn_of_mounted_data
from envbuild.publish.result import Transferred, each, failed
from envbuild.registry.client import PublishedImage, Repository
from envbuild.registry.errors import AccessDenied, TagFixed
from envbuild.registry.manifests import Descriptor, describe, manifest_of
from envbuild.render.left_out import name_left_out
from envbuild.workspace import Workspace
from envbuild.workspace.images import current_image, is_current, own_image


@dataclass(frozen=True)
class Destination:
    """Where and how images are published."""

    registry: str
    tags: Sequence[str] = ()
    """The tags that an image gets besides envbuild's own. {env} stands for the environment's name."""
    compression: str | None = None
    """By default gzip, or whatever an image that is published already has."""


def push(
    workspace: Workspace, environment: Environment, to: Destination, policy: Policy, *, every_platform: bool
) -> list[Transferred]:
    """Publish the environment's current image, and return a result for each image that was tried.

    With `every_platform`, publish its current images for all platforms that have one here.
    """
    workspace.require_trust()
    with workspace.using_store():
        images = _built_here(workspace, environment) if every_platform and environment.other_platforms else []
        results = each(images or [environment], lambda one: _push_image(workspace, one, to, policy))
    if not environment.other_platforms or any(result.error for result in results):
        return results
    from envbuild.publish.index import push_index

    try:
        with about(environment.key), recording() as of_index:
            index = push_index(workspace, environment, to.registry, to.tags)
    except (EnvbuildError, OSError) as error:
        return [replace(result, error=as_envbuild_error(error)) for result in results]
    moved = (str(names.moving(to.registry, environment)),) if index.digest else ()
    return [
        replace(one, tags=(*moved, *one.tags, *index.tags), index=index, warnings=(*one.warnings, *of_index))
        for one in results
    ]


def _built_here(workspace: Workspace, environment: Environment) -> list[Environment]:
    """Return the environment on those of its platforms whose current image this machine has."""
    found = []
    for one in workspace.plan.every_platform([environment.name]):
        # If there is none at all, pushing the default platform reports why.
        with suppress(EnvbuildError):
            if is_current(workspace, one, own_image(workspace, one)):
                found.append(one)
    return found


def _push_image(
    workspace: Workspace, environment: Environment, to: Destination, policy: Policy
) -> Transferred:
    """Publish one platform's current image, if the policy allows it."""
    try:
        image, results = _publishable(workspace, environment, policy)
    except EnvbuildError as error:
        return failed(environment, error, is_allowed=environment.is_allowed(error))
    immutable = names.immutable(to.registry, environment, image.labels[INPUTS_LABEL])
    moving = names.moving(to.registry, environment)
    others = [] if environment.other_platforms else names.chosen(to.registry, environment, to.tags)
    repository = workspace.repository(moving.repository, push=True)
    with workspace.store.exclusive(digest(str(moving))), ThreadPool(1) as beside:
        say(f"{environment.image}: pushing {immutable}")
        published = None if policy.overwrite else _same_image(repository, environment, image, immutable)
        prepared = beside.submit(attachments.prepare, workspace, environment, image.id, results)
        if published:
            manifest, text, uploaded = published.descriptor, published.manifest_text, 0
            _say_if_other_compression(published, to, immutable)
        else:
            manifest, text, uploaded = _upload(workspace, environment, image, repository, to)
            if not policy.overwrite:
                # Another machine may have been quicker.
                _same_image(repository, environment, image, immutable)
        attached = attachments.attach_all(repository, manifest, prepared.result())
        # Everything is in the registry now, so an interrupted push leaves every tag on a complete image.
        for reference in (immutable, *others):
            repository.tag(reference.tag, manifest.media_type, text)
        if not environment.other_platforms:
            try:
                _move(repository, environment, moving, manifest, text)
            except TagFixed as error:
                published_as = ", ".join(map(str, (immutable, *others)))
                raise TagFixed(
                    error.cause, f"{error.way_out} The image is published as {published_as}."
                ) from error
    tags = (immutable,) if environment.other_platforms else (moving, immutable, *others)
    return Transferred(
        environment.name,
        environment.image,
        image.id,
        image.size,
        results,
        platform=str(environment.platform),
        tags=tuple(map(str, tags)),
        digest=manifest.digest,
        layers=len(image.layers),
        uploaded=uploaded,
        attachments=attached,
    )


def _publishable(
    workspace: Workspace, environment: Environment, policy: Policy
) -> tuple[Image, tuple[CheckResult, ...]]:
    """Return the current image with the results of its checks, or raise an error if it may not be pushed."""
    image = current_image(workspace, environment)
    warn_of_mounted_data(environment)
    name_left_out(workspace.recipe(environment).left_out)
    locked = workspace.lock[environment.key]
    migrate_verdicts(workspace.store, environment, locked, image.id)
    record = VerdictRecord(workspace.store, environment, locked, image.id)
    for caveat in check_publishable(environment, record.results, record.never_ran, policy):
        warn("check-not-passed", f"{environment.image}: {logs.printable(caveat)}")
    return image, record.results


def _upload(
    workspace: Workspace, environment: Environment, image: Image, repository: Repository, to: Destination
) -> tuple[Descriptor, bytes, int]:
    """Store the image under its digest. Return its manifest, with the text, and the count of layers sent."""
    compression = COMPRESSIONS[to.compression or "gzip"]
    # This is small, and shows whether the user may push before any layer is compressed.
    config = repository.put_blob(compression.config_type, _config_of(image, environment))
    with Layers(workspace, environment, image) as layers:
        pusher = LayerPusher(repository, workspace.store, layers, compression, environment.image)
        text = manifest_of(compression.manifest_type, config, pusher.push(image.layers))
    manifest = describe(compression.manifest_type, text)
    repository.put(manifest.digest, manifest.media_type, text)
    return manifest, text, len(pusher.uploaded)


def _config_of(image: Image, environment: Environment) -> bytes:
    """Return the config byte for byte. An image is current only if its ID is the digest of this."""
    return canonical_config(image.settings, image.layers, environment.platform)


def _same_image(
    repository: Repository, environment: Environment, image: Image, immutable: Reference
) -> PublishedImage | None:
    """Return what is published under the immutable tag, and raise BuildError if that is another image.

    Most registries let any tag be overwritten, so envbuild has to check.
    """
    try:
        published = repository.image(immutable.tag, environment.platform)
    except AccessDenied:
        # Some registries deny all reading until the repository exists, which its first blob brings about.
        repository.put_blob("application/octet-stream", _config_of(image, environment))
        try:
            published = repository.image(immutable.tag, environment.platform)
        except AccessDenied as error:
            raise HostError(
                f"{error.cause}, so envbuild cannot tell whether {immutable.tag} is published already",
                f"{error.way_out} If you may only push, --overwrite does so without looking.",
            ) from error
    if not published and repository.digest_of(immutable.tag):
        raise BuildError(
            f"{immutable} is published already, with no image for {environment.platform}",
            "Replace it with --overwrite.",
        )
    if published and published.id != image.id:
        raise BuildError(
            f"{immutable} is published already, as {published.id}; the image here is {image.id}",
            f"`envbuild verify {environment.arguments} --registry ...` shows whether their files differ. "
            "Keep the published one, or replace it with --overwrite.",
        )
    return published


def _say_if_other_compression(published: PublishedImage, to: Destination, immutable: Reference) -> None:
    if to.compression and not all(map(COMPRESSIONS[to.compression].is_format_of, published.layers)):
        notice(
            "compression-kept",
            f"{immutable} is published already, without {to.compression}. --overwrite would replace it, "
            "under another digest.",
        )


def _move(
    repository: Repository, environment: Environment, moving: Reference, manifest: Descriptor, text: bytes
) -> None:
    before = []
    with suppress(HostError):  # Whatever the tag held, it may be replaced.
        before = repository.platforms(moving.tag)
    repository.tag(moving.tag, manifest.media_type, text)
    warn_of_dropped(moving, [name for name in before if name != str(environment.platform)])
