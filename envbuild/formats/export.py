"""Export an environment in a chosen format."""

from pathlib import Path

from envbuild.errors import InputError
from envbuild.formats import archives
from envbuild.formats.devcontainer import write_devcontainer
from envbuild.plan.model import Environment
from envbuild.progress import say
from envbuild.publish import address
from envbuild.publish.local import existing_image, locked_recipe, warn_if_stale
from envbuild.publish.policy import restricted_components
from envbuild.workspace import Workspace

_FILES = {
    "oci": (archives.write_oci, ".oci.tar"),
    "docker": (archives.write_docker, ".tar"),
    "apptainer": (archives.write_apptainer, ".sif"),
}


def export(
    workspace: Workspace, environment: Environment, kind: str, path: Path, registry: str | None
) -> Path:
    """Returns the file that was written. `registry` is the flag's value."""
    if kind == "devcontainer":
        name = environment.image
        if where := address.registry_of(workspace, registry):
            name = str(address.immutable(where, environment, locked_recipe(workspace, environment).key))
        return write_devcontainer(environment, name, path)
    if registry is not None:
        raise InputError(f"--format {kind} exports the local image", "Leave out --registry, and pull first.")
    write, suffix = _FILES[kind]
    if path.is_dir():
        path /= environment.image.replace(":", "-").replace("/", "-") + suffix
    elif path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file, so it cannot be replaced", "Name a file with -o.")
    image = existing_image(workspace, environment)
    warn_if_stale(workspace, environment, image)
    if restricted := restricted_components(environment):
        say(f"{environment.image} holds {', '.join(restricted)}, which may not be redistributed")
    write(workspace.engine, image, path)
    return path
