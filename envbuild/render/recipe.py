"""Put an environment's stages together."""

import re
import shlex
import textwrap
from collections.abc import Mapping
from dataclasses import replace

from envbuild.hashing import digest
from envbuild.lock import file as lock_file
from envbuild.lock.model import BaseImage, Locked, Question, Section
from envbuild.matrix.text import file_named
from envbuild.plan import layers
from envbuild.plan.model import Environment, Layer
from envbuild.render.layer import Work, layer_work
from envbuild.render.model import Entry, Merged, Recipe, Stage
from envbuild.render.templates import fill, own_file, read_script, script_names

ENVIRONMENT_LABEL = "envbuild.environment"
_COMMAND = ("/bin/bash",)


def render(environment: Environment, locked: Locked) -> Recipe:
    if locked.base:
        environment = replace(environment, variables=_over(locked.base, environment.variables))
    bottom = environment.layers[0]
    stages = [_base_image(bottom, locked.base, locked) if locked.base else _base(bottom, locked)]
    for index, layer in enumerate(environment.layers[1:], 1):
        if work := layer_work(layer, locked, environment):
            seen = _variables_seen(environment, index, locked) if work.runs_foreign_code else {}
            stages.append(_layer(layer, work, seen, locked, stages[-1]))
    labels = _labels(environment, locked)
    stages.append(_image(environment, locked, labels, stages[-1]))
    dockerfile = fill("Dockerfile.j2", image=environment.image, name=environment.name, stages=stages)
    return Recipe(environment.image, dockerfile, tuple(stages), environment.variables, labels, _COMMAND)


def recipe_digest(environment: Environment, recipe: Recipe) -> str:
    """A hash of what decides the image's bytes and is in neither the matrix nor the lock's files."""
    names = {
        entry.path.rpartition("/")[2]
        for stage in recipe.stages
        for entry in stage.entries
        if "/tree/" not in entry.path
    }
    parts: list[str | bytes] = [own_file(f"{name}.j2") for name in ("base", "layer", "image")]
    parts += [own_file(f"scripts/{name}") for name in sorted(names & script_names())]
    parts += [own_file("base-image.j2")] if environment.base.image else []
    for layer in environment.layers:
        if layer.version:
            traits = layer.traits
            parts += [layer.name, *traits.prune, *(f"{name}={value}" for name, value in traits.env.items())]
            parts += ["strip"] if traits.strip else []
            parts += [read_script(file_named(name)) for name in (traits.compile, traits.script) if name]
    return digest(*parts)


def _labels(environment: Environment, locked: Locked) -> dict[str, str]:
    """None names a date, a commit or a host, since labels are part of the image's ID."""
    parts = [f"{layer.title} {locked.version_of(layer)}" for layer in environment.layers if layer.version]
    return {
        ENVIRONMENT_LABEL: environment.name,
        "org.opencontainers.image.title": environment.image,
        "org.opencontainers.image.version": environment.name,
        "org.opencontainers.image.description": ", ".join(parts) or environment.layers[0].summary,
    }


def _base(layer: Layer, locked: Locked) -> Stage:
    debs = locked.group("debian", layer.name)
    work = Work()
    work.add_scripts("plant.sh", "bootstrap.sh", "install-debs.sh", "export.sh")
    work.add_debs("debs", debs, locked)
    entries = (
        Entry("base/rootfs.tar", Merged(tuple(sorted(debs, key=lambda deb: deb.name)))),
        *work.under("base/in"),
    )
    return Stage(layer.name, fill("base.j2", summary=layer.summary), entries, None)


def _base_image(layer: Layer, base: BaseImage, locked: Locked) -> Stage:
    work = Work()
    work.run("begin.sh")
    work.run("adopt-base.sh")
    if upgrades := locked.group("debian", layer.name):
        work.add_debs("debs", upgrades, locked)
        work.run("install-debs.sh", "debs")
    work.run("collect.sh")
    work.run("export.sh")
    # An image that was never in a registry has only a name, which must not be all that keys this stage.
    work.add(Entry("content", base.content.encode()))
    text = fill("base-image.j2", summary=layer.summary, image=base.pinned, steps=work.steps)
    return Stage(layer.name, text, work.under(layer.name), None, base)


def _over(base: BaseImage, variables: Mapping[str, str]) -> dict[str, str]:
    """The image's variables, with ours laid over them and its search paths kept behind our entries."""
    pairs = (entry.partition("=")[::2] for entry in base.variables)
    inherited = {
        name: value
        for name, value in pairs
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not re.search("[\r\n]", value)
    }
    system = layers.SYSTEM_PATH.split(":")
    own = ":".join(folder for folder in variables["PATH"].split(":") if folder not in system)
    return layers.variables([inherited, {**variables, "PATH": own}])


def _layer(layer: Layer, work: Work, variables: Mapping[str, str], locked: Locked, below: Stage) -> Stage:
    packages = ", ".join(sorted(f"{file.name}={file.version}" for file in locked.packages(layer.name)))
    text = fill(
        "layer.j2",
        name=layer.name,
        version=locked.version_of(layer),
        summary=layer.summary,
        contents=textwrap.wrap(packages, 104, break_long_words=False, break_on_hyphens=False),
        below=f"${{{below.argument}}}",
        variables=variables,
        steps=work.steps,
    )
    return Stage(layer.name, text, work.under(layer.name), below)


def _variables_seen(environment: Environment, index: int, locked: Locked) -> Mapping[str, str]:
    """A component's build sees no variable from above it, so that environments can share its layer."""
    layer = environment.layers[index]
    if layer.version is None:
        return environment.variables
    seen = layers.variables(lower.traits.env for lower in environment.layers[: index + 1])
    seen = _over(locked.base, seen) if locked.base else seen
    return seen | {"VERSION": str(locked.version_of(layer))}


def _image(environment: Environment, locked: Locked, labels: Mapping[str, str], below: Stage) -> Stage:
    variables = environment.variables
    # Debian's /etc/profile resets PATH, and sshd starts from nothing.
    profile = "".join(
        ("" if name == "PATH" else f'[ -n "${{{name}+set}}" ] || ') + f"export {name}={shlex.quote(value)}\n"
        for name, value in variables.items()
    )
    # PAM's format has no way to write a '#', so such values reach login shells only.
    pam = "".join(f'{name}="{value}"\n' for name, value in variables.items() if "#" not in value)
    work = Work()
    work.add_scripts("finish.sh")
    work.add(
        Entry("profile", profile.encode()),
        Entry("environment", pam.encode()),
        Entry("lock.json", lock_file.dumps({environment.name: _without_checks(locked)}).encode()),
    )
    text = fill(
        "image.j2", below=f"${{{below.argument}}}", variables=variables, labels=labels, command=_COMMAND
    )
    return Stage("image", text, work.under("image"), below)


def _without_checks(locked: Locked) -> Locked:
    """The part of the lock that made the image. A new check or a new envbuild must not change it."""
    inputs = locked.section("inputs")
    wanted = {
        group: specs for group, specs in inputs.question.wanted.items() if not group.startswith("checks/")
    }
    kept = Section(Question({}, wanted), {group: inputs.groups[group] for group in wanted})
    return Locked({**locked.sections, "inputs": kept}, base=locked.base)
