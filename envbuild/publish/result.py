"""The result of pushing or pulling one environment."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from envbuild.base.diagnostics import about, reported
from envbuild.check.result import Outcome
from envbuild.errors import EnvbuildError, as_envbuild_error
from envbuild.plan.model import Environment

if TYPE_CHECKING:
    from envbuild.publish.check_results import Claim


@dataclass(frozen=True)
class Index:
    """What became of the tag of an environment that has several platforms."""

    digest: str | None
    """The digest of the index that the tag was moved to, or None if it was not moved."""
    platforms: tuple[str, ...]
    """The platforms that are published for the lock."""
    missing: tuple[str, ...]
    """Those that are not."""
    dropped: tuple[str, ...] = ()
    """Those that the tag had, and that the matrix does not list."""
    tags: tuple[str, ...] = ()
    """The index's immutable reference and those of `--tag`, which it gets once it is complete."""
    images: tuple[str, ...] = ()
    """The digests of the manifests in the index that the tag was moved to."""

    def as_json(self) -> dict[str, Any]:
        fields = {"digest": self.digest, "platforms": list(self.platforms), "missing": list(self.missing)}
        return fields | {"images": list(self.images)} if self.digest else fields


@dataclass(frozen=True)
class Transferred(Outcome):
    """The outcome of a push or a pull. Only a push sets `digest` and the fields after it."""

    tags: tuple[str, ...] = ()
    """The image's references in the registry."""
    digest: str | None = None
    layers: int | None = None
    uploaded: int | None = None
    attachments: Mapping[str, str] = field(default_factory=dict)
    """The digest of each attached document's manifest, by the document's title."""
    index: Index | None = None
    publisher_checks: "tuple[Claim, ...] | None" = None
    """What the publisher of a pulled image says of its checks, if anything. Nothing verifies it."""

    def as_json(self) -> dict[str, Any]:
        fields = super().as_json() | {"tags": list(self.tags)}
        if self.digest:
            fields |= {"digest": self.digest, "layers": self.layers, "uploaded": self.uploaded}
            fields["attachments"] = dict(self.attachments)
            if self.index:
                fields["index"] = self.index.as_json()
        if self.publisher_checks is not None:
            fields["publisher_checks"] = [claim.model_dump() for claim in self.publisher_checks]
        return fields


def failed(environment: Environment, error: EnvbuildError, *, is_allowed: bool) -> Transferred:
    platform = str(environment.platform)
    return Transferred(
        environment.name, environment.image, error=error, platform=platform, allowed_failure=is_allowed
    )


def each(
    environments: Iterable[Environment],
    transfer: Callable[[Environment], Transferred],
    is_allowed: Callable[[Environment, EnvbuildError], bool] | None = None,
) -> list[Transferred]:
    """Push or pull each environment, and return the results. One failure does not stop the others."""
    results = []
    for one in environments:
        try:
            with about(one.key):
                result = transfer(one)
        except (EnvbuildError, OSError) as error:
            failure = as_envbuild_error(error)
            result = failed(one, failure, is_allowed=bool(is_allowed and is_allowed(one, failure)))
        results.append(replace(result, warnings=reported(one.key), axes=one.axes))
    return results
