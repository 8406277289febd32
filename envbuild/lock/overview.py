"""What an environment installs and downloads, as `show` reports it."""

from typing import Any

from envbuild.base.paths import DATA
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment, Layer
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


def data_summaries(environment: Environment, locked: Locked | None) -> list[dict[str, Any]]:
    """Return the path, origin, commit and size of each model and data set."""
    summaries = []
    for name, data in environment.data.items():
        files = locked.data[name].files if locked else ()
        sizes = [file.size for file in files if file.size is not None]
        summaries.append(
            {
                "name": name,
                "path": f"{DATA}/{name}",
                "origin": data.request.spec,
                "commit": (files[0].version or None) if files else None,
                "files": len(files) if locked else None,
                "download": sum(sizes) if sizes else None,
                "layer": data.layer,
            }
        )
    return summaries
