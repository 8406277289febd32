"""A real Slurm cluster of two nodes, each a container with Debian's Slurm and conda-forge's Apptainer.

Jobs run as a user without privileges. To try one by hand, run `python -m tests.support.slurm FOLDER`.
"""

import os
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import docker

from envbuild.base import paths
from tests.conftest import Cli

NODES = ("node1", "node2")
USER = "ada"
IMAGE = "envbuild-tests:slurm"
# Slurm's PMIx plugin opens libpmix.so, which is in the -dev package.
MATRIX = """
    name: envbuild-tests
    environments:
      slurm:
        apt: [slurmctld, slurmd, slurm-client, munge, libpmix-dev, fuse3]
        conda: [apptainer]
"""
SETTINGS = """
ClusterName=test
SlurmctldHost=node1
SlurmUser=root
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ReturnToService=2
GresTypes=gpu
NodeName=node[1-2] CPUs=4 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
"""
# Slurm hands out any two devices as if they were GPUs, and Apptainer's --nv mounts any nvidia-smi.
START = f"""
printf %s "$SETTINGS" >/etc/slurm/slurm.conf
echo 'Name=gpu File=/dev/card[0-1]' >/etc/slurm/gres.conf
mknod /dev/card0 c 1 3; mknod /dev/card1 c 1 3
printf '#!/bin/sh\\necho "a stand-in for the driver"\\n' | install /dev/stdin /usr/bin/nvidia-smi
chmod 666 /dev/fuse
touch /etc/localtime
useradd --non-unique --uid "$ID" --create-home {USER}
mkdir -p /run/munge /var/lib/slurm/slurmctld /var/lib/slurm/slurmd
(umask 77; printf %s "$KEY" >/etc/munge/munge.key)
munged --force
[ "$HOSTNAME" != node1 ] || slurmctld
exec slurmd -D
"""


@dataclass(frozen=True)
class Cluster:
    """A running cluster. `shared` has the same path here and on both nodes, and jobs may write in it."""

    shared: Path
    containers: list

    def run(self, *command, cwd=None, user=USER, node=0, **variables):
        """Run a command on a node, and return its exit status and output."""
        status, output = self.containers[node].exec_run(
            list(map(str, command)),
            user=user,
            workdir=str(cwd or self.shared),
            environment={"USER": user, **variables},
        )
        return subprocess.CompletedProcess(command, status, output.decode(errors="replace"))

    def sbatch(self, *arguments, cwd=None, fails=False, **variables):
        """Submit a job from the folder `cwd`, wait for it to end, and return its output."""
        self.run("chown", "-R", USER, self.shared, user="root")
        log = self.shared / f"{secrets.token_hex(4)}.log"
        options = ("--wait", "--time=10", f"--output={log}")
        done = self.run("sbatch", *options, *arguments, cwd=cwd, **variables)
        output = log.read_text(errors="replace") if log.exists() else ""
        assert bool(done.returncode) == fails, f"exit {done.returncode}\n{done.stdout}\n{output}"
        return output


@contextmanager
def running(shared):
    """Build the nodes' image if necessary, start the cluster, and remove it afterwards."""
    folder = paths.cache_folder() / "test-tools/slurm"
    folder.mkdir(parents=True, exist_ok=True)
    user = Cli(folder)
    user.write(MATRIX)
    user("build", "--no-test")
    variables = {"SETTINGS": SETTINGS, "KEY": secrets.token_hex(32), "ID": os.getuid() or 1000}
    with ExitStack() as cleanup:
        client = docker.from_env()
        cleanup.callback(client.close)
        network = client.networks.create(f"envbuild-test-{secrets.token_hex(4)}", internal=True)
        cleanup.callback(network.remove)
        containers = []
        for name in NODES:
            node = client.containers.create(
                IMAGE,
                ["bash", "-ec", START],
                hostname=name,
                environment=variables,
                network=network.name,
                networking_config={network.name: client.api.create_endpoint_config(aliases=[name])},
                volumes={str(shared): {"bind": str(shared)}},
                init=True,
                shm_size="1g",
                # Apptainer makes a user namespace, and mounts the image in it through FUSE.
                security_opt=["seccomp=unconfined", "apparmor=unconfined"],
                devices=["/dev/fuse"],
            )
            cleanup.callback(node.remove, force=True)
            containers.append(node)
        for node in reversed(containers):
            node.start()
        cluster = Cluster(shared, containers)
        deadline = time.monotonic() + 120
        while cluster.run("sinfo", "-h", "-t", "idle", "-o", "%D %t", user="root").stdout != "2 idle\n":
            assert time.monotonic() < deadline, [node.logs() for node in containers]
            time.sleep(0.5)
        yield cluster


if __name__ == "__main__":
    with running(Path(sys.argv[1]).resolve()) as started:
        started.run("chown", "-R", USER, started.shared, user="root")
        print(f"docker exec -it -u {USER} -w '{started.shared}' {started.containers[0].name} bash")
        input("Press Enter to stop the cluster.\n")
