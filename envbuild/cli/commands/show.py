"""envbuild show"""

from typing import TYPE_CHECKING, Any

from envbuild.cli import options
from envbuild.cli.output import print_json, print_table
from envbuild.progress import human_size, say

if TYPE_CHECKING:
    from envbuild.lock.model import Locked
    from envbuild.plan.model import Layer

EXAMPLE = "Example: envbuild show gpu-cuda101"


def command(name: options.Name, matrix: options.Matrix = None, as_json: options.Json = False) -> None:
    """Show an environment's layers, versions and download sizes."""
    from envbuild.plan.planner import BUILT_IN_CHECKS
    from envbuild.workspace import open_workspace

    with open_workspace(matrix) as workspace:
        (environment,) = workspace.plan.select([name])
        if why := workspace.why_stale(environment):
            say(f"Showing what is asked for, since the lock is out of date: {why}. Run `envbuild lock`.")
        locked = None if why else workspace.lock[name]
    layers = [_layer(layer, locked) for layer in environment.layers]
    checks = [*BUILT_IN_CHECKS, *(check.name for check in environment.checks)]
    if as_json:
        variables = dict(environment.variables)
        print_json(
            {"name": name, "image": environment.image, "layers": layers, "env": variables, "checks": checks}
        )
        return
    print(environment.image + (f", with PyPI as of {environment.as_of}" if environment.as_of else ""))
    rows = (
        (
            layer["name"],
            layer["version"] or "",
            human_size(layer["download"]) if locked else "",
            _brief(layer["packages"]),
        )
        for layer in layers
    )
    print_table(("Layer", "Version", "Download", "Packages"), rows)
    print("Checks: " + ", ".join(checks))


def _layer(layer: "Layer", locked: "Locked | None") -> dict[str, Any]:
    traits = layer.traits
    if locked is None:
        asked = [*traits.apt, *traits.conda, *traits.pip]
        return {"name": layer.name, "version": layer.version, "download": None, "packages": asked}
    files = [*locked.packages(layer.name), *(locked.input(layer.name, name) for name in traits.inputs)]
    files.sort(key=lambda file: -(file.size or 0))
    return {
        "name": layer.name,
        "version": locked.version_of(layer),
        "download": sum(file.size or 0 for file in files),
        "packages": [f"{file.name} {file.version}".strip() for file in files],
    }


def _brief(packages: list[str]) -> str:
    return ", ".join(packages[:20]) + (f" and {len(packages) - 20} more" if len(packages) > 20 else "")
