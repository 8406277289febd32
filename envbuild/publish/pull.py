"""Pull a published image, and verify that it is the one that the lock describes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from envbuild.base import logs
from envbuild.base.diagnostics import warn
from envbuild.base.hashing import digest
from envbuild.base.progress import say
from envbuild.engine import remote
from envbuild.engine.client import Engine
from envbuild.engine.reference import Reference
from envbuild.errors import BuildError, EnvbuildError, HostError
from envbuild.image.config import INPUTS_LABEL
from envbuild.image.evidence import EngineEvidence
from envbuild.image.lookup import Image, inspect_image
from envbuild.plan.model import Environment
from envbuild.publish import names
from envbuild.publish.result import Transferred
from envbuild.render.recipe import ENVIRONMENT_LABEL
from envbuild.workspace import Workspace
from envbuild.workspace.editable import record_build
from envbuild.workspace.images import (
    forget_pulled_by_tag,
    locked_recipe,
    record_pulled_by_tag,
    why_not_current,
)


def pull(
    workspace: Workspace,
    environment: Environment,
    registry: str,
    tag: str | None = None,
    *,
    other_releases: bool = True,
) -> Transferred:
    """Pull the published image, and give it the environment's local tag.

    If `tag` is given, that tag is pulled, and the image need not match the lock. Otherwise the image may be
    one that another release of envbuild pushed, unless `other_releases` is false.
    """
    engine = workspace.engine
    if tag is None:
        pulling = published_image(workspace, environment, registry, other_releases)
    else:
        pulling = _tagged_image(workspace, environment, names.from_tag(registry, environment, tag))
    with workspace.store.exclusive(digest(str(names.moving(registry, environment)))), pulling as image:
        engine.tag(image.engine_id, environment.image)
    local = replace(image, reference=environment.image)
    workspace.history.record(engine, environment.image, local)
    if why := why_not_current(workspace, environment, local):
        warn("stale-image", f"{image.reference} is stale: {why}")
        record_pulled_by_tag(workspace, local)
    else:
        forget_pulled_by_tag(workspace, environment)
        record_build(workspace, environment, local)
    return Transferred(
        environment.name,
        environment.image,
        image.id,
        image.size,
        stale=bool(why),
        platform=str(environment.platform),
        tags=(image.reference,),
    )


@contextmanager
def published_image(
    workspace: Workspace, environment: Environment, registry: str, other_releases: bool = True
) -> Iterator[Image]:
    """Pull and yield the image that was published for the local lock, by this release or else by another.

    The image keeps its registry tag in the engine until the context exits.
    """
    with ExitStack() as cleanup:
        try:
            image = _pull_current(
                workspace, environment, registry, locked_recipe(workspace, environment).key, cleanup
            )
        except remote.TagNotFound as absent:
            if not other_releases:
                raise
            inputs = _inputs_of_other_release(workspace, environment, registry, absent, cleanup)
            image = _pull_current(workspace, environment, registry, inputs, cleanup)
        yield image


def may_be_unpublished(environment: Environment, error: EnvbuildError) -> bool:
    """Return whether `allow_failure` covers an error in getting an image, since a failure is never pushed."""
    return environment.is_allowed(error) or (
        environment.allow_failure and isinstance(error, remote.TagNotFound)
    )


def _inputs_of_other_release(
    workspace: Workspace, environment: Environment, registry: str, absent: HostError, cleanup: ExitStack
) -> str:
    # The registry's client is slow to import, and an image of this release is found without it.
    from envbuild.publish.other_releases import search

    try:
        found = cleanup.enter_context(search(workspace, environment, registry))
    except HostError as error:
        cause = f"{absent.cause}, and its other tags were not searched: {error.cause}"
        raise remote.TagNotFound(cause, absent.way_out) from error
    if found.inputs:
        return found.inputs
    if not found.nearest:
        raise absent
    reference, why = found.nearest
    raise remote.TagNotFound(
        f"{absent.cause}. Another release of envbuild pushed {reference.tag} for this lock, but {why}",
        f"Run `envbuild build {environment.arguments}`, or take that image as it is with "
        f"`envbuild pull {environment.arguments} --tag {reference.tag}`.",
    )


def _pull_current(
    workspace: Workspace, environment: Environment, registry: str, inputs: str, cleanup: ExitStack
) -> Image:
    """Pull the image under an immutable tag. Raise BuildError unless it is current."""
    engine, reference = workspace.engine, names.immutable(registry, environment, inputs)
    nothing = f"No {environment.platform} image" if environment.other_platforms else "Nothing"
    way_out = (
        f"{nothing} is published for this matrix and lock. Run `envbuild build {environment.arguments}`, "
        f"or take the newest with `envbuild pull {environment.arguments} --tag {environment.name}`."
    )
    if_wrong = (
        f"Build it here (`envbuild build {environment.arguments} --no-pull`), and tell whoever published it."
    )
    cleanup.enter_context(remote.temporary_tag(engine, reference))
    try:
        image = _fetch(engine, environment, reference, way_out)
    except remote.PlatformNotFound as error:
        raise BuildError(error.cause, if_wrong) from error
    if why := why_not_current(workspace, environment, image, EngineEvidence(engine, image)):
        engine.untag(str(reference))
        raise BuildError(f"{reference} is not the image that the lock describes: {why}", if_wrong)
    return image


@contextmanager
def _tagged_image(workspace: Workspace, environment: Environment, reference: Reference) -> Iterator[Image]:
    """Pull and yield the image under a tag that the user gave."""
    engine, reference = workspace.engine, _for_platform(workspace, environment, reference)
    # Podman would take the local tag NAME:ENV for a short form of REGISTRY/NAME:ENV, and not add it. So the
    # image waits for its local tag under a third one.
    waiting = replace(reference, tag=f"pulling-{digest(environment.image)[:16]}")
    with remote.temporary_tag(engine, waiting):
        with remote.temporary_tag(engine, reference):
            image = _pull_by_tag(workspace, environment, reference)
            engine.tag(image.engine_id, str(waiting))
        yield image


def _for_platform(workspace: Workspace, environment: Environment, reference: Reference) -> Reference:
    """Return what to pull for a tag that may hold an index.

    Most engines take one image out of an index. containerd's store keeps the index itself, and then gives
    each command the host's image from it. So that store is given the image's own immutable tag.
    """
    if not environment.other_platforms or not workspace.engine.uses_containerd_store:
        return reference
    repository = workspace.repository(reference.repository)
    image = repository.image(reference.tag, environment.platform)
    if not image or str(image.config) != str(environment.platform):
        if present := repository.platforms(reference.tag):
            raise _no_image_for(environment, reference, present)
        return reference
    if (found := repository.manifest(reference.tag)) and found.manifest.config:
        return reference
    inputs = image.labels.get(INPUTS_LABEL, "")
    own_tag = names.immutable_tag(environment, inputs)
    if not inputs.isalnum() or repository.image(own_tag, environment.platform) != image:
        raise BuildError(
            f"the {environment.platform} image of {reference} is no longer under its immutable tag",
            f"Have it pushed again, or pull it with `docker pull --platform {environment.platform}`.",
        )
    return replace(reference, tag=own_tag)


def _no_image_for(environment: Environment, reference: Reference, present: Sequence[str]) -> HostError:
    only = f", only for {logs.printable(', '.join(present))}" if present else ""
    return remote.PlatformNotFound(
        f"{reference} has no image for {environment.platform}{only}",
        f"Run `envbuild build {environment.arguments}`, or choose another tag or --platform.",
    )


def _pull_by_tag(workspace: Workspace, environment: Environment, reference: Reference) -> Image:
    """Pull the image with this tag, and check that its labels agree with the tag and the environment."""
    image = _fetch(workspace.engine, environment, reference, "Give a tag that `envbuild push` printed.")
    promised = names.hash_in(reference.tag, environment)
    has_other_inputs = promised and not image.labels.get(INPUTS_LABEL, "").startswith(promised)
    if has_other_inputs or image.labels.get(ENVIRONMENT_LABEL) != environment.name:
        raise BuildError(
            f"{reference} is not the image of {environment.name} that its tag promises",
            "Give a tag that `envbuild push` printed for this environment.",
        )
    return image


def _fetch(engine: Engine, environment: Environment, reference: Reference, if_absent: str) -> Image:
    say(f"{environment.image}: pulling {reference}")
    try:
        remote.pull(engine, reference, environment.platform)
    except remote.TagNotFound as error:
        raise remote.TagNotFound(error.cause, if_absent) from error
    except remote.PlatformNotFound as error:
        raise _no_image_for(environment, reference, remote.platforms_of(engine, reference)) from error
    details, image = engine.image(str(reference)), inspect_image(engine, str(reference))
    if not details or not image:
        raise remote.failure("pull", reference, "the engine stopped before it had the image")
    # If the tag holds a single image, some engines only warn that it is for another platform.
    if (actual := f"{details.get('Os')}/{details.get('Architecture')}") != str(environment.platform):
        raise _no_image_for(environment, reference, [actual])
    return image
