"""The `docker run` line that `envbuild run --print` prints."""

import posixpath
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace

from envbuild import pipeline
from envbuild.base import atomic
from envbuild.base.diagnostics import notice, warn
from envbuild.base.hashing import digest
from envbuild.build.data import Delivery
from envbuild.engine import emulation
from envbuild.engine.container import container
from envbuild.engine.resources import Volume
from envbuild.errors import InputError
from envbuild.features.run import editable
from envbuild.features.run.env_file import docker_reads_alike
from envbuild.features.run.launch import Launch
from envbuild.features.run.options import RunOptions
from envbuild.features.run.proxy import with_own_certificates
from envbuild.features.run.setup import data_for, launch_for, stand_ins_for, warn_of_unusable_gpus, with_data
from envbuild.features.run.user import User, account_files
from envbuild.image.lookup import inspect_image
from envbuild.plan.model import Environment
from envbuild.store.layout import HOOKS
from envbuild.workspace import Workspace
from envbuild.workspace.editable import editable_projects

_LOCK_FIRST = "Run `envbuild lock`, and print it again."


def command_line(workspace: Workspace, environment: Environment, request: RunOptions) -> str:
    """Return the equivalent `docker run` or `podman run` command, quoted for the host's shell."""
    if request.nodes:
        raise InputError("several nodes have no single command line", "Leave out --nodes or --print.")
    launch = launch_for(workspace, environment, request, starts=False)
    if workspace.published:
        # The line has the engine's tag for the image, which the registry may not have.
        pipeline.ensure_image(workspace, environment)
    warn_of_unusable_gpus(workspace, environment, launch)
    launch = _without_loopback_proxies(launch)
    if environment.mounted_data:
        if workspace.why_stale(environment):
            warn("lock-out-of-date", f"this line mounts no data. {_LOCK_FIRST}")
        else:
            launch = with_data(launch, Delivery(data_for(workspace, environment, launch, request)))
    _say_what_it_needs(workspace, environment, launch)
    if any(editable_projects(environment)):
        launch = launch.with_volumes(_hook_volumes(workspace, environment, launch))
    files = dict(launch.files)
    if files and (image := inspect_image(workspace.engine, launch.image)):
        with container(workspace.engine, image.engine_id, ["true"]) as unstarted:
            files = with_own_certificates(files, image.variables, unstarted)
    files |= stand_ins_for(workspace, environment, launch)
    if launch.user.uid:
        files |= _accounts(launch.user)
    launch, env_files = _with_env_files(launch, request)
    words = list(launch.with_volumes(_file_volumes(workspace, files)).cli_arguments())
    words[2:2] = env_files
    if not emulation.is_native(workspace.engine, environment.platform):
        words.insert(words.index("run") + 1, f"--platform={environment.platform}")
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _without_loopback_proxies(launch: Launch) -> Launch:
    """Leave out the proxies that need a relay, which runs only while envbuild does."""
    if launch.loopback_proxies:
        way_out = "For this line to reach it, print it with --network host."
        warn("proxy-unreachable", f"your proxy is on a loopback address. {way_out}")
    reachable = (one for one in launch.variables if one.name not in launch.loopback_proxies)
    return replace(launch, variables=tuple(reachable))


def _with_env_files(launch: Launch, request: RunOptions) -> tuple[Launch, list[str]]:
    """Leave the env files to the engine's client if it reads them as we do, and return its options."""
    files = request.env_files
    if all(map(docker_reads_alike, files)):
        others = tuple(one for one in launch.variables if not one.file)
        return replace(launch, variables=others), [f"--env-file={file.absolute()}" for file in files]
    warn(
        "env-file-hidden",
        "`docker run --env-file` knows no quotes, `export` or `${NAME}`, so this line only names the "
        "variables. Export them first, as with `set -a; . FILE`.",
    )
    return launch, []


def _say_what_it_needs(workspace: Workspace, environment: Environment, launch: Launch) -> None:
    if unset := [one.name for one in launch.variables if one.secret and not one.inherited]:
        way_out = f"Export it as {', '.join(unset)}."
        warn("proxy-login-hidden", f"your proxy's address has a login, so it is not printed. {way_out}")
    if launch.engine.embedded:
        message = "this line is for an installed Podman, which does not see the embedded engine's images"
        warn("line-for-podman", message)
    elif not workspace.engine.image(launch.image):
        way_out = f"run `envbuild build {environment.arguments}` first"
        notice("not-built", f"{launch.image} is not built yet: {way_out}.")


def _hook_volumes(workspace: Workspace, environment: Environment, launch: Launch) -> Iterator[Volume]:
    if workspace.why_stale(environment):
        warn("lock-out-of-date", f"this line imports the image's copy of your code. {_LOCK_FIRST}")
        return
    image = inspect_image(workspace.engine, launch.image)
    files = editable.hook_files(workspace, environment, image, launch.volumes)
    yield from editable.hook_volumes(workspace, environment, files)


def _file_volumes(workspace: Workspace, files: Mapping[str, bytes]) -> Iterator[Volume]:
    """Save small files in the store, and yield volumes that mount them, for a printed command line."""
    for target, content in files.items():
        source = workspace.store.folder(HOOKS) / digest(content)[:16] / posixpath.basename(target)
        with atomic.replacing(source) as file:
            file.write(content)
        yield Volume(str(source), target, read_only=True)


def _accounts(user: User) -> dict[str, bytes]:
    """Return an /etc/passwd and an /etc/group with the user in them.

    A printed command line cannot edit the image's own files, so it mounts small ones over them.
    """
    files = account_files(user, "root:*:0:0::/root:/bin/bash", "root:x:0:")
    return {f"/etc/{name}": text.encode() for name, text in files.items()}
