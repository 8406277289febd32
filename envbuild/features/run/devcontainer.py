"""Write a dev container that works as `envbuild run` does: as the user, and with the workspace's code."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from envbuild.base import atomic
from envbuild.base.paths import WORK
from envbuild.engine.resources import Volume
from envbuild.errors import InputError
from envbuild.features.run import editable
from envbuild.features.run.launch import mount_option
from envbuild.matrix.host import largest_shm_size
from envbuild.plan.model import Environment
from envbuild.publish import destinations, names
from envbuild.publish.policy import warn_of_mounted_data
from envbuild.render.scripts import own_script
from envbuild.store.written_folder import EXPORT_MARKER, rewriting
from envbuild.workspace import Workspace
from envbuild.workspace.editable import editable_projects
from envbuild.workspace.images import current_inputs
from envbuild.workspace.trust.gate import inside

_FOLDER = ".devcontainer"
_USER = "dev"
_WORKSPACE = "${localWorkspaceFolder}"
_WORKSPACE_MOUNT = f"type=bind,source={_WORKSPACE},target={WORK}"
_FEATURE = {"id": "envbuild", "version": "1.0.0", "name": "An account for the user"}


def export_devcontainer(
    workspace: Workspace, environment: Environment, given: Path, registry: str | None
) -> Path:
    """Write or update a devcontainer.json and the folder of files that it needs, and return its path.

    `given` can be the file itself, the folder that holds it, or the project's folder.
    """
    workspace.require_trust()
    image = environment.image
    if chosen := names.registry_of(workspace, registry):
        image = str(names.immutable(chosen, environment, current_inputs(workspace, environment)))
    path = given
    if given.suffix != ".json":
        is_its_folder = _FOLDER in given.absolute().parts[-2:]
        path = inside(given, "devcontainer.json" if is_its_folder else f"{_FOLDER}/devcontainer.json")
    destinations.require_folder(path.parent)
    # Users add their editor's settings to the file, so a second export keeps whatever it finds there.
    is_new = not os.path.lexists(path) or (path.is_file() and not path.stat().st_size)
    settings = _new(environment, image) if is_new else _read_existing(path, environment, image)
    settings["image"] = image
    if not settings.keys() & {"workspaceMount", "workspaceFolder"}:
        settings |= {"workspaceMount": _WORKSPACE_MOUNT, "workspaceFolder": WORK}

    here = path.parent.resolve()
    root = next((one.parent for one in (here, here.parent) if one.name == _FOLDER), here)
    # An editor takes a local feature only from under .devcontainer.
    folder = inside(here, f"{_FOLDER}/envbuild" if here == root else "envbuild")
    files = {
        # Git must not change the line ends, since a Linux container reads these files.
        ".gitattributes": b"* -text\n",
        "devcontainer-feature.json": json.dumps(_FEATURE, indent=2).encode() + b"\n",
        "install.sh": own_script("devcontainer-user.sh"),
    }
    if is_new or not settings.keys() & {"remoteUser", "containerUser"}:
        settings["features"] = {
            f"./{folder.relative_to(here).as_posix()}": {},
            **settings.get("features", {}),
        }
        settings |= {"remoteUser": _USER, "updateRemoteUserUID": True}

    shown = [Volume(str(root), WORK)] if settings.get("workspaceMount") == _WORKSPACE_MOUNT else []
    volumes, hook = _redirect_imports(workspace, environment, shown, folder / "editable")
    files |= {f"editable/{name}": content for name, content in hook.items()}
    mounts = [one for one in settings.pop("mounts", ()) if not _is_own_mount(one)]
    mounts += [_mount(one, root) for one in volumes]
    if mounts:
        settings["mounts"] = mounts

    with rewriting(folder, EXPORT_MARKER) as new:
        for name, content in files.items():
            (new / name).parent.mkdir(exist_ok=True)
            (new / name).write_bytes(content)
    atomic.write_text(path, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")
    warn_of_mounted_data(environment)
    return path


def _new(environment: Environment, image: str) -> dict[str, Any]:
    """Return the settings that only a first export writes.

    Devices are left out, because the file is shared and a container does not start on a host that lacks one.
    """
    hosts = environment.host_needs
    config: dict[str, Any] = {"name": environment.image, "image": image, "init": True}
    if size := largest_shm_size(hosts):
        config["runArgs"] = ["--shm-size", size]
    if environment.startup.health:
        # The editor does not start the image's command, so the container would count as unhealthy.
        config.setdefault("runArgs", []).append("--no-healthcheck")
    if ports := environment.startup.tcp_ports:
        config["forwardPorts"] = ports
    if environment.startup.user:
        # The editor's own account may take that user's ID.
        config["containerUser"] = "root"
    if any(host.gpu for host in hosts):
        config["hostRequirements"] = {"gpu": "optional"}
    return config


def _redirect_imports(
    workspace: Workspace, environment: Environment, shown: list[Volume], folder: Path
) -> tuple[list[Volume], dict[str, bytes]]:
    """Return the volumes, and the files to put in `folder`, that make Python import the user's code."""
    if not any(editable_projects(environment)):
        return [], {}
    workspace.ensure_locked([environment])
    volumes = list(editable.project_volumes(environment, shown))
    # The container outlasts many builds of an extension in the workspace, so any that is there comes first.
    files = editable.hook_files(workspace, environment, None, [*shown, *volumes], started=0)
    by_name = {path.rpartition("/")[2]: content for path, content in files.items()}
    return [*volumes, *editable.volumes_for(files, folder)], by_name


def _mount(volume: Volume, root: Path) -> str:
    source = f"{_WORKSPACE}/{Path(os.path.relpath(volume.source, root)).as_posix()}"
    return mount_option(replace(volume, source=source))


def _is_own_mount(mount: object) -> bool:
    return isinstance(mount, str) and ("target=/envbuild/" in mount or editable.START_FILE in mount)


def _read_existing(path: Path, environment: Environment, image: str) -> dict[str, Any]:
    """Return the existing file's settings. Raise InputError unless it is plain JSON for this environment."""
    try:
        old = json.loads(path.read_bytes()) if path.is_file() else None
    except (ValueError, RecursionError):
        old = None
    if not (
        isinstance(old, dict)
        and old.get("name") == environment.image
        and isinstance(old.get("mounts", []), list)
        and isinstance(old.get("features", {}), dict)
    ):
        raise InputError(
            f"{path} is there already, and is not plain JSON for {environment.image}",
            f'Name another place with -o, or write "image": "{image}" in it yourself.',
        )
    return old
