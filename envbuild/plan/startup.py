"""Plan how an environment's containers start, and what they get from the host."""

from pathlib import Path

from envbuild.base.parsing.text import place_of
from envbuild.engine.resources import parse_gpus, parse_volume, without_overridden
from envbuild.errors import InputError, Problem
from envbuild.matrix.command import plain_words, script_of
from envbuild.matrix.host import Gpu, Host, HostNeeds
from envbuild.matrix.schema import EnvironmentSpec
from envbuild.plan.model import OwnHost


def command_words(spec: EnvironmentSpec, problems: list[Problem]) -> tuple[str, ...]:
    """Return the default command. After an entrypoint, a string is its arguments and not a script."""
    if spec.entrypoint and (script := script_of(spec.command)):
        try:
            return tuple(plain_words(script, "a 'command' that follows an 'entrypoint'"))
        except InputError as error:
            problems.append(Problem(place_of(script), error.cause, error.way_out))
    return tuple(map(str, spec.command))


def own_host(host: Host) -> OwnHost:
    """Return an environment's `host` with absolute paths. Of two that clash, the last wins."""
    volumes = (parse_volume(text, Path(place_of(text).file).parent) for text in host.volumes)
    return OwnHost(
        tuple({volume.target: volume for volume in volumes}.values()),
        without_overridden(tuple(map(str, host.ports))),
        None if host.gpus is None else parse_gpus(host.gpus),
        host.shm_size,
    )


def host_needs(host: Host) -> HostNeeds:
    """Return the part of an environment's `host` that a component could have too."""
    needs = {key: getattr(host, key) for key in host.model_fields_set & HostNeeds.model_fields.keys()}
    if host.gpus and parse_gpus(host.gpus):
        needs.setdefault("gpu", Gpu())
    return HostNeeds().model_copy(update=needs)
