"""Recompute the recipe digest that 0.1.0 wrote in its locks.

It covered the templates and scripts that an environment used. Their hashes are in scripts.json.
"""

import hashlib
import json
from functools import cache
from pathlib import Path

from envbuild.base import paths
from envbuild.lock.model import Locked
from envbuild.migrate.model import digest_of_hashes
from envbuild.plan.model import Environment, Layer
from envbuild.render.recipe import component_parts
from envbuild.render.scripts import read_script
from envbuild.sources.conda import CONDA
from envbuild.sources.debian import DEBIAN
from envbuild.sources.model import BASE_GROUP, Group
from envbuild.sources.pypi import PYPI

_HERE = Path(__file__).parent


@cache
def _scripts() -> dict[str, str]:
    return dict(json.loads((_HERE / "scripts.json").read_bytes()))


def _component_script(path: Path) -> bytes:
    """Return a component's script. For a shipped one, this is the text that it had in 0.1.0."""
    old = _HERE / "components" / f"{path.name}.txt"
    return read_script(old if path.parent == paths.MATRICES / "components" and old.exists() else path)


def _sha256(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def recipe_digest(environment: Environment, locked: Locked) -> str:
    """Return the value that 0.1.0 wrote as `recipe` in the lock."""
    names = {"common.sh", "export.sh", "finish.sh"}
    names |= {"begin.sh", "adopt-base.sh", "collect.sh"} if locked.base else {"plant.sh", "bootstrap.sh"}
    if locked.group(DEBIAN, BASE_GROUP):
        names.add("install-debs.sh")
    for layer in environment.layers[1:]:
        names |= _scripts_of(layer, locked)
    used = ["base.j2", "layer.j2", "image.j2", *sorted(names)]
    used += ["base-image.j2"] if environment.base.image else []
    found = [_scripts()[name] for name in used]
    return digest_of_hashes([*found, *map(_sha256, component_parts(environment.layers, _component_script))])


def _scripts_of(layer: Layer, locked: Locked) -> set[str]:
    """Return the names of the scripts that 0.1.0 built a layer with."""
    settings, installed = layer.settings, Group.installed(layer.name)
    python = locked.group(PYPI, installed)
    sources = [file for file in python if not file.filename.endswith(".whl")]
    builds = bool(sources or layer.projects)
    is_editable = any(file.editable for file in sources) or any(one.editable for one in layer.projects)
    compilers = locked.group(DEBIAN, Group.build(layer.name))
    needed = {
        "install-debs.sh": locked.group(DEBIAN, installed)
        or (compilers and (builds or settings.compile or layer.commands)),
        "install-conda.sh": locked.group(CONDA, installed),
        "install-wheels.sh": python or builds or any(one.install for one in settings.inputs.values()),
        "copy-files.sh": layer.files or layer.projects,
        "run-script.sh": settings.compile or settings.script,
        "build-wheels.sh": builds,
        "check-built.sh": builds,
        "editable.py": is_editable,
        "install-staged.sh": settings.compile or is_editable,
        "run-commands.sh": layer.commands,
    }
    names = {name for name, is_needed in needed.items() if is_needed}
    if names:
        names |= {"begin.sh", "bytecode.py", "collect.sh", *(["strip.pl"] if settings.strip else [])}
    return names
