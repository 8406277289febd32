"""Find the image that another release of envbuild published for an environment.

Its tag holds a hash that only that release can compute. So the environment's tags are listed, and each image
is judged by what it records, which is read from the registry as far as it can be.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from envbuild.engine.reference import Reference
from envbuild.image.config import INPUTS_LABEL
from envbuild.image.lookup import as_image, why_layers_differ
from envbuild.image.pulled import PulledImage, Puller
from envbuild.plan.model import Environment
from envbuild.publish import names
from envbuild.registry.client import PublishedImage, Repository
from envbuild.workspace import Workspace
from envbuild.workspace.images import Judge, evidence_of, is_of_this_release


@dataclass(frozen=True)
class Search:
    """The result of looking through a registry for another release's image."""

    current: PulledImage | None
    nearest: tuple[Reference, str] | None = None
    """Without a current image, one with the same lock, and why it is not current."""


def search(
    workspace: Workspace, environment: Environment, registry: str, puller: Puller, cleanup: ExitStack
) -> Search:
    """Return the result. An image that had to be loaded stays in the engine until `cleanup` ends."""
    repository = workspace.repository(names.moving(registry, environment).repository)
    nearest = None
    with Judge(workspace, environment) as judge:
        for reference, published in _candidates(repository, registry, environment):
            image = as_image(published, str(reference))
            if is_of_this_release(image) or why_layers_differ(image):
                continue
            pulled = puller.image(repository, published, str(reference))
            evidence = evidence_of(workspace, environment, pulled, cleanup)
            if not (why := judge.why_not_current(image, evidence)):
                return Search(pulled)
            if not nearest and judge.has_same_lock(image, evidence):
                nearest = reference, why
    return Search(None, nearest)


def _candidates(
    repository: Repository, registry: str, environment: Environment
) -> Iterator[tuple[Reference, PublishedImage]]:
    """Yield the images under the environment's immutable tags, starting with that of its newest push."""

    def tags() -> Iterator[str]:
        if newest := repository.image(environment.name, environment.platform):
            yield names.immutable_tag(environment, newest.labels.get(INPUTS_LABEL, ""))
        yield from repository.tags()

    seen = set()
    for tag in tags():
        promised = names.hash_in(tag, environment)
        if not promised or tag in seen:
            continue
        seen.add(tag)
        published = repository.image(tag, environment.platform)
        if published and published.labels.get(INPUTS_LABEL, "").startswith(promised):
            yield names.immutable(registry, environment, promised), published
