"""`verify` for each environment: get the image to judge, rebuild, and compare."""

from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from typing import Any

from envbuild import legacy
from envbuild.build.builder import Builder
from envbuild.build.seal import INPUTS_LABEL, Image, built_by
from envbuild.compare.verify import Verification, verify
from envbuild.errors import EnvbuildError, InputError, as_envbuild_error
from envbuild.plan.model import Environment
from envbuild.publish import history
from envbuild.publish.pull import published_image
from envbuild.workspace import Workspace


@dataclass(frozen=True)
class Verified:
    name: str
    image: str
    judged: Image | None = None
    result: Verification | None = None
    error: EnvbuildError | None = None

    @property
    def exit_status(self) -> int:
        return self.error.exit_status if self.error else int(not (self.result and self.result.matches))

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "image": self.image,
            "id": self.judged and self.judged.id,
            "size": self.judged and self.judged.size,
            "checks": [],
            **(asdict(self.result) if self.result else {"matches": False, "error": str(self.error)}),
        }


def verify_environment(
    workspace: Workspace, environment: Environment, registry: str | None, fingerprint: str | None
) -> Verified:
    try:
        workspace.ensure_locked([environment])
        recipe = workspace.recipe(environment)
        with workspace.using_store(), ExitStack() as cleanup:
            if registry:
                image = cleanup.enter_context(published_image(workspace, environment, registry))
            else:
                image = _local_image(workspace, environment)
            if image.labels[INPUTS_LABEL] != recipe.key:
                raise InputError(
                    f"{image.reference} was built by envbuild {legacy.VERSION}, which wrote other bytes",
                    f"Verify it with envbuild {legacy.VERSION}, or build and push it again.",
                )
            result = verify(workspace.engine, workspace.fetcher, recipe, image, fingerprint)
    except (EnvbuildError, OSError) as error:
        return Verified(environment.name, environment.image, error=as_envbuild_error(error))
    return Verified(environment.name, image.reference, image, result)


def _local_image(workspace: Workspace, environment: Environment) -> Image:
    recipe = workspace.recipe(environment)
    if image := built_by(workspace.engine, recipe, "dockerfile"):
        return image
    with closing(Builder(workspace.engine, workspace.fetcher)) as builder:
        image = builder.build(recipe)
    history.note(workspace, environment.image, image)
    return image
