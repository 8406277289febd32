"""Pull a published image, and verify that it is the one that the lock describes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from envbuild.base import logs
from envbuild.base.diagnostics import notice, warn
from envbuild.base.progress import say
from envbuild.build.pulled import loaded
from envbuild.engine.reference import Reference
from envbuild.errors import BuildError, EnvbuildError, HostError
from envbuild.image.config import INPUTS_LABEL
from envbuild.image.lookup import Image
from envbuild.image.pulled import PulledImage, Puller, pulling
from envbuild.plan.model import Environment
from envbuild.publish import names
from envbuild.publish.attachments import publisher_checks
from envbuild.publish.other_releases import search
from envbuild.publish.result import Transferred
from envbuild.registry.errors import PlatformNotFound, TagNotFound
from envbuild.render.recipe import ENVIRONMENT_LABEL
from envbuild.workspace import Workspace
from envbuild.workspace.editable import record_build
from envbuild.workspace.images import (
    evidence_of,
    forget_pulled_by_tag,
    load_pulled,
    locked_recipe,
    record_pulled_by_tag,
    why_not_current,
)


def pull(
    workspace: Workspace, environment: Environment, registry: str, tag: str | None = None
) -> Transferred:
    """Pull the published image, and give it the environment's local tag. With no engine, the store keeps it.

    If `tag` is given, that tag is pulled, and the image need not match the lock.
    """
    why = None
    with pulling(workspace.store, environment.image) as puller, ExitStack() as cleanup:
        if tag is None:
            pulled = _current(workspace, environment, registry, puller, cleanup, other_releases=True)
        else:
            pulled = _tagged(workspace, environment, registry, puller, tag)
            why = why_not_current(
                workspace, environment, pulled.image, evidence_of(workspace, environment, pulled, cleanup)
            )
        image = _take(workspace, environment, pulled, why)
    return Transferred(
        environment.name,
        environment.image,
        image.id,
        image.size,
        stale=bool(why),
        platform=str(environment.platform),
        tags=(pulled.reference,),
        publisher_checks=publisher_checks(pulled.repository, pulled.published.descriptor)
        if pulled.repository
        else None,
    )


def pull_current(
    workspace: Workspace, environment: Environment, registry: str, *, other_releases: bool
) -> Image:
    """Pull the image for the lock, in place of building it. With `other_releases`, another's may serve."""
    with pulling(workspace.store, environment.image) as puller, ExitStack() as cleanup:
        pulled = _current(workspace, environment, registry, puller, cleanup, other_releases)
        return _take(workspace, environment, pulled, None)


@contextmanager
def published_image(workspace: Workspace, environment: Environment, registry: str) -> Iterator[Image]:
    """Yield the image that was published for the local lock. It is in the engine until the block ends."""
    with pulling(workspace.store, environment.image) as puller, ExitStack() as cleanup:
        pulled = _current(workspace, environment, registry, puller, cleanup, other_releases=True)
        say(f"{environment.image}: pulling {pulled.reference}")
        yield cleanup.enter_context(loaded(workspace.engine, pulled))


def may_be_unpublished(environment: Environment, error: EnvbuildError) -> bool:
    """Return whether `allow_failure` covers an error in getting an image, since a failure is never pushed."""
    return environment.is_allowed(error) or (environment.allow_failure and isinstance(error, TagNotFound))


def _take(
    workspace: Workspace, environment: Environment, pulled: PulledImage, why_stale: str | None
) -> Image:
    """Make a published image the environment's, in the engine or else in the store."""
    say(f"{environment.image}: pulling {pulled.reference}")
    puller = pulled.puller
    if workspace.engine_if_any:
        image = load_pulled(workspace, environment, pulled)
        # A machine with no engine may share this store, and still need the same image.
        if (kept := puller.kept()) and kept.published.id != pulled.published.id:
            puller.forget()
    else:
        image = replace(pulled.image, reference=environment.image, size=puller.keep(pulled))
        notice(
            "pulled-to-store",
            f"No Docker or Podman answers, so {environment.image} is kept in the store. "
            "`envbuild export` reads it there, and the first command that has an engine loads it.",
        )
    if why_stale:
        warn("stale-image", f"{pulled.reference} is stale: {why_stale}")
        record_pulled_by_tag(workspace, image)
    else:
        forget_pulled_by_tag(workspace, environment)
        record_build(workspace, environment, image)
    return image


def _current(
    workspace: Workspace,
    environment: Environment,
    registry: str,
    puller: Puller,
    cleanup: ExitStack,
    other_releases: bool,
) -> PulledImage:
    """Return the image that was published for the local lock, by this release or else by another.

    It is judged before its large layers are downloaded.
    """
    reference = names.immutable(registry, environment, locked_recipe(workspace, environment).key)
    if_wrong = (
        f"Build it here (`envbuild build {environment.arguments} --no-pull`), and tell whoever published it."
    )
    try:
        pulled = _find(workspace, environment, puller, reference)
    except PlatformNotFound as error:
        raise BuildError(error.cause, if_wrong) from error
    if not pulled:
        nothing = f"No {environment.platform} image" if environment.other_platforms else "Nothing"
        absent = TagNotFound(
            f"the registry has no {reference}",
            f"{nothing} is published for this matrix and lock. Run `envbuild build {environment.arguments}`, "
            f"or take the newest with `envbuild pull {environment.arguments} --tag {environment.name}`.",
        )
        if not other_releases:
            raise absent
        return _of_other_release(workspace, environment, registry, puller, cleanup, absent)
    if why := why_not_current(
        workspace, environment, pulled.image, evidence_of(workspace, environment, pulled, cleanup)
    ):
        raise BuildError(f"{reference} is not the image that the lock describes: {why}", if_wrong)
    return pulled


def _of_other_release(
    workspace: Workspace,
    environment: Environment,
    registry: str,
    puller: Puller,
    cleanup: ExitStack,
    absent: TagNotFound,
) -> PulledImage:
    try:
        found = search(workspace, environment, registry, puller, cleanup)
    except (HostError, BuildError) as error:
        cause = f"{absent.cause}, and its other tags were not searched: {error.cause}"
        raise TagNotFound(cause, absent.way_out) from error
    if found.current:
        return found.current
    if not found.nearest:
        raise absent
    reference, why = found.nearest
    raise TagNotFound(
        f"{absent.cause}. Another release of envbuild pushed {reference.tag} for this lock, but {why}",
        f"Run `envbuild build {environment.arguments}`, or take that image as it is with "
        f"`envbuild pull {environment.arguments} --tag {reference.tag}`.",
    )


def _tagged(
    workspace: Workspace, environment: Environment, registry: str, puller: Puller, tag: str
) -> PulledImage:
    """Return the image under a tag that the user gave. Its labels must suit the tag and the environment."""
    meant = names.from_tag(registry, environment, tag)
    # A tag from `push --tag`, such as a part of a commit, may look like the end of an immutable one.
    for reference in dict.fromkeys([meant, replace(meant, tag=tag)]):
        if pulled := _find(workspace, environment, puller, reference):
            labels, promised = pulled.published.labels, names.hash_in(reference.tag, environment)
            has_other_inputs = promised and not labels.get(INPUTS_LABEL, "").startswith(promised)
            if has_other_inputs or labels.get(ENVIRONMENT_LABEL) != environment.name:
                raise BuildError(
                    f"{reference} is not the image of {environment.name} that its tag promises",
                    "Give a tag that `envbuild push` printed for this environment.",
                )
            return pulled
    raise TagNotFound(f"the registry has no {meant}", "Give a tag that `envbuild push` printed.")


def _find(
    workspace: Workspace, environment: Environment, puller: Puller, reference: Reference
) -> PulledImage | None:
    """Return the environment's platform's image under a tag, or None if there is no such tag."""
    repository = workspace.repository(reference.repository)
    published = repository.image(reference.tag, environment.platform)
    if published and str(published.config) == str(environment.platform):
        return puller.image(repository, published, str(reference))
    present = [str(published.config)] if published else repository.platforms(reference.tag)
    if not present:
        return None
    raise PlatformNotFound(
        f"{reference} has no image for {environment.platform}, only for {logs.printable(', '.join(present))}",
        f"Run `envbuild build {environment.arguments}`, or choose another tag or --platform.",
    )
