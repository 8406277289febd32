"""Run a command in an environment's container."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from envbuild import pipeline
from envbuild.base.paths import WORK
from envbuild.build.data.delivery import Delivery, deliver
from envbuild.engine import emulation, terminal
from envbuild.engine.attach import run_attached
from envbuild.engine.cluster import cluster
from envbuild.engine.container import Container, container
from envbuild.engine.options import ContainerOptions
from envbuild.errors import EnvbuildError, HostError
from envbuild.features.diagnose.explain.search import advice
from envbuild.features.run import editable
from envbuild.features.run.gpus import warn_of_unusable_gpus
from envbuild.features.run.launch import Launch
from envbuild.features.run.mount_points import (
    SHARE_IT,
    make_mount_points,
    require_same_folder,
    require_workdir,
    with_required_sources,
)
from envbuild.features.run.options import RunOptions
from envbuild.features.run.proxy import with_own_certificates
from envbuild.features.run.relay import relaying
from envbuild.features.run.setup import data_for, launch_for, stand_ins_for, with_data
from envbuild.features.run.user import account
from envbuild.image.lookup import Image
from envbuild.plan.model import Environment
from envbuild.render.scripts import own_script
from envbuild.store import tarstream
from envbuild.workspace import Workspace

_INIT = "/envbuild/init.pl"
_KEEP_RESULTS = "/envbuild/keep-results.pl"
# How Docker and Podman say that a mount's source is missing.
_NO_SOURCE = re.compile("bind source path does not exist|statfs .*no such file")


def run(workspace: Workspace, environment: Environment, request: RunOptions) -> int:
    """Run the command, and return its exit status. The image is built or pulled first if needed."""
    launch = launch_for(workspace, environment, request, starts=True)
    require_workdir(launch)
    workspace.ensure_locked([environment])
    try:
        image = pipeline.ensure_image(workspace, environment, old_code=True)
    except EnvbuildError as error:
        error.args = ("\n".join([str(error), *advice(error.cause, workspace.location.path)]),)
        raise
    warn_of_unusable_gpus(workspace, environment, launch)
    engine = workspace.engine
    data = deliver(data_for(workspace, environment, launch, request), engine, image.engine_id)
    launch = with_data(launch, data)
    make_mount_points(launch)
    files = editable.hook_files(workspace, environment, image, launch.volumes)
    files |= stand_ins_for(workspace, environment, launch)
    try:
        with ExitStack() as stack:
            launch, relay = stack.enter_context(relaying(launch))
            command = [*relay, "/usr/bin/perl", _INIT, *launch.command]
            options, prepare = _options(launch), partial(_prepare, launch, image, data, files)
            if nodes := request.nodes:
                target = stack.enter_context(
                    cluster(
                        engine,
                        image.engine_id,
                        command,
                        options,
                        nodes=nodes,
                        prepare=prepare,
                        internal=False,
                    )
                )
            else:
                target = stack.enter_context(container(engine, image.engine_id, command, options))
                prepare(target)
            if launch.engine.remote and all(volume.target != WORK for volume in request.volumes):
                require_same_folder(
                    Path(next(one.source for one in launch.volumes if one.target == WORK)), target
                )
            status = run_attached(engine, target.name, tty=launch.tty)
    except HostError as error:
        if _NO_SOURCE.search(error.cause):
            raise HostError(error.cause, SHARE_IT) from error
        emulation.require(engine, environment.platform)
        known = advice(error.cause, workspace.location.path)
        raise HostError(error.cause, "\n".join(known) or error.way_out) from error
    # Asking takes a container of its own, so it is done only after a failure.
    if status:
        emulation.require(engine, environment.platform)
    return status


def _options(launch: Launch) -> ContainerOptions:
    options = with_required_sources(launch).container_options()
    for_init = {"ENVBUILD_AT_EXIT": _KEEP_RESULTS}
    if launch.tty:
        for_init["ENVBUILD_TERMINAL"] = "x".join(map(str, terminal.size()))
    return replace(options, environment={**options.environment, **for_init})


def _prepare(
    launch: Launch, image: Image, data: Delivery, files: Mapping[str, bytes], target: Container
) -> None:
    files = {
        _INIT: own_script("init.pl"),
        _KEEP_RESULTS: own_script("keep-results.pl"),
        **with_own_certificates(launch.files, image.variables, target),
        **files,
    }
    members = (tarstream.data(path[1:], content) for path, content in files.items())
    target.put(chain(members, list(account(launch.user, target)), data.members(), [tarstream.END]))
