"""Export an environment in a chosen format."""

from pathlib import Path

from envbuild.errors import InputError
from envbuild.image.exporters import EngineExporter, Exporter, StoreExporter, write_apptainer
from envbuild.local_images import existing_image, image_in_store, locked_recipe, own_image, warn_if_stale
from envbuild.plan.model import Environment
from envbuild.progress import say
from envbuild.publish import names
from envbuild.publish.devcontainer import write_devcontainer
from envbuild.publish.policy import restricted_components
from envbuild.workspace import Workspace

_SUFFIXES = {"oci": ".oci.tar", "docker": ".tar", "apptainer": ".sif"}


def export(
    workspace: Workspace, environment: Environment, kind: str, path: Path, registry: str | None
) -> Path:
    """Export an environment in the format `kind`, and return the file that was written.

    `registry` is the value of `--registry`, which only the devcontainer format accepts.
    """
    if kind == "devcontainer":
        name = environment.image
        if chosen_registry := names.registry_of(workspace, registry):
            name = str(
                names.immutable(chosen_registry, environment, locked_recipe(workspace, environment).key)
            )
        return write_devcontainer(environment, name, path)
    if registry is not None:
        raise InputError(f"--format {kind} exports the local image", "Leave out --registry, and pull first.")
    if path.is_dir():
        path /= environment.image.replace(":", "-").replace("/", "-") + _SUFFIXES[kind]
    elif path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file, so it cannot be replaced", "Name a file with -o.")
    with workspace.using_store():
        exporter = _exporter(workspace, environment)
        if restricted := restricted_components(environment):
            say(f"{environment.image} holds {', '.join(restricted)}, which may not be redistributed")
        if kind == "apptainer":
            write_apptainer(exporter, path)
        elif kind == "oci":
            exporter.write_oci(path)
        else:
            exporter.write_docker(path)
    return path


def _exporter(workspace: Workspace, environment: Environment) -> Exporter:
    """Return an exporter that reads from the store, or from the engine if the store lacks that image."""
    stored, image = image_in_store(workspace, environment), own_image(workspace, environment)
    if stored and (not image or image.id == stored.id):
        return StoreExporter(stored, environment.image, environment.platform)
    image = image or existing_image(workspace, environment)
    warn_if_stale(workspace, environment, image)
    return EngineExporter(workspace.engine, image, environment.platform)
