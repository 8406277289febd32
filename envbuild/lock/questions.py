"""What each resolver is asked for an environment. Pure, so a lock's freshness is known offline."""

import json
import re
from collections.abc import Iterator

from envbuild.lock.model import Locked, Question, build_group
from envbuild.matrix.input import Input
from envbuild.matrix.platform import platform
from envbuild.plan.model import Environment

TOOLS = "tools"
DPKG_TOOLS = ("fakeroot", "faked", "libfakeroot")


def question(section: str, environment: Environment, below: Locked) -> Question:
    """`below` holds the answers of the sections before this one."""
    asked = {"debian": _debian, "conda": _conda, "pypi": _pypi, "inputs": _inputs}[section](
        environment, below
    )
    return asked if asked.wanted else Question()


def _specs(specs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(specs)))


def _debian(environment: Environment, _below: Locked) -> Question:
    wanted = {}
    for layer in environment.layers:
        if layer.traits.apt:
            wanted[layer.name] = _specs(layer.traits.apt)
        if layer.traits.build_apt:
            wanted[build_group(layer.name)] = _specs(layer.traits.build_apt)
    base = environment.base
    return Question({"release": base.debian} | ({"security": "true"} if base.security else {}), wanted)


def _glibc(below: Locked) -> str:
    return re.split("[-+]", below.section("debian").installed()["libc6"].version)[0]


def _conda(environment: Environment, below: Locked) -> Question:
    virtual = {
        name: version for layer in environment.layers for name, version in layer.traits.virtual.items()
    }
    wanted = {layer.name: _specs(layer.traits.conda) for layer in environment.layers if layer.traits.conda}
    return Question({"__glibc": _glibc(below), **virtual}, wanted)


def _pypi(environment: Environment, below: Locked) -> Question:
    wanted = {layer.name: _specs(layer.traits.pip) for layer in environment.layers if layer.traits.pip}
    if not wanted:
        return Question()
    conda = below.section("conda").installed()
    given = {
        "python": conda["python"].version,
        "glibc": _glibc(below),
        "from_conda": " ".join(sorted(name for file in conda.values() for name in file.provides)),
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
    if any(one.pip or any(wanted.install for wanted in one.inputs.values()) for one in traits):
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
            return f"{key} is now {json.dumps(new.given.get(key))}"
    for group in sorted(old.wanted.keys() | new.wanted.keys()):
        before, after = set(old.wanted.get(group, ())), set(new.wanted.get(group, ()))
        if before != after:
            return f"{min(after - before)} is new" if after - before else f"{min(before - after)} is gone"
    return "its layers changed order"


def same(old: Question, new: Question) -> bool:
    return old.given == new.given and list(old.wanted.items()) == list(new.wanted.items())
