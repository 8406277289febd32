"""How an image's containers start, as one value that goes from the matrix to the image's config."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from envbuild.base.parsing.text import place_of
from envbuild.errors import InputError, Place, Problem
from envbuild.matrix.command import plain_words, script_of
from envbuild.matrix.schema import EnvironmentSpec
from envbuild.matrix.service import ports_of


@dataclass(frozen=True)
class Health:
    """An image's health check. Times are in nanoseconds, and 0 stands for the engine's default."""

    command: tuple[str, ...]
    interval: int = 0
    timeout: int = 0
    start_period: int = 0
    retries: int = 0

    def settings(self) -> dict[str, Any]:
        settings = {
            "Test": ["CMD", *self.command],
            "Interval": self.interval,
            "Timeout": self.timeout,
            "StartPeriod": self.start_period,
            "Retries": self.retries,
        }
        return {key: value for key, value in settings.items() if value}


@dataclass(frozen=True)
class Startup:
    """An image's run settings, apart from its variables and labels."""

    command: tuple[str, ...] = ()
    entrypoint: tuple[str, ...] = ()
    workdir: str | None = None
    user: str | None = None
    ports: tuple[str, ...] = ()
    """The exposed ports, each as NUMBER/PROTOCOL, sorted as text."""
    health: Health | None = None

    @property
    def tcp_ports(self) -> list[int]:
        found = (re.fullmatch(r"([0-9]{1,5})/tcp", port) for port in self.ports)
        return sorted(int(one[1]) for one in found if one)

    def settings(self) -> dict[str, Any]:
        """Return those that are set, as an image's config holds them."""
        settings: dict[str, Any] = {
            "Cmd": list(self.command),
            "Entrypoint": list(self.entrypoint),
            "WorkingDir": self.workdir,
            "User": self.user,
            "ExposedPorts": {port: {} for port in self.ports},
            "Healthcheck": self.health and self.health.settings(),
        }
        return {key: value for key, value in settings.items() if value}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Startup":
        health = settings.get("Healthcheck") or {}
        numbers = (health.get(key) or 0 for key in ("Interval", "Timeout", "StartPeriod", "Retries"))
        kind, *words = health.get("Test") or ["NONE"]
        return cls(
            tuple(settings.get("Cmd") or ()),
            tuple(settings.get("Entrypoint") or ()),
            settings.get("WorkingDir") or None,
            settings.get("User") or None,
            tuple(sorted(settings.get("ExposedPorts") or ())),
            # envbuild writes no other kind.
            Health(tuple(words), *numbers) if kind == "CMD" else None,
        )


def own_user(spec: EnvironmentSpec) -> str | None:
    """Return the entry's user, or None if that is root, as it is by default."""
    return str(spec.user) if spec.user and set(spec.user.split(":")) - {"root", "0"} else None


def plan_startup(spec: EnvironmentSpec, place: Place, problems: list[Problem]) -> Startup:
    """Return what the entry at `place` says. Its command is empty if the matrix gives none."""
    written, health = spec.healthcheck, None
    if written.run:
        command = tuple(map(str, written.run))
        health = Health(command, written.interval, written.timeout, written.start_period, written.retries)
    elif written.model_fields_set and "run" not in written.model_fields_set:
        problems.append(Problem(place, "'healthcheck' has no command", "Write one as its 'run'."))
    return Startup(
        _command_words(spec, problems),
        tuple(map(str, spec.entrypoint)),
        spec.workdir,
        own_user(spec),
        tuple(sorted({port for item in spec.expose for port in ports_of(item)})),
        health,
    )


def _command_words(spec: EnvironmentSpec, problems: list[Problem]) -> tuple[str, ...]:
    """Return the default command. After an entrypoint, a string is its arguments and not a script."""
    if spec.entrypoint and (script := script_of(spec.command)):
        try:
            return tuple(plain_words(script, "a 'command' that follows an 'entrypoint'"))
        except InputError as error:
            problems.append(Problem(place_of(script), error.cause, error.way_out))
    return tuple(map(str, spec.command))
