"""`verify` for each environment: get the image to judge, rebuild, and compare."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any

from envbuild.build.builder import Builder
from envbuild.build.seal import Image
from envbuild.compare.verify import Verification, verify
from envbuild.errors import EnvbuildError, as_envbuild_error
from envbuild.plan.model import Environment
from envbuild.publish import address, transfer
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
        with ExitStack() as cleanup:
            if registry:
                reference = address.immutable(registry, environment, recipe.key)
                cleanup.enter_context(transfer.borrowed(workspace.engine, reference))
                image = published_image(workspace, environment, registry)
            else:
                image = Builder(workspace.engine, workspace.fetcher).build(recipe)
            result = verify(workspace.engine, workspace.fetcher, recipe, image, fingerprint)
    except (EnvbuildError, OSError) as error:
        return Verified(environment.name, environment.image, error=as_envbuild_error(error))
    return Verified(environment.name, image.reference, image, result)
