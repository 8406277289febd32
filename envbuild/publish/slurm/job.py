"""Decide what an environment's batch script says, as `envbuild run` decides a container's settings."""

import re
from pathlib import Path

from envbuild.base.diagnostics import notice, warn
from envbuild.base.paths import WORK
from envbuild.build.data import DataMounts
from envbuild.engine.resources import Volume
from envbuild.matrix.command import outlasting_signals
from envbuild.plan.model import Environment
from envbuild.publish.slurm.mpi import Mpi
from envbuild.publish.slurm.resources import Resources
from envbuild.publish.slurm.script import Bind, Job, Root


def plan_job(
    environment: Environment,
    resources: Resources,
    image: Path,
    data: Path,
    mounts: DataMounts,
    mpi: Mpi | None,
) -> Job:
    """Return the job that runs an environment from the SIF file `image`, with `mounts` copied to `data`."""
    startup = environment.startup
    words = " ".join((*startup.entrypoint, *startup.command))
    starts_mpi = bool(mpi and re.search(r"\bmpi(run|exec)\b", words))
    if starts_mpi:
        warn(
            "job-starts-mpirun",
            f"{environment.name} starts with mpirun, which a job of several tasks refuses. "
            "Leave mpirun out: srun starts the ranks.",
        )
    binds = [
        Bind(Root.SUBMITTED, "", WORK, read_only=False),
        *(Bind(Root.EXPORTED, data.name + target, target, read_only=True) for target in mounts.folders),
        *(_bind(volume, environment) for volume in environment.host.volumes),
    ]
    devices = [device for host in environment.host_needs for device in host.devices]
    return Job(
        name=environment.name,
        image=image.name,
        directives=resources.directives(_gpus_per_node(environment)),
        entrypoint=startup.entrypoint,
        command=startup.command if startup.entrypoint else outlasting_signals(startup.command),
        workdir=startup.workdir or WORK,
        # Of two at one path the last wins, and a folder is mounted before those inside it.
        binds=[one for _, one in sorted({one.target: one for one in binds}.items())],
        variables=mounts.variables,
        devices=tuple(dict.fromkeys(device.path for device in devices)),
        locks_memory=any("memlock" in device.ulimits for device in devices),
        mpi=mpi,
        starts_mpi=starts_mpi,
    )


def _gpus_per_node(environment: Environment) -> int | None:
    """Return how many GPUs the environment asks of a machine, or None if it uses any that it is given."""
    gpus = environment.host.gpus
    if isinstance(gpus, int):
        return gpus
    if isinstance(gpus, tuple):
        return len(gpus)
    return None if any(host.gpu for host in environment.host_needs) else 0


def _bind(volume: Volume, environment: Environment) -> Bind:
    """Return a volume's mount. The folder that the job is submitted from stands for the matrix's."""
    if volume.named:
        return Bind(Root.EXPORTED, f"volumes/{volume.source}", volume.target, volume.read_only)
    project = environment.origin.matrix.path.absolute().parent if environment.origin else None
    if project and Path(volume.source).is_relative_to(project):
        source = "/".join(Path(volume.source).relative_to(project).parts)
        return Bind(Root.SUBMITTED, source, volume.target, volume.read_only)
    notice(
        "job-mounts-host-path",
        f"The job mounts {volume.source} at {volume.target}, so the nodes need that path.",
    )
    return Bind(Root.SYSTEM, Path(volume.source).as_posix().lstrip("/"), volume.target, volume.read_only)
