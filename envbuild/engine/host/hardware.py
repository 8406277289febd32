"""The hardware that an environment's components ask about, as this machine has it."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field

from envbuild.engine.facts import EngineFacts
from envbuild.engine.host.android import Android, find_android
from envbuild.engine.host.nvidia import Nvidia, Toolkit, find_nvidia, find_toolkit


@dataclass(frozen=True)
class Hardware:
    nvidia: Nvidia = field(default_factory=Nvidia)
    toolkit: Toolkit | None = None
    android: Android = field(default_factory=Android)
    devices: dict[str, int] = field(default_factory=dict)
    """The paths that exist, of those asked about, each with the group that owns it."""
    hard_limits: dict[str, int] = field(default_factory=dict)
    """The caller's own limits, where finite. An engine without privileges cannot give more."""


@dataclass(frozen=True)
class HardwareQuery:
    """What to look for. Asking the GPU driver or adb takes time, so nothing else is examined."""

    device_paths: tuple[str, ...]
    limits: frozenset[str]
    android: bool
    gpus: bool


def find_hardware(query: HardwareQuery, engine: EngineFacts | None) -> Hardware:
    android = find_android() if query.android else Android()
    paths = [*query.device_paths, *android.usb_nodes]
    return Hardware(
        nvidia=find_nvidia() if query.gpus else Nvidia(),
        toolkit=find_toolkit(engine) if engine else None,
        android=android,
        devices={path: os.stat(path).st_gid for path in paths if os.path.exists(path)},
        hard_limits=_hard_limits(query.limits),
    )


def _hard_limits(names: Iterable[str]) -> dict[str, int]:
    if sys.platform == "win32":
        return {}
    import resource

    kinds = {name: getattr(resource, f"RLIMIT_{name.upper()}", None) for name in names}
    limits = {name: resource.getrlimit(kind)[1] for name, kind in kinds.items() if kind is not None}
    return {name: limit for name, limit in limits.items() if limit != resource.RLIM_INFINITY}
