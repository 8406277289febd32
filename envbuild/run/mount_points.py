"""Create the folders that a container's mounts need. Otherwise the engine would, and root would own them."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from envbuild.errors import InputError
from envbuild.run.launch import Launch


def make_mount_points(launch: Launch) -> None:
    """Create missing mount sources, and mount points inside other mounts."""
    for volume in launch.volumes:
        if not volume.named:
            _make_path(Path(volume.source), launch, file=False)
    for inner in launch.volumes:
        if mount_point := _on_host(launch, inner.target):
            with suppress(OSError):
                _make_path(mount_point, launch, file=not inner.named and os.path.isfile(inner.source))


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
    return Path(outer.source + target.removeprefix(outer.target)) if outer and not outer.named else None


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
