"""envbuild shell"""

from envbuild.cli import options, working

EXAMPLE = "Example: envbuild shell gpu-cuda101 --gpus device=0"


def command(
    name: options.Name,
    matrix: options.Matrix = None,
    volumes: working.Volumes = None,
    variables: working.Variables = None,
    ports: working.Ports = None,
    gpus: working.Gpus = None,
    root: working.Root = False,
    shm_size: working.ShmSize = None,
    network: working.Network = None,
    nodes: working.Nodes = None,
    only_print: working.Print = False,
    locked: options.Locked = False,
    offline: options.Offline = False,
) -> None:
    """Open a shell in an environment, as yourself and in this folder."""
    working.work(words=["bash"], **locals())
