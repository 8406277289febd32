"""Create a container through Podman's own API, which is the only way to give it GPUs before Podman 5.4.

Until then, Podman's Docker-compatible API ignores `DeviceRequests` without an error. It also appends a
path and permissions to each of `Devices`, so that a CDI name is no longer recognised there.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from docker.utils import parse_bytes

from envbuild.engine.client import Engine
from envbuild.engine.host.nvidia import FIRST_WITH_CDI, UPGRADE
from envbuild.engine.options import ENGINE_LOG_BYTES, ContainerOptions
from envbuild.engine.resources import bindings
from envbuild.errors import HostError

FIRST_WITH_DEVICE_REQUESTS = (5, 4)
_NETWORK_MODES = ("none", "host", "private", "slirp4netns", "pasta")


def needs_own_api(engine: Engine, options: ContainerOptions) -> bool:
    return bool(options.flags.gpus) and engine.is_podman and engine.version < FIRST_WITH_DEVICE_REQUESTS


def create_container(
    engine: Engine,
    name: str,
    image: str,
    command: Sequence[str],
    options: ContainerOptions,
    labels: Mapping[str, str],
) -> None:
    if engine.version < FIRST_WITH_CDI:
        raise HostError(f"Podman {'.'.join(map(str, engine.version))} is too old to pass GPUs on", UPGRADE)
    specification = {
        "name": name,
        "image": image,
        "entrypoint": [""],
        "command": list(command),
        "labels": dict(labels),
        **_process(options),
        **_storage(options),
        **_network(options),
    }
    engine.request("POST", "libpod/containers/create", json=specification)


def _process(options: ContainerOptions) -> dict[str, Any]:
    flags = options.flags
    return {
        "user": options.user,
        "groups": [str(group) for group in flags.groups],
        "hostname": options.hostname,
        "work_dir": options.working_dir,
        "create_working_dir": True,
        "env": options.variables,
        "httpproxy": False,
        "healthconfig": {"Test": ["NONE"]} if options.no_healthcheck else None,
        "stdin": options.stdin_open,
        "terminal": options.tty,
        "cap_add": list(flags.cap_add),
        # Podman reads limits as unsigned numbers, of which the largest means no limit.
        "r_limits": [
            {"type": name, "soft": limit % 2**64, "hard": limit % 2**64}
            for name, limit in flags.ulimits.items()
        ],
        "selinux_opts": ["disable"] if options.disable_selinux_labels else [],
        "userns": {"nsmode": "host"} if options.host_user_namespace else {},
        "log_configuration": {"driver": "k8s-file" if options.keep_log else "none", "size": ENGINE_LOG_BYTES},
    }


def _storage(options: ContainerOptions) -> dict[str, Any]:
    flags = options.flags
    mounts = [(mount.for_engine(), "ro" if mount.read_only else "rw") for mount in options.mounts]
    return {
        "devices": [{"path": path} for path in (*flags.cdi_names(), *flags.devices)],
        "shm_size": parse_bytes(flags.shm_size) if flags.shm_size else None,
        "mounts": [
            {"type": "bind", "source": one.source, "destination": one.target, "options": ["rbind", mode]}
            for one, mode in mounts
            if not one.named
        ],
        "volumes": [
            *(
                {"Name": one.source, "Dest": one.target, "Options": [mode]}
                for one, mode in mounts
                if one.named
            ),
            *({"Dest": path} for path in options.anonymous_volumes),
        ],
        "volumes_from": list(options.volumes_from),
    }


def _network(options: ContainerOptions) -> dict[str, Any]:
    network = options.flags.network or options.network
    mode, _, value = network.partition(":")
    settings: dict[str, Any]
    if mode in _NETWORK_MODES:
        settings = {"netns": {"nsmode": mode}, "network_options": {mode: value.split(",")} if value else None}
    elif mode == "container":
        settings = {"netns": {"nsmode": mode, "value": value}}
    else:
        aliases = [options.network_alias] if options.network_alias else []
        name = "default" if network == "bridge" else network
        settings = {"netns": {"nsmode": "bridge"}, "Networks": {name: {"aliases": aliases}}}
    return settings | {"portmappings": [mapping for port in options.ports for mapping in _mappings(port)]}


def _mappings(port: str) -> Iterator[dict[str, Any]]:
    for inner, (address, outer) in bindings(port).items():
        number, _, protocol = inner.partition("/")
        yield {
            "container_port": int(number),
            "protocol": protocol,
            "host_ip": address,
            # Of a range of host ports for one port of the container, the first is used.
            "host_port": int(outer.partition("-")[0] or 0),
        }
