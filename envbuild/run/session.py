"""Run a command in an environment's container, or return the command line that would run it."""

import os
import posixpath
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain

from envbuild import atomic, pipeline
from envbuild.data.delivery import Delivery, deliver
from envbuild.data.mounts import DataMounts, data_mounts
from envbuild.diagnose.explain.search import advice
from envbuild.editable_images import editable_projects
from envbuild.engine import emulation, terminal
from envbuild.engine.attach import run_attached
from envbuild.engine.cluster import MAX_NODES, cluster
from envbuild.engine.container import Container, container
from envbuild.engine.host.hardware import find_hardware
from envbuild.engine.info import engine_facts
from envbuild.engine.resources import Volume
from envbuild.errors import EnvbuildError, HostError, InputError
from envbuild.hashing import digest
from envbuild.image.lookup import Image, inspect_image
from envbuild.paths import WORK
from envbuild.plan.gpu_support import gpu_needs, why_unusable
from envbuild.plan.host_access import access_notice
from envbuild.plan.host_flags import hardware_query
from envbuild.plan.model import Environment
from envbuild.progress import say
from envbuild.project.run_record import watching
from envbuild.render.scripts import own_script
from envbuild.run import editable
from envbuild.run.launch import Caller, Launch, plan_launch
from envbuild.run.mount_points import make_mount_points, require_workdir
from envbuild.run.options import RunOptions, Variable
from envbuild.run.own_host import with_own_host, without_busy_ports
from envbuild.run.proxy import with_host_network, with_own_certificates
from envbuild.run.stand_ins import stand_in_files
from envbuild.run.user import account, account_files, caller
from envbuild.store import tarstream
from envbuild.workspace import Workspace

_INIT = "/envbuild/init.pl"


def run(workspace: Workspace, environment: Environment, request: RunOptions) -> int:
    """Run the command, and return its exit status. The image is built or pulled first if needed."""
    launch = _launch(workspace, environment, request, starts=True)
    require_workdir(launch)
    workspace.ensure_locked([environment])
    try:
        image = pipeline.ensure_image(workspace, environment, old_code=True)
    except EnvbuildError as error:
        error.args = ("\n".join([str(error), *advice(error.cause, workspace.location.path)]),)
        raise
    data = deliver(_data(workspace, environment, launch, request), workspace.engine, image.engine_id)
    launch = _with_data(launch, data)
    make_mount_points(launch)
    options = launch.container_options()
    if launch.tty:
        size = "x".join(map(str, terminal.size()))
        options = replace(options, environment={**options.environment, "ENVBUILD_TERMINAL": size})
    engine, command = workspace.engine, ["/usr/bin/perl", _INIT, *launch.command]
    files = editable.hook_files(workspace, environment, image, launch.volumes)
    prepare = partial(_prepare, launch, image, data, files | _stand_ins(workspace, environment, launch))
    if request.nodes:
        opened = cluster(
            engine, image.engine_id, command, options, nodes=request.nodes, prepare=prepare, internal=False
        )
    else:
        opened = container(engine, image.engine_id, command, options)
    try:
        with _recording_output(workspace), opened as target:
            if not request.nodes:
                prepare(target)
            status = run_attached(engine, target.name, tty=launch.tty)
    except HostError as error:
        emulation.require(engine, environment.platform)
        known = advice(error.cause, workspace.location.path)
        raise HostError(error.cause, "\n".join(known) or error.way_out) from error
    # Asking takes a container of its own, so it is done only after a failure.
    if status:
        emulation.require(engine, environment.platform)
    return status


def command_line(workspace: Workspace, environment: Environment, request: RunOptions) -> str:
    """Return the equivalent `docker run` or `podman run` command, quoted for the host's shell."""
    if request.nodes:
        raise InputError("several nodes have no single command line", "Leave out --nodes or --print.")
    launch = _launch(workspace, environment, request, starts=False)
    if environment.mounted_data:
        if workspace.why_stale(environment):
            say("This line mounts no data. Run `envbuild lock`, and print it again.")
        else:
            launch = _with_data(launch, Delivery(_data(workspace, environment, launch, request)))
    if unset := [one.name for one in launch.variables if one.secret and not one.inherited]:
        say(f"Your proxy's address has a login, so it is not printed. Export it as {', '.join(unset)}.")
    if launch.engine.embedded:
        say("This line is for an installed Podman, which does not see the embedded engine's images.")
    elif not workspace.engine.image(launch.image):
        say(f"{launch.image} is not built yet: run `envbuild build {environment.arguments}` first.")
    if any(editable_projects(environment)):
        launch = replace(launch, volumes=(*launch.volumes, *_hook_volumes(workspace, environment, launch)))
    files = dict(launch.files)
    if files and (image := inspect_image(workspace.engine, launch.image)):
        with container(workspace.engine, image.engine_id, ["true"]) as unstarted:
            files = with_own_certificates(files, image.variables, unstarted)
    files |= _stand_ins(workspace, environment, launch)
    launch = replace(launch, volumes=(*launch.volumes, *_file_volumes(workspace, files)))
    if launch.user.uid:
        launch = replace(launch, volumes=(*launch.volumes, *_account_volumes(workspace, launch)))
    words = list(launch.cli_arguments())
    if not emulation.is_native(workspace.engine, environment.platform):
        words.insert(words.index("run") + 1, f"--platform={environment.platform}")
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _launch(workspace: Workspace, environment: Environment, given: RunOptions, *, starts: bool) -> Launch:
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
    from_matrix = [one for one in request.volumes if one not in given.volumes]
    ports = [one for one in request.ports if one not in given.ports]
    if notice := access_notice(environment, hardware.devices, from_matrix, ports):
        say(notice)
    launch = plan_launch(
        environment.image, hosts, request, current_caller, engine, hardware, environment.variables
    )
    if wants_gpu and request.gpus is None and not launch.flags.gpus:
        say(f"Running without a GPU. `envbuild doctor {environment.name}` says why.")
    elif launch.flags.gpus and (reason := why_unusable(hardware.nvidia, gpu_needs(environment))):
        say(f"Warning: {reason}. See `envbuild doctor {environment.name}`, or use the CPU with --gpus none.")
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


def _data(workspace: Workspace, environment: Environment, launch: Launch, request: RunOptions) -> DataMounts:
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


def _with_data(launch: Launch, data: Delivery) -> Launch:
    return replace(
        launch,
        volumes=(*launch.volumes, *data.volumes),
        variables=(*(Variable(*pair) for pair in data.mounts.variables.items()), *launch.variables),
    )


def _stand_ins(workspace: Workspace, environment: Environment, launch: Launch) -> dict[str, bytes]:
    files = {} if launch.flags.gpus else stand_in_files(workspace, environment)
    mounted = {volume.target for volume in launch.volumes}
    return {path: content for path, content in files.items() if path not in mounted}


@contextmanager
def _recording_output(workspace: Workspace) -> Iterator[None]:
    """Record what appears in the folders of local projects. Any environment's command may write there."""
    layers = (layer for one in workspace.plan.environments.values() for layer in one.layers)
    with ExitStack() as stack:
        for folder in {project.folder for layer in layers for project in layer.projects}:
            stack.enter_context(watching(folder))
        yield


def _hook_volumes(workspace: Workspace, environment: Environment, launch: Launch) -> Iterator[Volume]:
    if workspace.why_stale(environment):
        say("This line imports the image's copy of your code. Run `envbuild lock`, and print it again.")
        return
    image = inspect_image(workspace.engine, launch.image)
    files = editable.hook_files(workspace, environment, image, launch.volumes)
    yield from editable.hook_volumes(workspace, environment, files)


def _prepare(
    launch: Launch, image: Image, data: Delivery, files: Mapping[str, bytes], target: Container
) -> None:
    files = {
        _INIT: own_script("init.pl"),
        **with_own_certificates(launch.files, image.variables, target),
        **files,
    }
    members = (tarstream.data(path[1:], content) for path, content in files.items())
    target.put(chain(members, list(account(launch.user, target)), data.members(), [tarstream.END]))


def _file_volumes(workspace: Workspace, files: Mapping[str, bytes]) -> Iterator[Volume]:
    """Save small files in the store, and yield volumes that mount them, for a printed command line."""
    for target, content in files.items():
        source = workspace.store.folder("hooks") / digest(content)[:16] / posixpath.basename(target)
        with atomic.replacing(source) as file:
            file.write(content)
        yield Volume(str(source), target, read_only=True)


def _account_volumes(workspace: Workspace, launch: Launch) -> Iterator[Volume]:
    """Yield volumes that mount an /etc/passwd and an /etc/group with the user in them.

    A printed command line cannot edit the image's own files, so it mounts small ones over them.
    """
    for name, text in account_files(launch.user, "root:*:0:0::/root:/bin/bash", "root:x:0:").items():
        path = workspace.store.folder("accounts") / f"{name}-{digest(text)[:12]}"
        if not path.exists():
            atomic.write_text(path, text)
        yield Volume(str(path), f"/etc/{name}", read_only=True)
