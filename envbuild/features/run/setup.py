"""Work out a container's settings from the options, the environment and this machine, and tell the user."""

import os
from dataclasses import replace

from envbuild.base.diagnostics import notice, warn
from envbuild.base.paths import WORK
from envbuild.build.data import DataMounts, Delivery, data_mounts
from envbuild.engine import terminal
from envbuild.engine.cluster import MAX_NODES
from envbuild.engine.host.hardware import find_hardware
from envbuild.engine.host.nvidia import find_nvidia
from envbuild.engine.info import engine_facts
from envbuild.engine.resources import Volume
from envbuild.errors import EnvbuildError, InputError
from envbuild.features.run import editable
from envbuild.features.run.folders import find_subfolder
from envbuild.features.run.launch import Caller, Launch, plan_launch
from envbuild.features.run.options import RunOptions, Variable, with_own_host, without_busy_ports
from envbuild.features.run.proxy import with_host_network
from envbuild.features.run.user import caller
from envbuild.lock.cuda import cuda_versions
from envbuild.plan.gpu_support import gpu_needs, why_unusable
from envbuild.plan.host_flags import hardware_query
from envbuild.plan.model import Environment
from envbuild.sources.model import Group
from envbuild.store import archives
from envbuild.workspace import Workspace

# The loader looks here last, so a stand-in cannot hide a real driver that the engine adds by itself.
_STAND_INS = "/usr/lib"
_WILL_NOT_LOAD = "programs that need the GPU's driver will not load"


def launch_for(workspace: Workspace, environment: Environment, given: RunOptions, *, starts: bool) -> Launch:
    """Return the container's settings, without its data. `starts` is false if it is only to be printed."""
    published = workspace.published
    command = _command(environment, given, published.name if published else None)
    if given.nodes is not None:
        if not 1 <= given.nodes <= MAX_NODES:
            raise InputError(f"--nodes {given.nodes} is out of range", f"Ask for 1 to {MAX_NODES}.")
        if given.network:
            raise InputError("nodes have a network of their own", "Leave out --network.")
    hosts, engine = environment.host_needs, engine_facts(workspace.engine)
    wants_gpu = any(host.gpu for host in hosts)
    hardware = find_hardware(hardware_query(hosts, gpus=wants_gpu), engine)
    request = with_own_host(replace(given, command=command), environment, hardware)
    if starts:
        request = without_busy_ports(request, given, environment)
    home = os.path.expanduser(f"~{os.environ.get('SUDO_USER', '')}")
    current_caller = Caller(caller(), os.getcwd(), terminal.kind(), home)
    volumes = {one.target: one for one in (Volume(current_caller.folder, WORK), *request.volumes)}
    projects = editable.project_volumes(environment, list(volumes.values()))
    workdir, of_project = environment.startup.workdir or WORK, []
    if subfolder := find_subfolder(workspace.location, current_caller.folder, home, request.volumes):
        workdir = subfolder.workdir(workdir)
        of_project = subfolder.volumes(request.volumes, environment.host.volumes)
    request = replace(request, volumes=(*of_project, *request.volumes, *projects))
    launch = plan_launch(
        environment.image, hosts, request, current_caller, engine, hardware, environment.variables
    )
    if wants_gpu and request.gpus is None and not launch.flags.gpus:
        notice("no-gpu", f"Running without a GPU. {_doctor(workspace, environment)} says why.")
    for target in published.folders if published else ():
        if target not in volumes:
            message = (
                f"The image's publisher mounts a folder at {target}. Give yours with -v FOLDER:{target}."
            )
            notice("not-mounted", message)
    launch = replace(launch, workdir=workdir, startup=environment.startup)
    return with_host_network(launch, request, environment.variables, workspace.settings)


def _doctor(workspace: Workspace, environment: Environment) -> str:
    return "`envbuild doctor`" if workspace.published else f"`envbuild doctor {environment.name}`"


def _command(environment: Environment, request: RunOptions, published: str | None) -> tuple[str, ...]:
    """Return the words to run. As with Docker, giving an entrypoint also drops the default command."""
    startup = environment.startup
    if request.entrypoint is None:
        words = (*startup.entrypoint, *(request.command or startup.command))
    else:
        words = (*request.entrypoint, *request.command)
    if not words:
        cause = "no command was given"
        if not startup.command and not startup.entrypoint:
            cause += f", and {environment.name} has no 'command'"
        if published:
            raise InputError(cause, f"Write `envbuild run {published} -- CMD`.")
        raise InputError(
            cause,
            f"Write `envbuild run {environment.name} -- CMD`, or add 'command' to the environment.",
        )
    return words


def data_for(
    workspace: Workspace, environment: Environment, launch: Launch, request: RunOptions
) -> DataMounts:
    """Return the mounted data, without any whose place a volume of the user's takes."""
    given = {one.name: one.value for one in request.variables}
    mounts = data_mounts(
        workspace.store, workspace.fetcher, environment, workspace.lock[environment.key], given
    )
    targets = {volume.target for volume in launch.volumes}
    folders = {path: folder for path, folder in mounts.folders.items() if path not in targets}
    for path, folder in folders.items():
        for inner in targets:
            if inner.startswith(f"{path}/") and not os.path.lexists(folder / inner.removeprefix(f"{path}/")):
                raise InputError(
                    f"{path} is read-only, and has no {inner} to mount on", "Mount it elsewhere."
                )
    return replace(mounts, folders=folders)


def with_data(launch: Launch, data: Delivery) -> Launch:
    return replace(
        launch,
        volumes=(*launch.volumes, *data.volumes),
        variables=(*(Variable(*pair) for pair in data.mounts.variables.items()), *launch.variables),
    )


def warn_of_unusable_gpus(workspace: Workspace, environment: Environment, launch: Launch) -> None:
    """Warn if the GPUs that the container gets cannot run what its image holds."""
    if not launch.flags.gpus or launch.engine.remote:
        return
    needs = gpu_needs(environment, cuda_versions(workspace.lock.get(environment.key)))
    if reason := why_unusable(find_nvidia(), needs):
        way_out = f"See {_doctor(workspace, environment)}, or use the CPU with --gpus none."
        warn("gpu-unusable", f"{reason}. {way_out}")


def stand_ins_for(workspace: Workspace, environment: Environment, launch: Launch) -> dict[str, bytes]:
    """Return the libraries that stand in for the host's driver in a container that has no GPU."""
    if launch.flags.gpus:
        return {}
    files = _stand_in_files(workspace, environment)
    mounted = {volume.target for volume in launch.volumes}
    return {path: content for path, content in files.items() if path not in mounted}


def _stand_in_files(workspace: Workspace, environment: Environment) -> dict[str, bytes]:
    """Return the stand-ins by their paths in the container, and tell the user what they mean.

    Many commands need no driver, so stand-ins that cannot be had are only a warning.
    """
    wanted = [(one.name, *pair) for one in environment.layers for pair in one.settings.stand_ins.items()]
    if not wanted:
        return {}
    locked = workspace.lock.get(environment.key)
    if not locked or any(Group.input(layer, name) not in locked.inputs for layer, name, _ in wanted):
        warn("no-stand-in", f"{_WILL_NOT_LOAD}. Run `envbuild lock`, and try again.")
        return {}
    files: dict[str, bytes] = {}
    try:
        for layer, name, spec in wanted:
            file = locked.input(layer, name)
            path = workspace.fetcher.path(file)
            if spec.take:
                members = archives.matching_members(path, file.filename, spec.take)
                files |= {member: content.read() for member, _, content in members}
            else:
                files[file.filename] = path.read_bytes()
    except EnvbuildError as error:
        warn("no-stand-in", f"{_WILL_NOT_LOAD}, for lack of a stand-in: {error.cause}")
        return {}
    notice(
        "driver-stand-in",
        f"A stub replaces {', '.join(files)}, so programs load but must be told to use the CPU.",
    )
    return {f"{_STAND_INS}/{name}": content for name, content in files.items()}
