"""The result of pushing or pulling one environment."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from envbuild.check.result import Outcome
from envbuild.errors import EnvbuildError, as_envbuild_error
from envbuild.plan.model import Environment


@dataclass(frozen=True)
class Transferred(Outcome):
    """The outcome of a push or a pull. Only a push sets `digest`, `layers` and `uploaded`."""

    tags: tuple[str, ...] = ()
    """The image's references in the registry."""
    digest: str | None = None
    layers: int | None = None
    uploaded: int | None = None

    def as_json(self) -> dict[str, Any]:
        pushed = {"digest": self.digest, "layers": self.layers, "uploaded": self.uploaded}
        return super().as_json() | {"tags": list(self.tags)} | (pushed if self.digest else {})


def each(
    environments: Iterable[Environment], transfer: Callable[[Environment], Transferred]
) -> list[Transferred]:
    """Push or pull each environment, and return the results. One failure does not stop the others."""
    results = []
    for environment in environments:
        try:
            results.append(transfer(environment))
        except (EnvbuildError, OSError) as error:
            results.append(Transferred(environment.name, environment.image, error=as_envbuild_error(error)))
    return results
