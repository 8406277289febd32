"""Decide what an environment's batch script says, as `envbuild run` decides a container's settings."""

import re

from envbuild.paths import WORK
from envbuild.plan.model import Environment
from envbuild.progress import say
from envbuild.publish.slurm.mpi import Mpi
from envbuild.publish.slurm.resources import Resources
from envbuild.publish.slurm.script import Job


def plan_job(environment: Environment, resources: Resources, image: str, mpi: Mpi | None) -> Job:
    """Return the job that runs an environment from the SIF file called `image`."""
    devices = [device for host in environment.host_needs for device in host.devices]
    if mpi and re.search(r"\bmpi(run|exec)\b", " ".join(environment.command)):
        say(
            f"The command of {environment.name} uses mpirun, so each task would start an MPI job of its own. "
            "Give sbatch the command without mpirun."
        )
    return Job(
        name=environment.name,
        image=image,
        directives=resources.directives(None if any(host.gpu for host in environment.host_needs) else 0),
        command=environment.command,
        workdir=WORK,
        devices=tuple(dict.fromkeys(device.path for device in devices)),
        locks_memory=any("memlock" in device.ulimits for device in devices),
        mpi=mpi,
    )
