"""Write a devcontainer.json that opens a folder in an environment's image."""

import json
from pathlib import Path
from typing import Any

from envbuild import atomic
from envbuild.errors import InputError
from envbuild.matrix.host import largest_shm_size
from envbuild.plan.model import Environment

_FOLDER = ".devcontainer"


def settings(environment: Environment, image: str) -> dict[str, Any]:
    """Return the content of a devcontainer.json for the image.

    Devices are left out, because the file is shared and a container does not start on a host that lacks one.
    """
    hosts = environment.host_needs
    config: dict[str, Any] = {"name": environment.image, "image": image, "init": True}
    if size := largest_shm_size(hosts):
        config["runArgs"] = ["--shm-size", size]
    if any(host.gpu for host in hosts):
        config["hostRequirements"] = {"gpu": "optional"}
    return config


def write_devcontainer(environment: Environment, image: str, path: Path) -> Path:
    """Write or update a devcontainer.json, and return its path.

    `path` can be the file itself, the folder that holds it, or the project's folder.
    """
    if path.suffix != ".json":
        path = path / ("" if _FOLDER in path.absolute().parts[-2:] else _FOLDER) / "devcontainer.json"
    content = settings(environment, image)
    if path.exists():
        # Users add their editor's settings to the file, so a second export changes only the image.
        content = _read_existing(path, environment, image) | {"image": image}
    atomic.write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")
    return path


def _read_existing(path: Path, environment: Environment, image: str) -> dict[str, Any]:
    """Return the existing file's settings. Raise InputError unless it is plain JSON for this environment."""
    try:
        old = json.loads(path.read_bytes())
    except ValueError:
        old = None
    if not isinstance(old, dict) or old.get("name") != environment.image:
        raise InputError(
            f"{path} is there already, and is not plain JSON for {environment.image}",
            f'Name another place with -o, or write "image": "{image}" in it yourself.',
        )
    return old
