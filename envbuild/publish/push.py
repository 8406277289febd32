"""Publish checked images under their immutable tags, then move the environment's other tags to them."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from envbuild.base import logs
from envbuild.base.diagnostics import about, notice, recording, warn
from envbuild.base.hashing import digest
from envbuild.base.progress import say
from envbuild.base.threads import ThreadPool
from envbuild.check.record import VerdictRecord
from envbuild.check.result import CheckResult
from envbuild.engine.reference import Reference
from envbuild.errors import BuildError, EnvbuildError, HostError, as_envbuild_error
from envbuild.image.config import INPUTS_LABEL
from envbuild.image.lookup import Image
from envbuild.migrate.verdicts import migrate_verdicts
from envbuild.plan.model import Environment
from envbuild.publish import attachments, names
from envbuild.publish.blobs import LayerPusher, verify_blobs
from envbuild.publish.compression import COMPRESSIONS
from envbuild.publish.local import LocalImage, open_local
from envbuild.publish.policy import Policy, check_publishable, warn_of_dropped, warn_of_mounted_data
from envbuild.publish.result import Transferred, each, failed
from envbuild.registry.client import PublishedImage, Repository
from envbuild.registry.errors import AccessDenied, TagFixed
from envbuild.registry.manifests import Descriptor, describe, manifest_of
from envbuild.render.left_out import name_left_out
from envbuild.workspace import Workspace


@dataclass(frozen=True)
class Destination:
    """Where and how images are published."""

    registry: str
    tags: Sequence[str] = ()
    """The tags that an image gets besides envbuild's own. {env} stands for the environment's name."""
    compression: str | None = None
    """By default gzip, or whatever an image that is published already has."""


class _Stored(NamedTuple):
    """A manifest that is in the registry."""

    manifest: Descriptor
    text: bytes


def push(
    workspace: Workspace, environment: Environment, to: Destination, policy: Policy, *, every_platform: bool
) -> list[Transferred]:
    """Publish the environment's current image, and return a result for each image that was tried.

    With `every_platform`, publish its current images for all platforms that have one here.
    """
    workspace.require_trust()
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
        with suppress(EnvbuildError), open_local(workspace, one):
            found.append(one)
    return found


def _push_image(
    workspace: Workspace, environment: Environment, to: Destination, policy: Policy
) -> Transferred:
    """Publish one platform's current image, if the policy allows it."""
    moving = names.moving(to.registry, environment)
    with ExitStack() as cleanup:
        cleanup.enter_context(workspace.store.exclusive(digest(str(moving))))
        try:
            local = cleanup.enter_context(open_local(workspace, environment))
            results = _check_results(workspace, environment, local.image, policy)
        except EnvbuildError as error:
            return failed(environment, error, is_allowed=environment.is_allowed(error))
        image, repository = local.image, workspace.repository(moving.repository, push=True)
        immutable = names.immutable(to.registry, environment, image.labels[INPUTS_LABEL])
        say(f"{environment.image}: pushing {immutable}")
        beside = ThreadPool(1)
        # The SBOM may be waiting for a download, and Ctrl-C must not.
        cleanup.push(lambda kind, *_: beside.shutdown(wait=kind is not KeyboardInterrupt))
        prepared = beside.submit(attachments.prepare, workspace, environment, image.id, results)

        def published() -> _Stored | None:
            if policy.overwrite or not (found := _same_image(repository, environment, local, immutable)):
                return None
            _check_published(workspace, repository, found, to, immutable)
            return _Stored(found.descriptor, found.manifest_text)

        found = published()
        stored, uploaded = (
            (found, 0) if found else _upload(workspace, local, repository, to, environment.image)
        )
        attach = partial(attachments.attach_all, repository, prepared=prepared.result())
        attached = attach(stored.manifest)
        # Another machine may have been quicker, so look again at the last moment.
        if not found and (found := published()) and found != stored:
            stored, attached = found, attach(found.manifest)
        # Everything is in the registry now, so an interrupted push leaves every tag on a complete image.
        if not found:
            repository.tag(immutable.tag, stored.manifest.media_type, stored.text)
        tags = [immutable]
        if not environment.other_platforms:  # Otherwise the other tags go to the index.
            tags = _move_tags(repository, environment, to, immutable, stored)
    return Transferred(
        environment.name,
        environment.image,
        image.id,
        image.size,
        results,
        platform=str(environment.platform),
        tags=tuple(map(str, tags)),
        digest=stored.manifest.digest,
        layers=len(image.layers),
        uploaded=uploaded,
        attachments=attached,
    )


def _check_results(
    workspace: Workspace, environment: Environment, image: Image, policy: Policy
) -> tuple[CheckResult, ...]:
    """Return the results of the image's checks, or raise an error if it may not be pushed."""
    warn_of_mounted_data(environment)
    name_left_out(workspace.recipe(environment).left_out)
    locked = workspace.lock[environment.key]
    migrate_verdicts(workspace.store, environment, locked, image.id)
    record = VerdictRecord(workspace.store, environment, locked, image.id)
    for caveat in check_publishable(environment, record.results, record.never_ran, policy):
        warn("check-not-passed", f"{environment.image}: {logs.printable(caveat)}")
    return record.results


def _upload(
    workspace: Workspace, local: LocalImage, repository: Repository, to: Destination, title: str
) -> tuple[_Stored, int]:
    """Store the image under its digest, and return it with the number of layers that were sent."""
    compression = COMPRESSIONS[to.compression or "gzip"]
    # This is small, and shows whether the user may push before any layer is compressed.
    config = repository.put_blob(compression.config_type, local.config)
    pusher = LayerPusher(repository, workspace.store, local, compression, title)
    text = manifest_of(compression.manifest_type, config, pusher.push())
    manifest = describe(compression.manifest_type, text)
    repository.tag(manifest.digest, manifest.media_type, text)
    return _Stored(manifest, text), len(pusher.uploaded)


def _same_image(
    repository: Repository, environment: Environment, local: LocalImage, immutable: Reference
) -> PublishedImage | None:
    """Return what is published under the immutable tag, and raise BuildError if that is another image.

    Most registries let any tag be overwritten, so envbuild has to check.
    """
    try:
        published = repository.image(immutable.tag, environment.platform)
    except AccessDenied:
        # Some registries deny all reading until the repository exists, which its first blob brings about.
        repository.put_blob("application/octet-stream", local.config)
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
    if published and published.id != local.image.id:
        raise BuildError(
            f"{immutable} is published already, as {published.id}; the image here is {local.image.id}",
            f"`envbuild verify {environment.arguments} --registry ...` shows whether their files differ. "
            "Keep the published one, or replace it with --overwrite.",
        )
    return published


def _check_published(
    workspace: Workspace,
    repository: Repository,
    published: PublishedImage,
    to: Destination,
    immutable: Reference,
) -> None:
    """Check a manifest with the image's ID, which is kept so that its digest and its signatures stay good."""
    try:
        verify_blobs(repository, workspace.store, published, str(immutable))
    except BuildError as error:
        raise BuildError(error.cause, "Replace it with --overwrite.") from error
    if to.compression and not all(map(COMPRESSIONS[to.compression].is_format_of, published.layers)):
        notice(
            "compression-kept",
            f"{immutable} is published already, without {to.compression}. --overwrite would replace it, "
            "under another digest.",
        )


def _move_tags(
    repository: Repository, environment: Environment, to: Destination, immutable: Reference, stored: _Stored
) -> list[Reference]:
    """Move the other tags to the image, and return all its references."""
    set_tag = partial(repository.tag, media_type=stored.manifest.media_type, text=stored.text)
    fixed = [immutable, *names.chosen(to.registry, environment, to.tags)]
    for reference in fixed[1:]:
        set_tag(reference.tag)
    moving, before = names.moving(to.registry, environment), []
    with suppress(HostError):  # Whatever the tag held, it may be replaced.
        before = repository.platforms(moving.tag)
    try:
        set_tag(moving.tag)
    except TagFixed as error:
        way_out = f"{error.way_out} The image is published as {', '.join(map(str, fixed))}."
        raise TagFixed(error.cause, way_out) from error
    warn_of_dropped(moving, [name for name in before if name != str(environment.platform)])
    return [moving, *fixed]
