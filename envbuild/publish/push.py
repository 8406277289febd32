"""Publish checked images under their immutable tags, then move the environment's tag to them."""

from contextlib import suppress
from dataclasses import replace

from envbuild.base import logs
from envbuild.base.diagnostics import about, recording, warn
from envbuild.base.hashing import digest
from envbuild.base.progress import say
from envbuild.check.record import VerdictRecord
from envbuild.check.result import CheckResult
from envbuild.engine import remote
from envbuild.engine.reference import Reference
from envbuild.errors import BuildError, EnvbuildError, HostError, as_envbuild_error
from envbuild.image.config import INPUTS_LABEL
from envbuild.image.lookup import Image, as_image, inspect_image
from envbuild.migrate.verdicts import migrate_verdicts
from envbuild.plan.model import Environment
from envbuild.publish import names
from envbuild.publish.policy import Policy, check_publishable, warn_of_dropped, warn_of_mounted_data
from envbuild.publish.result import Transferred, each, failed
from envbuild.render.left_out import name_left_out
from envbuild.workspace import Workspace
from envbuild.workspace.images import current_image, is_current, own_image


def push(
    workspace: Workspace, environment: Environment, registry: str, policy: Policy, *, every_platform: bool
) -> list[Transferred]:
    """Publish the environment's current image, and return a result for each image that was tried.

    With `every_platform`, publish its current images for all platforms that have one here.
    """
    workspace.require_trust()
    images = _built_here(workspace, environment) if every_platform and environment.other_platforms else []
    results = each(images or [environment], lambda one: _push_image(workspace, one, registry, policy))
    if not environment.other_platforms or any(result.error for result in results):
        return results
    # The registry's client is slow to import, and an environment with one platform does not need it.
    from envbuild.publish.index import push_index

    try:
        with about(environment.key), recording() as of_index:
            index = push_index(workspace, environment, registry)
    except (EnvbuildError, OSError) as error:
        return [replace(result, error=as_envbuild_error(error)) for result in results]
    moved = (str(names.moving(registry, environment)),) if index.digest else ()
    return [
        replace(one, tags=(*moved, *one.tags, *index.tags), index=index, warnings=(*one.warnings, *of_index))
        for one in results
    ]


def _built_here(workspace: Workspace, environment: Environment) -> list[Environment]:
    """Return the environment on those of its platforms whose current image the engine has."""
    found = []
    for one in workspace.plan.every_platform([environment.name]):
        # If there is none at all, pushing the default platform reports why.
        with suppress(EnvbuildError):
            if is_current(workspace, one, own_image(workspace, one)):
                found.append(one)
    return found


def _push_image(workspace: Workspace, environment: Environment, registry: str, policy: Policy) -> Transferred:
    """Publish one platform's current image, if the policy allows it."""
    engine = workspace.engine
    try:
        image, results = _publishable(workspace, environment, policy)
    except EnvbuildError as error:
        return failed(environment, error, is_allowed=environment.is_allowed(error))
    immutable = names.immutable(registry, environment, image.labels[INPUTS_LABEL])
    moving = names.moving(registry, environment)
    with workspace.store.exclusive(digest(str(moving))):
        if not policy.overwrite:
            _refuse_to_replace(workspace, environment, image, immutable)
        say(f"{environment.image}: pushing {immutable}")
        # In this order, an interrupted push leaves the environment's tag on a complete, older image.
        pushed = remote.push(engine, image.engine_id, immutable)
        if not environment.other_platforms:
            before = remote.platforms_of(engine, moving)
            remote.push(engine, image.engine_id, moving)
            warn_of_dropped(moving, [name for name in before if name != str(environment.platform)])
    return Transferred(
        environment.name,
        environment.image,
        image.id,
        image.size,
        results,
        platform=str(environment.platform),
        tags=(str(immutable),) if environment.other_platforms else (str(moving), str(immutable)),
        digest=pushed.digest,
        layers=len(image.layers),
        uploaded=pushed.uploaded,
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


def _refuse_to_replace(
    workspace: Workspace, environment: Environment, image: Image, immutable: Reference
) -> None:
    """Raise BuildError if a different image is already published under the immutable tag.

    Registries let any tag be overwritten, so envbuild has to check. It does so by pulling, which every engine
    can do and which downloads no layers if the image is the same.
    """
    engine = workspace.engine
    with remote.temporary_tag(engine, immutable):
        try:
            remote.pull(engine, immutable, environment.platform)
            published = inspect_image(engine, str(immutable))
        except remote.TagNotFound:
            return
        except remote.AccessDenied:
            published = _published_for_pusher(workspace, environment, immutable)
        except remote.PlatformNotFound as error:
            raise BuildError(
                f"{immutable} is published already, with no image for {environment.platform}",
                "Replace it with --overwrite.",
            ) from error
    if published and published.id != image.id:
        raise BuildError(
            f"{immutable} is published already, as {published.id}; the image here is {image.id}",
            f"`envbuild verify {environment.arguments} --registry ...` shows whether their files differ. "
            "Keep the published one, or replace it with --overwrite.",
        )


def _published_for_pusher(
    workspace: Workspace, environment: Environment, immutable: Reference
) -> Image | None:
    """Return the image under a tag that the engine may not pull, or None if the registry says it has none."""
    try:
        found = workspace.repository(immutable.repository, push=True).image(
            immutable.tag, environment.platform
        )
    except HostError as error:
        raise HostError(
            f"{error.cause}, so envbuild cannot tell whether {immutable.tag} is published already",
            f"{error.way_out} If you may only push, --overwrite does so without looking.",
        ) from error
    return as_image(found, str(immutable)) if found else None
