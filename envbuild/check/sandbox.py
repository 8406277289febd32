"""The container that one check runs in, and the files that it is given."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from envbuild.base.hashing import digest
from envbuild.base.parsing.text import file_named
from envbuild.build.data.delivery import Delivery
from envbuild.engine.client import Engine
from envbuild.engine.cluster import cluster
from envbuild.engine.container import Container, container
from envbuild.engine.flags import HostFlags
from envbuild.engine.info import engine_facts
from envbuild.engine.options import ContainerOptions
from envbuild.image.lookup import Image
from envbuild.matrix.check import Check
from envbuild.matrix.input import Input
from envbuild.render.activation import NO_USER_SITE
from envbuild.render.scripts import read_script
from envbuild.store import archives, tarstream
from envbuild.store.artifact import Artifact
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher

OUT = "/envbuild/out"
# This user is in no image's /etc/passwd, so every check also shows that the image works under any user ID.
_USER = "12345:12345"
_STAND_INS = "envbuild/stand-ins"
_GRACE_SECONDS = 60

TarMembers = Iterable[bytes]
"""Tar members, without the closing blocks."""


@dataclass(frozen=True)
class Sandbox:
    """Creates the containers that checks run in."""

    engine: Engine
    image: Image
    gpus: HostFlags
    stand_ins: tuple[Path, ...]
    """Tar files of libraries that replace those that the host would provide."""
    data: Delivery | None = None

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
        """Yield a container that is ready to run `script`. `limit` is the script's time limit in seconds.

        `files` returns the files to put into the container, and is called once for each node.
        """
        root = root or self.engine.single_user
        variables = {"HOME": "/envbuild/home", "USER": "root" if root else "check", "PYTHONUNBUFFERED": "1"}
        if not root:
            # This home is empty, and `pip install` has nowhere else to write for this user.
            variables[NO_USER_SITE] = ""
        if self.data:
            variables |= self.data.mounts.variables
        if self.stand_ins:
            folders = [self.image.variables.get("LD_LIBRARY_PATH"), f"/{_STAND_INS}"]
            variables["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        if not self.gpus.gpus and "NVIDIA_VISIBLE_DEVICES" in self.image.variables:
            # If NVIDIA's runtime is the default, the image's own value would still expose every GPU.
            variables["NVIDIA_VISIBLE_DEVICES"] = "void"
        flags = flags or HostFlags()
        flags = replace(
            flags,
            gpus=self.gpus.gpus,
            through_cdi=self.gpus.through_cdi,
            in_wsl=self.gpus.in_wsl,
            shm_size=flags.shm_size or "1g",
        )
        # envbuild stops the container at its time limit. `timeout` does so if envbuild has been killed.
        backstop = ["timeout", "-s", "KILL", str(limit + _GRACE_SECONDS)]
        command = [*backstop, "bash", "-eo", "pipefail", "-c", script]
        options = ContainerOptions(
            user="0:0" if root else _USER,
            environment={**variables, **flags.variables},
            working_dir=OUT,
            flags=flags,
        )
        if self.data and self.data.volumes:
            facts = engine_facts(self.engine)
            options = replace(options, mounts=self.data.volumes, disable_selinux_labels=facts.selinux)
        arguments = (self.engine, self.image.engine_id, command, options)

        def prepare(node: Container) -> None:
            node.put(self._tar(files()))

        if nodes > 1:
            with cluster(*arguments, nodes=nodes, prepare=prepare) as node:
                yield node
        else:
            with container(*arguments) as node:
                prepare(node)
                yield node

    def _tar(self, files: TarMembers) -> Iterator[bytes]:
        for name in ("out", "home"):
            yield tarstream.folder(f"envbuild/{name}", 0o777)
        for path in self.stand_ins:
            yield from file_chunks(path)
        yield from self.data.members() if self.data else ()
        yield from files
        yield tarstream.END


def file_chunks(path: Path) -> Iterator[bytes]:
    """Yield a file's content in chunks."""
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            yield chunk


def input_tar(store: Store, fetcher: Fetcher, file: Artifact, spec: Input, folder: str) -> Path:
    """Return a stored file of tar members that put a locked input into a folder.

    If the input has `take`, only the files that it selects from the archive are included.
    """

    def members() -> Iterator[bytes]:
        path = fetcher.path(file)
        if not spec.take:
            yield from tarstream.file(f"{folder}/{file.filename}", path)
            return
        for name, size, content in archives.matching_members(path, file.filename, spec.take):
            yield from tarstream.stream(f"{folder}/{name}", size, content, 0o755)

    key = digest(
        "input", file.sha256, file.filename, folder, *(part for pair in spec.take.items() for part in pair)
    )
    return store.derive(key, lambda out: out.writelines(members()))


def stand_in_tar(store: Store, fetcher: Fetcher, file: Artifact, spec: Input) -> Path:
    return input_tar(store, fetcher, file, spec, _STAND_INS)


def own_files(check: Check) -> dict[str, bytes]:
    """Return the files that a check lists, by name. A script gets Unix line endings, however it was saved."""
    files = {}
    for path in map(file_named, check.files):
        content = path.read_bytes()
        is_script = path.suffix in (".sh", ".py") or content.removeprefix(codecs.BOM_UTF8).startswith(b"#!")
        # An installer may have a binary payload after its script.
        files[path.name] = read_script(path) if is_script and b"\0" not in content else content
    return files


def programs(files: Mapping[str, bytes]) -> TarMembers:
    """Return tar members that put executable files into /envbuild/checks."""
    return [tarstream.data(f"envbuild/checks/{name}", content, 0o755) for name, content in files.items()]


def user_folder(source: Path, folder: str) -> Iterator[bytes]:
    """Yield tar members that copy a folder of the host into the container, following symbolic links."""
    yield tarstream.folder(folder)
    seen = set()
    for parent, children, names in os.walk(source, followlinks=True):
        seen.add(os.path.realpath(parent))
        children[:] = sorted(name for name in children if os.path.realpath(Path(parent, name)) not in seen)
        for path in sorted(Path(parent, name) for name in names):
            if path.is_file():
                yield from tarstream.file(f"{folder}/{path.relative_to(source).as_posix()}", path)
