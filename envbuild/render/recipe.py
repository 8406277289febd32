"""Make the recipe of an environment from its plan and its lock."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from envbuild.base.hashing import digest
from envbuild.base.parsing.text import file_named, is_shipped_text
from envbuild.lock import file as lock_file
from envbuild.lock.model import BaseImage, Locked
from envbuild.lock.nvcc import with_nvcc
from envbuild.matrix.tools import toolchain
from envbuild.plan import layers
from envbuild.plan.model import Environment, Layer
from envbuild.render import activation, final_files, scripts
from envbuild.render.files import FileCollector
from envbuild.render.model import Recipe, Stage
from envbuild.render.stages import RecipeSteps, StageBuilder, data_stage
from envbuild.sources.model import Role
from envbuild.sources.pypi.target import is_old_python
from envbuild.sources.steps import (
    LAYER_FORMAT,
    MAX_LAYERS,
    CopiedFile,
    Copy,
    Interpreter,
    LayerSteps,
    Pruning,
)

ENVIRONMENT_LABEL = "envbuild.environment"
FORMAT_LABEL = "envbuild.format"
"""Holds LAYER_FORMAT. The keys of two recipes can be compared only if it is the same."""
TITLE_LABEL = "org.opencontainers.image.title"
OWN_TITLE_LABEL = "envbuild.title"
"""Holds MATRIX:NAME, if the matrix has given TITLE_LABEL another value."""
_LARGE_BYTES = 10_000_000


def render(
    environment: Environment, locked: Locked, hashes: Path | None = None, files: FileCollector | None = None
) -> Recipe:
    """Return the recipe of a locked environment.

    Large packages and files each get their own layer, largest first, as far as the layer limit allows.
    `hashes` is a folder that caches the hashes of the user's files between runs. `files` provides those
    files if they are not in the user's folders.
    """
    environment = with_nvcc(environment, locked)
    activates = activation.uses_conda(environment.variables)
    fixed = activation.fixed_variables(environment.variables, locked)
    declared = declared_variables(environment, locked)
    inherited = declared.keys() - environment.variables.keys() - fixed.keys()
    environment = replace(environment, variables={**declared, **fixed})
    files = files or FileCollector(environment, hashes)
    copied = [tuple(files.copies(layer.files)) for layer in environment.layers]
    large = _large_files(environment, locked, copied)
    max_layers = MAX_LAYERS - (locked.base.layers if locked.base else 0)
    while True:
        stages = _stages(environment, RecipeSteps(locked, files, set(large), inherited), copied, activates)
        excess = sum(len(stage.layers) for stage in stages) - max_layers
        if excess <= 0 or not large:
            break
        large = large[:-excess]
    return Recipe(
        environment.image,
        locked.base,
        stages,
        environment.variables,
        _labels(environment, locked),
        replace(environment.startup, command=final_files.image_command(environment.startup)),
        files.contents,
        environment.platform,
        tuple(files.left_out),
    )


def _large_files(
    environment: Environment, locked: Locked, copied: Sequence[Sequence[CopiedFile]]
) -> list[str]:
    """Return the hashes of the packages and files that deserve a layer of their own, largest first."""
    planned = environment.layers
    sizes = {file.sha256: file.size or 0 for layer in planned for file in locked.packages(layer.name)}
    sizes |= {file.sha256: file.size for files in copied for file in files if file.size >= _LARGE_BYTES}
    data = (locked.data[name] for layer in planned for name in layer.data)
    sizes |= {file.sha256: file.size or _LARGE_BYTES for one in data for file in one.files}
    return sorted((one for one in sizes if sizes[one] >= _LARGE_BYTES), key=lambda one: (-sizes[one], one))


def declared_variables(environment: Environment, locked: Locked) -> Mapping[str, str]:
    """Return the variables of the matrix, its components and the base image, without those of activation."""
    return _merge_with_base(locked.base, environment.variables) if locked.base else environment.variables


def recipe_digests(environment: Environment) -> tuple[str, str]:
    """Return a hash of what affects the image's bytes but is in neither the matrix nor the locked files.

    The second value is a hash of the part that comes from the user's components, or empty if there are none.
    """
    code = [scripts.all_code()]
    if is_old_python(environment.components.get(toolchain().interpreter, "")):
        code.append(scripts.all_code("old-python/"))
    own = list(_component_parts(filter(is_own_component, environment.layers)))
    return digest(LAYER_FORMAT, *code, *_component_parts(environment.layers)), digest(*own) if own else ""


def is_own_component(layer: Layer) -> bool:
    return bool(layer.version) and not is_shipped_text(layer.title)


def _component_parts(planned: Iterable[Layer]) -> Iterator[str | bytes]:
    """Yield the settings and scripts that affect the image's bytes, for each layer that is a component."""
    for layer in planned:
        if not layer.version:
            continue
        settings = layer.settings
        yield layer.name
        yield from settings.prune
        yield from (f"{name}={value}" for name, value in settings.env.items())
        if settings.strip:
            yield "strip"
        for name in filter(None, (settings.compile, settings.script)):
            yield scripts.read_script(file_named(name))


def _stages(
    environment: Environment, steps: RecipeSteps, copied: Sequence[Sequence[CopiedFile]], activates: bool
) -> tuple[Stage, ...]:
    locked = steps.locked
    optional = [pattern for layer in environment.layers for pattern in layer.settings.optional_link_scripts]
    if environment.origin:
        optional += environment.origin.spec.optional_link_scripts
    builder = StageBuilder(locked, steps, python_of(locked), optional)
    stages = [builder.base(environment.layers[0])]
    for index, layer in enumerate(environment.layers[1:], 1):
        if layer.data:
            stages.append(data_stage(layer, environment, steps))
        else:
            stages.append(builder.stage(layer, copied[index], build_variables(environment, index, locked)))
    texts = final_files.contents(environment.variables, lock_in_image(environment, locked))
    texts |= final_files.init_files(environment.startup)
    final_steps = (
        Copy(tuple(steps.text(path, text) for path, text in texts.items())),
        steps.run("listing libraries", ["loader-cache.sh"], [], None, result="output", reads="libraries"),
    )
    final = [LayerSteps(final_steps)]
    if activates:
        title, inputs, variables = "activating conda's packages", [steps.activation()], environment.variables
        step = steps.run(
            title, [activation.SCRIPT], inputs, Pruning(), variables, only_with=activation.SOURCES
        )
        final.append(LayerSteps((step,)))
    summary = "What depends on all the layers: the variables, the lock and the loader's cache."
    return (*(stage for stage in stages if stage.layers), Stage("image", summary, tuple(final)))


def python_of(locked: Locked) -> Interpreter | None:
    """Return the Python that conda installs or the base image has, if there is one."""
    if not (python := locked.python()):
        return None
    version, free_threaded = python
    return Interpreter(".".join(version.split(".")[:2]), free_threaded)


def _labels(environment: Environment, locked: Locked) -> dict[str, str]:
    """Return the image's labels. None of ours names a date, a commit or a host, which would change the ID."""
    parts = [f"{layer.title} {locked.version_of(layer)}" for layer in environment.layers if layer.version]
    labels = {
        ENVIRONMENT_LABEL: environment.name,
        FORMAT_LABEL: LAYER_FORMAT,
        TITLE_LABEL: environment.title,
        "org.opencontainers.image.version": environment.name,
        "org.opencontainers.image.description": ", ".join(parts) or environment.layers[0].summary,
        **environment.labels,
    }
    if labels[TITLE_LABEL] != environment.title:
        labels[OWN_TITLE_LABEL] = environment.title
    return labels


def _merge_with_base(image: BaseImage, variables: Mapping[str, str]) -> dict[str, str]:
    """Merge our variables over a base image's. Its search path entries are kept, after ours."""
    pairs = (entry.partition("=")[::2] for entry in image.variables)
    inherited = {
        name: value
        for name, value in pairs
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not re.search("[\r\n]", value)
    }
    system = layers.SYSTEM_PATH.split(":")
    own = ":".join(folder for folder in variables["PATH"].split(":") if folder not in system)
    return layers.variables([inherited, {**variables, "PATH": own}])


def build_variables(environment: Environment, index: int, locked: Locked) -> Mapping[str, str]:
    """Return the variables that the commands of the layer at `index` run with.

    A component sees no variable from the layers above it, so that environments can share its layers.
    """
    layer = environment.layers[index]
    if layer.version is None:
        own = layer.settings.env
        return layers.variables([environment.variables, own]) if own else environment.variables
    visible = layers.variables(lower.settings.env for lower in environment.layers[: index + 1])
    visible = _merge_with_base(locked.base, visible) if locked.base else visible
    return visible | {"VERSION": str(locked.version_of(layer))}


def lock_in_image(environment: Environment, locked: Locked) -> str:
    """Return the part of the lock that is stored in the image.

    Adding a check, changing mounted data or upgrading envbuild must not change it.
    """
    inputs = {group: one for group, one in locked.inputs.items() if group.role is not Role.CHECK}
    data = {name: locked.data[name] for layer in environment.layers for name in layer.data}
    return lock_file.dumps(
        {environment.key: Locked(locked.sections, base=locked.base, inputs=inputs, data=data)}
    )
