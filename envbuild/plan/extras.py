"""Make the layers for an environment's own packages, files and commands.

Each kind has its own layer, so that a change rebuilds as little as possible.
"""

import glob
import posixpath
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from envbuild.errors import InputError, Problem, suggest
from envbuild.matrix.component import LayerSettings
from envbuild.matrix.schema import EnvironmentSpec
from envbuild.parsing.text import file_named, located, place_of
from envbuild.plan.dependencies.model import Dependencies
from envbuild.plan.model import Layer
from envbuild.sources.conda import CONDA
from envbuild.sources.pypi import PYPI
from envbuild.sources.registry import PACKAGE_SOURCES

PROJECT_FOLDER = "/opt/project"
# Engines and build steps mount over these folders, so nothing in them reaches a layer.
_MOUNTED_FOLDERS = ("tmp", "proc", "sys", "dev", "run", "out", "envbuild")


def extra_layers(
    spec: EnvironmentSpec, dependencies: Dependencies, problems: list[Problem]
) -> Iterator[Layer]:
    compilers = {"build_apt": spec.build_apt}
    merged_specs = {CONDA.name: dependencies.conda, PYPI.name: dependencies.pip}
    # Weights are large and seldom change, so they go below everything that the user edits.
    if names := tuple(name for name, one in spec.data.items() if one.layer):
        yield Layer("extra-data", "data", "The environment's own models and data.", _settings(), data=names)
    for source in PACKAGE_SOURCES:
        if packages := merged_specs.get(source.name, spec.specs(source)):
            kind = source.matrix_key
            settings = _settings(**{kind: tuple(packages)}, **(compilers if source is PYPI else {}))
            yield Layer(
                f"extra-{kind}", f"{kind} extras", f"The environment's own {kind} packages.", settings
            )
    if projects := tuple(dependencies.projects.values()):
        summary = "The projects that are installed from local folders."
        yield Layer("extra-local", "local projects", summary, _settings(**compilers), projects=projects)
    if files := _files(spec.files, problems):
        yield Layer("extra-files", "files", "The environment's own files.", _settings(), files=files)
    if spec.compile:
        summary = "The environment's own commands, with its compilers."
        yield Layer("extra-compile", "compile steps", summary, _settings(**compilers), commands=spec.compile)
    # Podman and Apptainer refuse to start in a folder that the image lacks.
    if commands := (*spec.run, *([f"mkdir -p {shlex.quote(spec.workdir)}"] if spec.workdir else ())):
        yield Layer(
            "extra-run", "run steps", "The environment's own commands.", _settings(), commands=commands
        )


def _settings(**fields: Any) -> LayerSettings:
    return LayerSettings().model_copy(update=fields)


def _files(written: Mapping[str, str | None], problems: list[Problem]) -> dict[str, Path]:
    """Return the local file or folder to copy to each path in the image."""
    found: dict[str, Path] = {}
    for source, target in written.items():
        try:
            for where, path in _copies(source, target):
                if found.setdefault(where, path) != path:
                    raise InputError(
                        f"{path} and {found[where]} both go to {where}", "Give one another target."
                    )
        except InputError as error:
            problems.append(Problem(place_of(source), error.cause, error.way_out))
    return found


def _copies(source: str, target: str | None) -> Iterator[tuple[str, Path]]:
    """Yield the path in the image and the local path of each file that one entry of `files` matches."""
    here = Path(place_of(source).file).parent
    is_pattern = not file_named(source).exists()
    names = sorted(glob.glob(source.replace("\\", "/"), root_dir=here)) if is_pattern else [source]
    if not names:
        known = (path.name for path in file_named(source).parent.glob("*"))
        way_out = f"Paths are relative to the matrix. {suggest(Path(source).name, known)}"
        raise InputError(f"there is no file {file_named(source)}", way_out)
    for name in names:
        path = file_named(located(name, place_of(source)))
        where = posixpath.normpath(Path(name).as_posix())
        if target:
            target_is_folder = (is_pattern and "*" in source) or (target.endswith("/") and not path.is_dir())
            where = posixpath.join(target, path.name) if target_is_folder else target
        elif where.startswith(("../", "/")) or where == "..":
            where = path.resolve().name
        where = "/" + posixpath.normpath(posixpath.join(PROJECT_FOLDER, where)).lstrip("/")
        if where.split("/")[1] in _MOUNTED_FOLDERS or (where == "/" and not path.is_dir()):
            raise InputError(f"an image cannot keep a file at {where}", "Choose a target under /opt.")
        yield where, path
