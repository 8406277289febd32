"""What each resolver is asked for an environment. Pure, so a lock's freshness is known offline."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from envbuild.errors import InputError
from envbuild.lock.model import Locked, Question, build_group
from envbuild.matrix.input import Input
from envbuild.matrix.tools import platform
from envbuild.plan.layers import BASE
from envbuild.plan.model import Environment
from envbuild.plan.repositories import CONDA_FORGE
from envbuild.sources.pypi.spec import parse_pip

TOOLS = "tools"
DPKG_TOOLS = ("fakeroot", "faked", "libfakeroot")
_PIP_WISHES = ("pip_bounds", "pip_constraints", "pip_only")


def question(section: str, environment: Environment, below: Locked) -> Question:
    """`below` holds the answers of the sections before this one."""
    asked = {"debian": _debian, "conda": _conda, "pypi": _pypi, "inputs": _inputs}[section](
        environment, below
    )
    return asked if asked.wanted else Question()


def _specs(specs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(specs)))


def _debian(environment: Environment, below: Locked) -> Question:
    wanted = {}
    for layer in environment.layers:
        if layer.traits.apt:
            wanted[layer.name] = _specs(layer.traits.apt)
        if layer.traits.build_apt:
            wanted[build_group(layer.name)] = _specs(layer.traits.build_apt)
    given = {"release": environment.base.debian}
    if below.base:
        given = {"release": below.base.release, "system": below.base.system, "image": below.base.content}
    if environment.base.security:
        given["security"] = "true"
    # Only where something is asked of it, so that a bare base stays the one that others share.
    for repository in environment.origins.apt if wanted.keys() - {BASE} else ():
        given |= repository.as_given()
    return Question(given, wanted)


def _glibc(below: Locked) -> str:
    if below.base:
        return below.base.glibc
    return re.split("[-+]", below.section("debian").installed()["libc6"].version)[0]


def _conda(environment: Environment, below: Locked) -> Question:
    virtual = {
        name: version for layer in environment.layers for name, version in layer.traits.virtual.items()
    }
    has_python = bool(below.base and below.base.conda_version("python"))
    wanted = {
        layer.name: _specs(layer.traits.conda)
        for layer in environment.layers
        if layer.traits.conda and not (layer.implied and has_python)
    }
    origins = environment.origins
    optional = {
        "as_of": environment.conda_as_of.isoformat() if environment.conda_as_of else "",
        "channels": " ".join(origins.channels) if origins.channels != (CONDA_FORGE,) else "",
        "replaced_channels": " ".join(origins.replaced_channels),
        "installed": " ".join(below.base.conda) if below.base else "",
        **_pip_wishes(environment),
    }
    given = {"__glibc": _glibc(below), **virtual} | {key: text for key, text in optional.items() if text}
    return Question(given, wanted)


def _pip_wishes(environment: Environment) -> dict[str, str]:
    """What the environment's own pip packages ask of those that conda may install in pip's place."""
    options = environment.origins.pip
    own = [spec for layer in environment.layers if not layer.version for spec in layer.traits.pip]
    asked = [line for line in map(parse_pip, own) if not line.marker]
    limits = [line for line in map(parse_pip, options.constraints) if not line.marker]
    tied = [tie.partition("=")[0] for tie in options.ties]
    placed = {one.name for one in asked if one.is_direct or any(fnmatchcase(one.name, tie) for tie in tied)}
    bounds = {
        "pip_bounds": {line.name + line.specifier for line in asked if line.specifier},
        "pip_constraints": {line.name + line.specifier for line in limits if line.specifier},
        "pip_only": placed - {""},
    }
    return {key: " ".join(sorted(texts)) for key, texts in bounds.items()}


def _pypi(environment: Environment, below: Locked) -> Question:
    wanted = {}
    for layer in environment.layers:
        if layer.traits.pip:
            wanted[layer.name] = _specs(layer.traits.pip)
        for project in layer.projects:
            wanted[build_group(layer.name, project.name)] = project.build_requires
    if not wanted:
        return Question()
    conda = below.section("conda").installed()
    python = (
        conda["python"].version if "python" in conda else below.base and below.base.conda_version("python")
    )
    if not python:
        cause = f"{environment.name} has pip packages, but no Python"
        raise InputError(cause, "Add 'python' to its components, or to what its component requires.")
    present = [name for file in conda.values() for name in file.provides]
    given = {
        "python": python,
        "glibc": _glibc(below),
        "from_conda": " ".join(sorted([*present, *(below.base.distributions if below.base else ())])),
        **environment.origins.pip.as_given(),
    }
    if environment.as_of:
        given["as_of"] = environment.as_of.isoformat()
    return Question(given, wanted)


def single_inputs(environment: Environment) -> Iterator[tuple[str, Input]]:
    """Each single input, with its group's name."""
    tools = platform().tools
    traits = [layer.traits for layer in environment.layers]
    for name in DPKG_TOOLS:
        yield f"{TOOLS}/{name}", tools[name]
    if any(one.conda for one in traits):
        yield f"{TOOLS}/micromamba", tools["micromamba"]
    has_projects = any(layer.projects for layer in environment.layers)
    if has_projects or any(
        one.pip or any(wanted.install for wanted in one.inputs.values()) for one in traits
    ):
        yield f"{TOOLS}/uv", tools["uv"]
    for layer in environment.layers:
        for name, wanted in (layer.traits.inputs | layer.traits.stand_ins).items():
            yield f"{layer.name}/{name}", wanted
    for check in environment.checks:
        for name, wanted in check.inputs.items():
            yield f"{check_owner(check.name)}/{name}", wanted


def check_owner(check: str) -> str:
    return f"checks/{check}"


def _inputs(environment: Environment, _below: Locked) -> Question:
    wanted = {}
    for group, one in single_inputs(environment):
        origin = one.model_dump(exclude_none=True, exclude={"take", "install"})
        if one.apt:
            origin["release"] = environment.base.debian
        wanted[group] = tuple(f"{key}: {value}" for key, value in sorted(origin.items()))
    return Question({}, dict(sorted(wanted.items())))


def difference(old: Question, new: Question) -> str:
    """The first thing that a stale lock lacks, in words."""
    for key in sorted(old.given.keys() | new.given.keys()) if old.wanted and new.wanted else ():
        if old.given.get(key) != new.given.get(key):
            now = json.dumps(new.given.get(key))
            return f"{key} is now {now}" if len(now) < 200 else f"its {key} changed"
    for group in sorted(old.wanted.keys() | new.wanted.keys()):
        before, after = set(old.wanted.get(group, ())), set(new.wanted.get(group, ()))
        if before != after:
            return f"{min(after - before)} is new" if after - before else f"{min(before - after)} is gone"
    return "its layers changed order"


def same(old: Question, new: Question) -> bool:
    return old.given == new.given and list(old.wanted.items()) == list(new.wanted.items())


def only_other_pip_wishes(old: Question, new: Question, present: Collection[str]) -> bool:
    """True if conda's answer still holds: all that is new is pip's wishes for packages not in `present`."""
    if not same(*(replace(one, given=_without_wishes(one.given)) for one in (old, new))):
        return False
    for key in _PIP_WISHES:
        before, after = (set(one.given.get(key, "").split()) for one in (old, new))
        gone, added = ({parse_pip(text).name for text in texts} for texts in (before - after, after - before))
        # A wish that is gone may be what kept a package of conda's out.
        if gone - added or any(name in present for name in added):
            return False
    return True


def _without_wishes(given: Mapping[str, str]) -> dict[str, str]:
    return {key: text for key, text in given.items() if key not in _PIP_WISHES}
