"""Join an environment's published images in one multi-platform index, and move its tag there.

An index is made only of what the immutable tags of the local lock hold, and never of an earlier index. So it
cannot mix two locks, and machines that push at the same time need not know of each other: the last to finish
finds every image.
"""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from envbuild.base.diagnostics import warn
from envbuild.base.platforms import Platform
from envbuild.errors import BuildError
from envbuild.image.archive import digest_of
from envbuild.image.config import INPUTS_LABEL
from envbuild.image.lookup import as_image, why_layers_differ
from envbuild.image.pulled import pulling
from envbuild.plan.model import Environment
from envbuild.publish import names
from envbuild.publish.other_releases import search
from envbuild.publish.policy import warn_of_dropped
from envbuild.publish.result import Index
from envbuild.registry.client import PublishedImage, Repository
from envbuild.registry.manifests import index_of
from envbuild.workspace import Workspace

Inputs = Mapping[Platform, Sequence[str]]
"""For each of an environment's platforms, the keys of the recipes that its image may be built from."""


def push_index(workspace: Workspace, environment: Environment, registry: str, tags: Sequence[str]) -> Index:
    """Publish the index for the local lock, and warn of the platforms that it lacks."""
    moving, variants = names.moving(registry, environment), workspace.plan.every_platform([environment.name])
    repository = workspace.repository(moving.repository, push=True)
    inputs = {one.platform: _possible_keys(workspace, one, registry, repository) for one in variants}
    index = publish_index(repository, registry, environment, inputs, tags)
    warn_of_dropped(moving, index.dropped)
    for one in variants:
        if str(one.platform) not in index.missing:
            continue
        state = f"has no {one.platform} image yet" if index.digest else "still points to its earlier images"
        why = "is not published for this lock" if inputs[one.platform] else "is not locked (`envbuild lock`)"
        waiting = " The tags of --tag wait until it is complete." if tags else ""
        again = "".join(f" --tag {shlex.quote(tag)}" for tag in tags)
        warn(
            "index-incomplete",
            f"{moving} {state}, since {one.platform} {why}.{waiting} To complete it, run "
            f"`envbuild build {one.arguments}` and `envbuild push {one.arguments}{again}`, on any machine.",
        )
    return index


def _possible_keys(
    workspace: Workspace, environment: Environment, registry: str, repository: Repository
) -> list[str]:
    """Return the keys under which the current image may be published, this release's first.

    There are none if the lock is out of date.
    """
    if workspace.why_stale(environment):
        return []
    key = workspace.recipe(environment).key
    if repository.image(names.immutable_tag(environment, key), environment.platform):
        return [key]
    with pulling(workspace.store, f"{environment.image} for its index") as puller, ExitStack() as cleanup:
        found = search(workspace, environment, registry, puller, cleanup).current
    return [key, found.published.labels[INPUTS_LABEL]] if found else [key]


def publish_index(
    repository: Repository, registry: str, environment: Environment, inputs: Inputs, tags: Sequence[str] = ()
) -> Index:
    """Move the environment's tag to an index of the images that are published for `inputs`.

    The tag stays where it is if it would lose one of the environment's platforms. Only a complete index
    gets `tags`.
    """
    moving = names.moving(registry, environment)
    found = _published(repository, registry, environment, inputs)
    while True:
        before = repository.platforms(moving.tag)
        missing = tuple(str(platform) for platform in inputs if platform not in found)
        index = Index(None, tuple(map(str, found)), missing)
        if found and not set(missing) & set(before):
            media_type, text = index_of(
                {platform: image.descriptor for platform, (_, image) in found.items()}
            )
            keys = [key for key, _ in found.values()]
            fixed = []
            if not missing:
                fixed = [
                    names.immutable_index(registry, environment, keys),
                    *names.chosen(registry, environment, tags),
                ]
            for reference in (*fixed, moving):
                repository.tag(reference.tag, media_type, text)
            dropped = tuple(platform for platform in before if platform not in index.platforms)
            images = tuple(image.descriptor.digest for _, image in found.values())
            index = Index(digest_of(text), index.platforms, missing, dropped, tuple(map(str, fixed)), images)
        # Another machine may have completed the index meanwhile, and this one may just have overwritten that.
        if not missing:
            return index
        now = _published(repository, registry, environment, inputs)
        if now == found:
            return index
        found = now


def _published(
    repository: Repository, registry: str, environment: Environment, inputs: Inputs
) -> dict[Platform, tuple[str, PublishedImage]]:
    """Return the recipe's key and the image of each platform that is published."""
    found = {}
    for platform, keys in inputs.items():
        for key in keys:
            reference = names.immutable(registry, environment, key)
            if not (image := repository.image(reference.tag, platform)):
                continue
            if why := _mismatch(image, platform, key):
                raise BuildError(
                    f"{reference} is not the {platform} image that the lock describes: {why}",
                    f"Replace it with `envbuild push {environment.name} --platform {platform} --overwrite`.",
                )
            found[platform] = key, image
            break
    return found


def _mismatch(image: PublishedImage, platform: Platform, key: str) -> str | None:
    if str(image.config) != str(platform):
        return "it is for another platform"
    if image.labels.get(INPUTS_LABEL) != key:
        return "it was built from other inputs"
    return why_layers_differ(as_image(image))
