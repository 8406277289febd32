"""What a layer installs and downloads, as `show` reports it."""

from typing import Any

from envbuild.lock.model import Locked
from envbuild.plan.model import Layer
from envbuild.sources.registry import PACKAGE_SOURCES


def layer_summary(layer: Layer, locked: Locked | None) -> dict[str, Any]:
    """Return a layer's name, version, download size and locked packages, the largest package first.

    Without a lock, the specs are listed in place of the packages.
    """
    settings = layer.settings
    if locked is None:
        specs = [spec for source in PACKAGE_SOURCES for spec in settings.specs(source)]
        return {"name": layer.name, "version": layer.version, "download": None, "packages": specs}
    files = [*locked.packages(layer.name), *(locked.input(layer.name, name) for name in settings.inputs)]
    files.sort(key=lambda file: -(file.size or 0))
    return {
        "name": layer.name,
        "version": locked.version_of(layer),
        "download": sum(file.size or 0 for file in files),
        "packages": [f"{file.name} {file.version}".strip() for file in files],
    }
