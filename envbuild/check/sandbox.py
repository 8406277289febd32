"""The container that one check runs in, and the files that it is given."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from envbuild.engine.client import Engine
from envbuild.engine.cluster import cluster
from envbuild.engine.container import Container, container
from envbuild.engine.flags import HostFlags
from envbuild.engine.options import ContainerOptions
from envbuild.hashing import digest
from envbuild.image.lookup import Image
from envbuild.matrix.input import Input
from envbuild.store import archives, tarstream
from envbuild.store.artifact import Artifact
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher

OUT = "/envbuild/out"
# In no image's /etc/passwd, so every check also shows that the image works under any user id.
_USER = "12345:12345"
_STAND_INS = "envbuild/stand-ins"
_GRACE_SECONDS = 60

TarMembers = Iterable[bytes]
"""Tar members, without the closing blocks."""


@dataclass(frozen=True)
class Sandbox:
    engine: Engine
    image: Image
    gpus: HostFlags
    stand_ins: tuple[Path, ...]
    """Tars of libraries that stand in for the host's."""

    @contextmanager
    def open(
        self,
        script: str,
        limit: int,
        files: Callable[[], TarMembers],
        *,
        root: bool = False,
        nodes: int = 1,
        flags: HostFlags | None = None,
    ) -> Iterator[Container]:
        """`files` is called once for each node."""
        root = root or self.engine.single_user
        variables = {"HOME": "/envbuild/home", "USER": "root" if root else "check", "PYTHONUNBUFFERED": "1"}
        if self.stand_ins:
            folders = [self.image.variables.get("LD_LIBRARY_PATH"), f"/{_STAND_INS}"]
            variables["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        flags = flags or HostFlags()
        flags = replace(
            flags, gpus=self.gpus.gpus, through_cdi=self.gpus.through_cdi, shm_size=flags.shm_size or "1g"
        )
        # We stop it at its limit. `timeout` does so if we have been killed.
        backstop = ["timeout", "-s", "KILL", str(limit + _GRACE_SECONDS)]
        command = [*backstop, "bash", "-eo", "pipefail", "-c", script]
        options = ContainerOptions(
            user="0:0" if root else _USER,
            environment={**variables, **flags.variables},
            working_dir=OUT,
            flags=flags,
        )
        arguments = (self.engine, self.image.engine_id, command, options)

        def prepare(box: Container) -> None:
            box.put(self._tar(files()))

        if nodes > 1:
            with cluster(*arguments, nodes=nodes, prepare=prepare) as box:
                yield box
        else:
            with container(*arguments) as box:
                prepare(box)
                yield box

    def _tar(self, files: TarMembers) -> Iterator[bytes]:
        for name in ("out", "home"):
            yield tarstream.folder(f"envbuild/{name}", 0o777)
        for path in self.stand_ins:
            yield from saved(path)
        yield from files
        yield tarstream.END


def saved(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            yield chunk


def input_tar(store: Store, fetcher: Fetcher, file: Artifact, wanted: Input, folder: str) -> Path:
    """Tar members that put a locked input, or what `take` picks from it, into a folder."""

    def members() -> Iterator[bytes]:
        path = fetcher.path(file)
        if not wanted.take:
            yield from tarstream.file(f"{folder}/{file.filename}", path)
            return
        for name, size, content in archives.matching_members(path, file.filename, wanted.take):
            yield from tarstream.stream(f"{folder}/{name}", size, content, 0o755)

    key = digest(
        "input", file.sha256, file.filename, folder, *(part for pair in wanted.take.items() for part in pair)
    )
    return store.derive(key, lambda out: out.writelines(members()))


def stand_in_tar(store: Store, fetcher: Fetcher, file: Artifact, wanted: Input) -> Path:
    return input_tar(store, fetcher, file, wanted, _STAND_INS)


def programs(files: Mapping[str, bytes]) -> TarMembers:
    return [tarstream.data(f"envbuild/checks/{name}", content, 0o755) for name, content in files.items()]


def user_folder(source: Path, folder: str) -> Iterator[bytes]:
    yield tarstream.folder(folder)
    seen = set()
    for parent, children, names in os.walk(source, followlinks=True):
        seen.add(os.path.realpath(parent))
        children[:] = sorted(name for name in children if os.path.realpath(Path(parent, name)) not in seen)
        for path in sorted(Path(parent, name) for name in names):
            if path.is_file():
                yield from tarstream.file(f"{folder}/{path.relative_to(source).as_posix()}", path)
