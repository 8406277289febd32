"""The container that one check runs in."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from envbuild.build.data import Delivery
from envbuild.check.files import read_tar
from envbuild.engine.client import Engine
from envbuild.engine.cluster import cluster
from envbuild.engine.container import Container, container
from envbuild.engine.info import engine_facts
from envbuild.engine.options import ContainerOptions, HostFlags
from envbuild.image.lookup import Image
from envbuild.render.activation import NO_USER_SITE
from envbuild.store import tarstream

OUT = "/envbuild/out"
# This user is in no image's /etc/passwd, so every check also shows that the image works under any user ID.
_USER_ID = 12345
STAND_INS = "envbuild/stand-ins"
_GRACE_SECONDS = 60


@dataclass(frozen=True)
class Sandbox:
    """Creates the containers that checks run in."""

    engine: Engine
    image: Image
    gpus: HostFlags = field(default_factory=HostFlags)
    stand_ins: tuple[Path, ...] = ()
    """Tar files of libraries that replace those that the host would provide."""
    data: Delivery | None = None

    def owner(self, *, root: bool) -> tuple[int, int]:
        """Return the user and the group that a check runs as."""
        return (0, 0) if root or self.engine.single_user else (_USER_ID, _USER_ID)

    @contextmanager
    def open(
        self,
        script: str,
        limit: int,
        files: Callable[[], Iterable[bytes]],
        *,
        root: bool = False,
        nodes: int = 1,
        flags: HostFlags | None = None,
        folder: str = OUT,
        script_arguments: Sequence[str] = (),
    ) -> Iterator[Container]:
        """Yield a container that is ready to run `script`. `limit` is the script's time limit in seconds.

        `files` returns the tar members to put into the container, and is called once for each node. The
        script starts in `folder`. Unless that is OUT, all nodes share it.
        """
        root = root or self.engine.single_user
        variables = {"HOME": "/envbuild/home", "USER": "root" if root else "check"}
        if not root:
            # This home is empty, and `pip install` has nowhere else to write for this user.
            variables[NO_USER_SITE] = ""
        command = [*_backstop(limit), "bash", "-eo", "pipefail", "-c", script, "bash", *script_arguments]
        options = replace(
            self._options(flags or HostFlags(), variables),
            user=":".join(map(str, self.owner(root=root))),
            working_dir=folder,
            anonymous_volumes=(folder,) if nodes > 1 and folder != OUT else (),
        )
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

    @contextmanager
    def open_service(self, limit: int, flags: HostFlags) -> Iterator[Container]:
        """Yield a container that is ready to run the image's own command, as its user and in its workdir."""
        startup = self.image.startup
        command = [*_backstop(limit), *startup.entrypoint, *startup.command]
        options = replace(self._options(flags, {}), user="0:0" if self.engine.single_user else None)
        with container(self.engine, self.image.engine_id, command, options) as service:
            service.put(self._tar(()))
            yield service

    def _options(self, flags: HostFlags, own_variables: Mapping[str, str]) -> ContainerOptions:
        variables = {**own_variables, "PYTHONUNBUFFERED": "1"}
        if self.data:
            variables |= self.data.mounts.variables
        if self.stand_ins:
            folders = [self.image.variables.get("LD_LIBRARY_PATH"), f"/{STAND_INS}"]
            variables["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        if not self.gpus.gpus and "NVIDIA_VISIBLE_DEVICES" in self.image.variables:
            # If NVIDIA's runtime is the default, the image's own value would still expose every GPU.
            variables["NVIDIA_VISIBLE_DEVICES"] = "void"
        flags = replace(
            flags,
            gpus=self.gpus.gpus,
            through_cdi=self.gpus.through_cdi,
            in_wsl=self.gpus.in_wsl,
            shm_size=flags.shm_size or "1g",
        )
        options = ContainerOptions(
            environment={**variables, **flags.variables},
            flags=flags,
            no_healthcheck=bool(self.image.startup.health),
        )
        if self.data and self.data.volumes:
            facts = engine_facts(self.engine)
            options = replace(options, mounts=self.data.volumes, disable_selinux_labels=facts.selinux)
        return options

    def _tar(self, files: Iterable[bytes]) -> Iterator[bytes]:
        for name in ("out", "home"):
            yield tarstream.folder(f"envbuild/{name}", 0o777)
        for path in self.stand_ins:
            yield from read_tar(path)
        if self.data:
            yield from self.data.members()
        yield from files
        yield tarstream.END


def _backstop(limit: int) -> list[str]:
    """Return the words that end a container after its time limit even if envbuild has been killed."""
    return ["timeout", "-s", "KILL", str(limit + _GRACE_SECONDS)]
