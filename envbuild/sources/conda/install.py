"""The layers that install conda packages."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from envbuild.sources.conda.steps import CondaStep, LinkScripts
from envbuild.sources.layering import in_dependency_order
from envbuild.sources.protocol import Installation, InstallContext
from envbuild.sources.pruning import pruned_files_input
from envbuild.sources.steps import Copy, LayerSteps
from envbuild.store.artifact import Artifact


def install(files: Iterable[Artifact], context: InstallContext) -> Installation:
    packages = [CondaStep(file, context.pruning, context.python) for file in in_dependency_order(files)]
    if not packages:
        return Installation()
    steps = context.steps
    layers = steps.layers(packages)
    # Large packages get layers below the small ones. If conda would install a large package later, its files
    # must still overwrite theirs, so record how many small packages come before it.
    small_count = 0
    later = []
    for package in packages:
        if not steps.is_large(package.file):
            small_count += 1
        elif small_count:
            later.append((small_count, package))
    layers[-1] = replace(layers[-1], yields_to=tuple(later))
    inputs = [LinkScripts(tuple(packages)), *pruned_files_input(packages)]
    # Only this layer's packages are listed, so that other environments can still share the other layers.
    patterns = [pattern.lower() for pattern in context.optional_link_scripts]
    names = [one.file.name for one in packages]
    if optional := [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]:
        inputs.append(Copy((steps.text("optional-link-scripts", "\n".join(optional)),)))
    link = steps.run("running link scripts", ["link-scripts.sh"], inputs, context.pruning)
    has_python = any(one.file.name == "python" for one in packages)
    return Installation([*layers, LayerSteps((link,))], packages, len(layers) if has_python else None)
