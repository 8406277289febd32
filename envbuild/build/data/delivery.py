"""Get mounted data into a container. An engine that cannot see the store gets a copy."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from envbuild.base.diagnostics import notice
from envbuild.build.data.mounts import DataMounts, stamp_of
from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.engine.options import ContainerOptions
from envbuild.engine.resources import Volume
from envbuild.errors import HostError
from envbuild.store import tarstream


@dataclass(frozen=True)
class Delivery:
    """An environment's mounted data, as either volumes or tar members."""

    mounts: DataMounts
    is_copied: bool = False

    @property
    def volumes(self) -> tuple[Volume, ...]:
        folders = {} if self.is_copied else self.mounts.folders
        return tuple(Volume(str(folder), target, read_only=True) for target, folder in folders.items())

    def members(self) -> Iterator[bytes]:
        if not self.is_copied:
            return
        for target, folder in self.mounts.folders.items():
            for path in sorted(folder.rglob("*")):
                name = f"{target[1:]}/{path.relative_to(folder).as_posix()}"
                if path.is_symlink():
                    yield tarstream.link(name, os.readlink(path))
                elif path.is_file():
                    yield from tarstream.file(name, path, 0o444)


def deliver(mounts: DataMounts, engine: Engine, image: str) -> Delivery:
    """Return how containers of the image get the data on this engine."""
    if not mounts.folders or engine.kind == "embedded":
        return Delivery(mounts)
    # An engine would silently mount an empty folder in place of one that it cannot see.
    stamp = stamp_of(next(iter(mounts.folders.values())))
    probe = Volume(str(stamp.parent), "/envbuild/data", read_only=True, must_exist=True)
    options = ContainerOptions(mounts=(probe,))
    with suppress(HostError), container(engine, image, ["true"], options) as unstarted:
        if unstarted.read(f"{probe.target}/{stamp.name}") == stamp.read_bytes():
            return Delivery(mounts)
    notice(
        "data-copied", f"The engine cannot mount {stamp.parent}, so each container gets a copy of the data."
    )
    return Delivery(mounts, is_copied=True)
