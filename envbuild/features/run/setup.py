"""Work out a container's settings from the options, the environment and this machine, and tell the user."""

import os
from dataclasses import replace

from envbuild.base.paths import WORK
from envbuild.base.progress import say
from envbuild.build.data.delivery import Delivery
from envbuild.build.data.mounts import DataMounts, data_mounts
from envbuild.engine import terminal
from envbuild.engine.cluster import MAX_NODES
from envbuild.engine.host.hardware import find_hardware
from envbuild.engine.info import engine_facts
from envbuild.engine.resources import Volume
from envbuild.errors import InputError
from envbuild.features.run import editable
from envbuild.features.run.launch import Caller, Launch, plan_launch
from envbuild.features.run.options import RunOptions, Variable
from envbuild.features.run.own_host import with_own_host, without_busy_ports
from envbuild.features.run.proxy import with_host_network
from envbuild.features.run.stand_ins import stand_in_files
from envbuild.features.run.user import caller
from envbuild.plan.host_flags import hardware_query
from envbuild.plan.model import Environment
from envbuild.workspace import Workspace


def launch_for(workspace: Workspace, environment: Environment, given: RunOptions, *, starts: bool) -> Launch:
    """Return the container's settings, without its data. `starts` is false if it is only to be printed."""
    command = _command(environment, given)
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
    current_caller = Caller(
        caller(), os.getcwd(), terminal.kind(), os.path.expanduser(f"~{os.environ.get('SUDO_USER', '')}")
    )
    volumes = {one.target: one for one in (Volume(current_caller.folder, WORK), *request.volumes)}
    projects = editable.project_volumes(environment, list(volumes.values()))
    request = replace(request, volumes=(*request.volumes, *projects))
    launch = plan_launch(
        environment.image, hosts, request, current_caller, engine, hardware, environment.variables
    )
    if wants_gpu and request.gpus is None and not launch.flags.gpus:
        say(f"Running without a GPU. `envbuild doctor {environment.name}` says why.")
    launch = replace(launch, workdir=environment.workdir or WORK, has_entrypoint=bool(environment.entrypoint))
    return with_host_network(launch, request, environment.variables, workspace.settings)


def _command(environment: Environment, request: RunOptions) -> tuple[str, ...]:
    """Return the words to run. As with Docker, giving an entrypoint also drops the default command."""
    if request.entrypoint is None:
        words = (*environment.entrypoint, *(request.command or environment.command))
    else:
        words = (*request.entrypoint, *request.command)
    if not words:
        lack = (
            ""
            if environment.command or environment.entrypoint
            else f", and {environment.name} has no 'command'"
        )
        raise InputError(
            f"no command was given{lack}",
            f"Write `envbuild run {environment.name} -- CMD`, or add 'command' to the environment.",
        )
    return words


def data_for(
    workspace: Workspace, environment: Environment, launch: Launch, request: RunOptions
) -> DataMounts:
    """Return the mounted data, without any whose place a volume of the user's takes."""
    locked, given = workspace.lock[environment.key], {one.name: one.value for one in request.variables}
    mounts = data_mounts(workspace.store, workspace.fetcher, environment, locked, given)
    targets = {volume.target for volume in launch.volumes}
    for path, folder in mounts.folders.items():
        for inner in (one for one in targets if one.startswith(f"{path}/") and path not in targets):
            if not os.path.lexists(folder / inner.removeprefix(f"{path}/")):
                raise InputError(
                    f"{path} is read-only, and has no {inner} to mount on", "Mount it elsewhere."
                )
    return replace(mounts, folders={path: one for path, one in mounts.folders.items() if path not in targets})


def with_data(launch: Launch, data: Delivery) -> Launch:
    return replace(
        launch,
        volumes=(*launch.volumes, *data.volumes),
        variables=(*(Variable(*pair) for pair in data.mounts.variables.items()), *launch.variables),
    )


def stand_ins_for(workspace: Workspace, environment: Environment, launch: Launch) -> dict[str, bytes]:
    files = {} if launch.flags.gpus else stand_in_files(workspace, environment)
    mounted = {volume.target for volume in launch.volumes}
    return {path: content for path, content in files.items() if path not in mounted}
