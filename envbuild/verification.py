"""Verify that an image is reproducible, by rebuilding it without the cache and comparing the two."""

import secrets
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from typing import Any

from envbuild.base.diagnostics import Diagnostic, about, recording, reported
from envbuild.base.platforms import LINUX_AMD64
from envbuild.base.progress import say
from envbuild.build.builder import Builder, stored_image
from envbuild.engine import emulation
from envbuild.errors import EnvbuildError, InputError, as_envbuild_error
from envbuild.image.config import INPUTS_LABEL, SCRATCH_REPOSITORY
from envbuild.image.contents import Difference, differences, read_contents
from envbuild.image.lookup import Image, find_up_to_date
from envbuild.plan.model import Environment
from envbuild.publish.pull import may_be_unpublished, published_image
from envbuild.render.model import Recipe
from envbuild.store.tree_cache import TreeCache
from envbuild.workspace import Workspace


@dataclass(frozen=True)
class Verification:
    """The comparison of an image with its rebuild."""

    rebuilt_id: str
    fingerprint: str
    rebuilt_fingerprint: str
    compared: str
    """What was compared: "id", or "fingerprint" if the engine built the image from the Dockerfile."""
    matches: bool
    differences: tuple[Difference, ...]


@dataclass(frozen=True)
class Verified:
    """The result of verifying one environment: the image (`judged`) and its comparison, or an error."""

    name: str
    image: str
    judged: Image | None = None
    result: Verification | None = None
    error: EnvbuildError | None = None
    platform: str = str(LINUX_AMD64)
    warnings: tuple[Diagnostic, ...] = ()
    allowed_failure: bool = False

    @property
    def exit_status(self) -> int:
        if self.error:
            return 0 if self.allowed_failure else self.error.exit_status
        return 0 if self.result and self.result.matches else 1

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "image": self.image,
            "platform": self.platform,
            "id": self.judged.id if self.judged else None,
            "size": self.judged.size if self.judged else None,
            "checks": [],
            "allowed_failure": self.allowed_failure,
            "warnings": [warning.as_json() for warning in self.warnings],
            **(asdict(self.result) if self.result else {"matches": False, "error": str(self.error)}),
        }


def verify_environment(
    workspace: Workspace, environment: Environment, registry: str | None, fingerprint: str | None
) -> Verified:
    """Rebuild an environment's image without the cache, and compare the rebuild with the existing image.

    If `registry` is given, the existing image is the one published there for the lock. Otherwise it is the
    local one, which is built first if needed. The rebuild never replaces it.

    If `fingerprint` is given, such as one that another machine reported, the rebuild must also have it.
    Errors are returned in the result instead of being raised. Its `exit_status` is 0 only for a match, or
    for an allowed failure that has no image to compare.
    """
    workspace.require_trust()
    verified = Verified(environment.name, environment.image, platform=str(environment.platform))
    with recording(workspace.warnings), about(environment.key):
        try:
            image, result = _verify(workspace, environment, registry, fingerprint)
            verified = replace(verified, image=image.reference, judged=image, result=result)
        except (EnvbuildError, OSError) as error:
            failure = as_envbuild_error(error)
            verified = replace(
                verified, error=failure, allowed_failure=may_be_unpublished(environment, failure)
            )
        return replace(verified, warnings=reported(environment.key))


def _verify(
    workspace: Workspace, environment: Environment, registry: str | None, fingerprint: str | None
) -> tuple[Image, Verification]:
    workspace.ensure_locked([environment])
    recipe = workspace.recipe(environment)
    emulation.require(workspace.engine, environment.platform)
    with workspace.using_store(), ExitStack() as cleanup:
        if registry:
            image = cleanup.enter_context(published_image(workspace, environment, registry))
        else:
            image = _local_image(workspace, environment)
        if image.labels[INPUTS_LABEL] != recipe.key:
            raise InputError(
                f"{image.reference} was built by another release of envbuild, which wrote other bytes",
                "Verify it with that release, or build it with --no-pull and push it again.",
            )
        return image, _compare_with_rebuild(workspace, recipe, image, fingerprint)


def _local_image(workspace: Workspace, environment: Environment) -> Image:
    recipe = workspace.recipe(environment)
    if image := find_up_to_date(workspace.engine, recipe, "dockerfile"):
        return image
    with workspace.building() as builder:
        image = builder.build(recipe)
    workspace.history.record(workspace.engine, environment.image, image)
    return image


def _compare_with_rebuild(
    workspace: Workspace, recipe: Recipe, image: Image, expected: str | None
) -> Verification:
    """Rebuild the recipe without the cache, and return how the rebuild compares with `image`.

    An image that envbuild wrote must have the same ID. One that the engine built from the Dockerfile must
    have the same files. `expected` is a fingerprint that the rebuild must also have.
    """
    engine, store, fetcher = workspace.engine, workspace.store, workspace.fetcher
    by_id = image.method == "direct"
    with ExitStack() as cleanup:
        # Use a temporary folder and tag, so that a bad rebuild cannot replace good results.
        scratch = cleanup.enter_context(store.scratch())
        tag = f"{SCRATCH_REPOSITORY}-{secrets.token_hex(4)}:rebuilt"
        cleanup.callback(engine.untag, tag)
        builder = cleanup.enter_context(
            closing(Builder(engine, store, fetcher, workspace.bases, no_cache=True, scratch=scratch))
        )
        rebuilt = builder.build(recipe, tag)
        say(f"{recipe.image}: reading its files")
        rebuilt_contents = read_contents(engine, rebuilt, stored_image(recipe, fetcher, builder.trees))
    same_bytes = rebuilt.id == image.id
    if same_bytes:
        contents = rebuilt_contents
    else:
        contents = read_contents(engine, image, stored_image(recipe, fetcher, TreeCache(store)))
    found = list(differences(contents, rebuilt_contents, times=by_id))
    if by_id and not same_bytes and not found:
        pairs = zip(image.layer_names, image.layers, rebuilt.layers, strict=False)
        found = [Difference(name, "(tar)", "same files, other bytes") for name, a, b in pairs if a != b]
    if expected not in (None, rebuilt_contents.fingerprint):
        found.append(Difference("(all)", "(fingerprint)", f"{expected} was expected"))
    return Verification(
        rebuilt.id,
        contents.fingerprint,
        rebuilt_contents.fingerprint,
        "id" if by_id else "fingerprint",
        not found and (same_bytes or not by_id),
        tuple(found),
    )
