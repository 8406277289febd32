"""A devcontainer.json that opens a folder in an environment's image."""

import json
from pathlib import Path
from typing import Any

from envbuild import atomic
from envbuild.errors import InputError
from envbuild.matrix.host import largest_shm_size
from envbuild.plan.model import Environment

_FOLDER = ".devcontainer"


def settings(environment: Environment, image: str) -> dict[str, Any]:
    """Devices are left out: the file is shared, and a container does not start on a host that lacks one."""
    hosts = environment.host_needs
    found: dict[str, Any] = {"name": environment.image, "image": image, "init": True}
    if size := largest_shm_size(hosts):
        found["runArgs"] = ["--shm-size", size]
    if any(host.gpu for host in hosts):
        found["hostRequirements"] = {"gpu": "optional"}
    return found


def write_devcontainer(environment: Environment, image: str, path: Path) -> Path:
    """`path` is the file, or its folder, or the project's."""
    if path.suffix != ".json":
        path = path / ("" if _FOLDER in path.absolute().parts[-2:] else _FOLDER) / "devcontainer.json"
    wanted = settings(environment, image)
    if path.exists():
        # People add their editor's settings to it, so an export again changes the image alone.
        wanted = _ours(path, environment, image) | {"image": image}
    atomic.write_text(path, json.dumps(wanted, indent=2, ensure_ascii=False) + "\n")
    return path


def _ours(path: Path, environment: Environment, image: str) -> dict[str, Any]:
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
