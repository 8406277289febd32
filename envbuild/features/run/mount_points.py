"""See to it that a container's mounts are the user's own folders, and not ones that the engine makes."""

import os
import secrets
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from envbuild.base.paths import WORK
from envbuild.engine.container import Container
from envbuild.errors import HostError, InputError
from envbuild.features.run.launch import Launch

SHARE_IT = (
    "Run envbuild on the engine's machine, or share the folder with it at the same path. "
    f"To use one of the engine's volumes instead, give -v NAME:{WORK}."
)


def make_mount_points(launch: Launch) -> None:
    """Create missing mount sources, and mount points inside other mounts."""
    for volume in launch.volumes:
        if not volume.named:
            _make_path(Path(volume.source), launch, file=False)
    for inner in launch.volumes:
        if mount_point := _on_host(launch, inner.target):
            with suppress(OSError):
                _make_path(mount_point, launch, file=not inner.named and os.path.isfile(inner.source))


def with_required_sources(launch: Launch) -> Launch:
    """Have the engine refuse a path that its machine lacks, for which it would mount a new, empty folder."""
    # Podman splits such a mount at commas.
    volumes = (
        one
        if one.named or (launch.engine.is_podman and "," in one.source + one.target)
        else replace(one, must_exist=True)
        for one in launch.volumes
    )
    return replace(launch, volumes=tuple(volumes))


def require_same_folder(folder: Path, target: Container) -> None:
    """Raise HostError if what the container has at WORK only shares its path with `folder`."""
    marker = folder / f".envbuild-{secrets.token_hex(6)}"
    try:
        marker.touch()
    except OSError:
        return
    try:
        target.read(f"{WORK}/{marker.name}")
    except HostError as error:
        raise HostError(f"{folder} on the engine's machine is another folder than here", SHARE_IT) from error
    finally:
        marker.unlink()


def require_workdir(launch: Launch) -> None:
    """Raise InputError if the working folder is to come from a mount, which lacks it."""
    if all(volume.target != launch.workdir for volume in launch.volumes):
        folder = _on_host(launch, launch.workdir)
        if folder and not folder.is_dir():
            cause = f"the workdir {launch.workdir} would be {folder}, which is not a folder"
            raise InputError(cause, "Create it, or run envbuild in the matrix's folder.")


def _on_host(launch: Launch, target: str) -> Path | None:
    """Return where a path of the container is on the host, if it lies inside a mounted folder."""
    enclosing = [outer for outer in launch.volumes if target.startswith(outer.target + "/")]
    outer = max(enclosing, key=lambda one: len(one.target), default=None)
    if not outer or outer.named:
        return None
    path = Path(outer.source + target.removeprefix(outer.target))
    # The engine follows a link inside the container, where it does not lead to the host's other folders.
    return path if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(outer.source)) else None


def _make_path(path: Path, launch: Launch, *, file: bool) -> None:
    if os.path.lexists(path):
        return
    _make_path(path.parent, launch, file=False)
    if file:
        path.touch()
    else:
        path.mkdir(exist_ok=True)
    if sys.platform != "win32" and os.geteuid() == 0:
        os.chown(path, launch.user.uid, launch.user.gid)
