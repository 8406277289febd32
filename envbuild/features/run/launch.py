"""Decide a container's settings from the user's options, the components and the host, without any I/O."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from envbuild.base.paths import WORK
from envbuild.engine.host.hardware import Hardware
from envbuild.engine.info import EngineFacts
from envbuild.engine.options import ContainerOptions, HostFlags
from envbuild.engine.resources import ALL_GPUS, GpuSelection, Volume, require_utf8
from envbuild.errors import InputError
from envbuild.features.run.options import RunOptions, Variable
from envbuild.features.run.user import ROOT, User
from envbuild.matrix.host import HostNeeds
from envbuild.plan.host_flags import flags_for
from envbuild.plan.startup import Startup
from envbuild.render.activation import NO_USER_SITE


@dataclass(frozen=True)
class Launch:
    """All the settings of the container that `envbuild run` starts."""

    image: str
    command: tuple[str, ...]
    user: User
    volumes: tuple[Volume, ...]
    variables: tuple[Variable, ...]
    ports: tuple[str, ...]
    flags: HostFlags
    engine: EngineFacts
    tty: bool
    workdir: str = WORK
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Small files to put into the container, by their paths."""
    startup: Startup = field(default_factory=Startup)
    """The image's own settings, which these replace. `command` already starts with the wanted entrypoint."""
    loopback_proxies: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    """The host and port of each proxy variable that the container can reach only through a relay."""

    def with_volumes(self, volumes: Iterable[Volume]) -> "Launch":
        return replace(self, volumes=(*self.volumes, *volumes))

    @property
    def user_ids(self) -> str:
        return f"{self.user.uid}:{self.user.gid}"

    def container_options(self) -> ContainerOptions:
        return ContainerOptions(
            user=self.user_ids,
            working_dir=self.workdir,
            environment={one.name: one.value for one in self.variables},
            mounts=self.volumes,
            ports=self.ports,
            network="default",
            flags=self.flags,
            # The output already goes to the caller, and a logged copy would fill the engine's disk.
            keep_log=False,
            no_healthcheck=bool(self.startup.health),
            stdin_open=True,
            tty=self.tty,
            disable_selinux_labels=self.engine.selinux,
            host_user_namespace=self.engine.remaps_users,
        )

    def cli_arguments(self) -> Iterator[str]:
        """Yield the `docker run` or `podman run` command line that starts the same container."""
        yield from (self.engine.name.lower(), "run", "--rm", "--init", "-it" if self.tty else "-i")
        yield from ("--user", self.user_ids, "-w", self.workdir)
        if self.startup.entrypoint:
            yield from ("--entrypoint", "")
        if self.startup.health:
            yield "--no-healthcheck"
        for volume in self.volumes:
            yield from _volume_arguments(volume)
        if self.user.uid and all(volume.target != self.user.home for volume in self.volumes):
            yield from ("--tmpfs", f"{self.user.home}:exec,mode=1777")
        for one in self.variables:
            is_hidden = one.inherited or one.secret or one.file
            yield from ("-e", one.name if is_hidden else f"{one.name}={one.value}")
        for port in self.ports:
            yield from ("-p", port)
        yield from self.flags.cli_arguments()
        if self.engine.selinux:
            yield from ("--security-opt", "label=disable")
        if self.engine.remaps_users:
            yield from ("--userns", "host")
        yield from (self.image, *self.command)


@dataclass(frozen=True)
class Caller:
    """The user who ran envbuild, with their working folder and terminal."""

    user: User
    folder: str
    terminal: str | None = None
    """The value of TERM if stdin, stdout and stderr are all a terminal, and otherwise None."""
    home: str = "~"


def plan_launch(
    image: str,
    hosts: Sequence[HostNeeds],
    request: RunOptions,
    caller: Caller,
    engine: EngineFacts,
    hardware: Hardware,
    declared: Collection[str] = (),
) -> Launch:
    """Return the container's settings. `declared` names the variables that the matrix sets."""
    user = ROOT if request.root or engine.rootless else caller.user
    flags = flags_for(hosts, engine, hardware)
    flags = replace(
        flags,
        gpus=_default_gpus(hosts, hardware) if request.gpus is None else request.gpus,
        shm_size=request.shm_size or flags.shm_size,
        network=request.network or flags.network or _default_network(request, engine),
        groups=tuple(sorted({*flags.groups, *user.groups})),
    )
    if request.ports and flags.network in ("host", "none"):
        why = "" if request.network else ", which the host's adb server needs"
        way_out = "Leave out -p, or give --network bridge."
        raise InputError(f"-p has no effect on the network '{flags.network}'{why}", way_out)
    defaults = {"HOME": user.home, "USER": user.name, **flags.variables}
    if caller.terminal:
        defaults["TERM"] = caller.terminal
    if request.gpus == 0:
        # If NVIDIA's runtime is the default, the image's own value would still expose every GPU.
        defaults["NVIDIA_VISIBLE_DEVICES"] = "void"
    if user.uid and NO_USER_SITE not in declared and not _sees_host_packages(request, caller):
        # The image turns Python's user folder off, and `pip install` has nowhere else to write for this user.
        defaults[NO_USER_SITE] = ""
    variables = [*(Variable(name, value) for name, value in defaults.items()), *request.variables]
    volumes = [Volume(caller.folder, WORK), *request.volumes]
    for word in request.command:
        require_utf8(word, "a word of the command")
    for variable in request.variables:
        require_utf8(variable.name + variable.value, f"the variable {variable.name!a}")
    volumes = list({one.target: one for one in volumes}.values())
    for volume in volumes:
        volume.for_engine()
        # Podman splits the short form at colons, and the long one at commas.
        if engine.is_podman and not volume.short and "," in volume.source + volume.target:
            cause = f"Podman cannot mount {volume.source}, whose path has both a colon and a comma"
            raise InputError(cause, "Rename the folder.")
    return Launch(
        image=image,
        command=request.command,
        user=user,
        volumes=tuple(volumes),
        variables=tuple({one.name: one for one in variables}.values()),
        ports=request.ports,
        flags=flags,
        engine=engine,
        tty=caller.terminal is not None,
    )


def _sees_host_packages(request: RunOptions, caller: Caller) -> bool:
    """Return whether Python's user folder in the container may be the one in the caller's own home."""
    own = PurePath(caller.home, ".local")
    in_home = (PurePath(one.source) for one in request.volumes if f"{one.target}/".startswith("/home/"))
    return any(one.name in ("HOME", "PYTHONUSERBASE") for one in request.variables) or any(
        own.is_relative_to(source) or source.is_relative_to(own) for source in in_home
    )


def _default_gpus(hosts: Sequence[HostNeeds], hardware: Hardware) -> GpuSelection:
    has_gpus = hardware.toolkit and (hardware.nvidia.cards or hardware.is_remote)
    return ALL_GPUS if has_gpus and any(host.gpu for host in hosts) else 0


def _default_network(request: RunOptions, engine: EngineFacts) -> str | None:
    """Return the network to use if none was asked for, or None for the engine's default.

    The embedded engine uses the host's network unless ports are published. The host may lack the tools to set
    up a bridge, or the /dev/net/tun that slirp4netns needs.
    """
    if not engine.embedded:
        return None
    if not request.ports:
        return "host"
    return "slirp4netns" if engine.rootless else None


def _volume_arguments(volume: Volume) -> tuple[str, str]:
    volume.for_engine()
    return ("-v", volume.short) if volume.short else ("--mount", mount_option(volume))


def mount_option(volume: Volume) -> str:
    """Return a mount as `docker run --mount` reads it, which is as a line of CSV."""
    fields = ["type=bind", f"source={volume.source}", f"target={volume.target}"]
    if volume.read_only:
        fields.append("readonly")
    line = io.StringIO()
    csv.writer(line).writerow(fields)
    return line.getvalue().removesuffix("\r\n")
