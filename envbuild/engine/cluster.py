"""Run several containers of one image on a private network, ready for ssh and mpirun between them."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from envbuild.base import paths
from envbuild.engine.client import Engine, engine_errors
from envbuild.engine.container import Container, container, labels_for
from envbuild.engine.options import ContainerOptions
from envbuild.errors import HostError, InputError
from envbuild.store import tarstream

MAX_NODES = 64
HOSTFILE = "/envbuild/cluster/hostfile"
NO_CLUSTER = "an engine with one user id can give containers no private network or ssh"

_SHARED = "/envbuild/cluster/shared"
_START = ("/bin/bash", "/envbuild/cluster/node.sh")


def node_names(count: int) -> list[str]:
    return [f"node{number}" for number in range(1, count + 1)]


@contextmanager
def cluster(
    engine: Engine,
    image: str,
    command: Sequence[str],
    options: ContainerOptions,
    *,
    nodes: int,
    prepare: Callable[[Container], None],
    internal: bool = True,
) -> Iterator[Container]:
    """Create a cluster, yield its first node, and remove the cluster afterwards.

    The first node will run `command`. As with `container`, it is not started yet; the others are running.
    `prepare` is called with each node before it starts, to copy files in. `options.user` must be UID:GID.

    The nodes are named node1, node2 and so on. $ENVBUILD_NODES lists them, and so does HOSTFILE, which mpirun
    reads by default. Unless `internal` is false, they can reach each other and nothing else.
    """
    if not 1 <= nodes <= MAX_NODES:
        raise InputError(f"a cluster cannot have {nodes} nodes", f"Ask for 1 to {MAX_NODES}.")
    if engine.single_user:
        raise HostError(NO_CLUSTER, "Use Docker, or Podman with subordinate ids.")
    names = node_names(nodes)
    variables = {
        "ENVBUILD_NODES": " ".join(names),
        "OMPI_MCA_orte_default_hostfile": HOSTFILE,
        **options.environment,
    }
    with ExitStack() as stack:
        network = stack.enter_context(_private_network(engine, internal=internal))
        user = options.user or "0:0"
        shared = replace(
            options,
            user=user,
            environment=variables,
            network=network,
            flags=replace(options.flags, network=None),
        )

        def create(name: str, node_command: Sequence[str], node_options: ContainerOptions) -> Container:
            node_options = replace(node_options, hostname=name, network_alias=name)
            node = stack.enter_context(container(engine, image, [*_START, *node_command], node_options))
            prepare(node)
            node.put(_files(names, _passwd(node, user)))
            return node

        first = create(
            names[0], command, replace(shared, anonymous_volumes=(*shared.anonymous_volumes, _SHARED))
        )
        # The user's terminal and ports are on the first node alone. volumes_from brings its mounts too, and
        # a second copy of one is an error.
        worker = replace(
            shared,
            tty=False,
            stdin_open=False,
            ports=(),
            mounts=(),
            anonymous_volumes=(),
            volumes_from=(first.name,),
        )
        for name in names[1:]:
            other = create(name, (), worker)
            with engine_errors():
                engine.api.start(other.name)
        yield first


@contextmanager
def _private_network(engine: Engine, *, internal: bool) -> Iterator[str]:
    name = f"envbuild-{secrets.token_hex(6)}"
    try:
        with engine_errors():
            engine.api.create_network(name, driver="bridge", internal=internal, labels=labels_for(engine))
        yield name
    finally:
        engine.remove_network(name)


def _passwd(node: Container, user: str) -> bytes | None:
    """Return /etc/passwd with an entry added for `user`, or None if it already has one.

    ssh refuses a user ID that has no name.
    """
    lines = (node.read("/etc/passwd") or b"").splitlines()
    uid, _, gid = user.partition(":")
    if any(line.split(b":")[2:3] == [uid.encode()] for line in lines):
        return None
    return b"\n".join([*lines, f"envbuild:*:{uid}:{gid or 0}::/tmp:/bin/bash".encode(), b""])


def _files(names: Sequence[str], passwd: bytes | None) -> Iterator[bytes]:
    """Yield a tar of the files that every node needs."""
    folder = paths.DOCKERFILES / "cluster"
    yield from tarstream.file("envbuild/cluster/node.sh", folder / "node.sh")
    yield from tarstream.file("envbuild/cluster/sshd_config", folder / "sshd_config")
    yield from tarstream.file("etc/ssh/ssh_config.d/envbuild.conf", folder / "ssh_config")
    yield tarstream.data(HOSTFILE[1:], "".join(f"{name}\n" for name in names).encode())
    yield tarstream.folder(_SHARED[1:], 0o777)
    yield tarstream.folder("envbuild/cluster/own", 0o777)
    if passwd:
        yield tarstream.data("etc/passwd", passwd)
    yield tarstream.END
