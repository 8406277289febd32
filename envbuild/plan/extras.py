"""Make the layers for an environment's own packages, files and commands.

Each kind has its own layer, so that a change rebuilds as little as possible.
"""

import glob
import os
import posixpath
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from envbuild.base import paths
from envbuild.base.parsing.text import file_named, located, no_such_file, place_of
from envbuild.errors import InputError, Problem
from envbuild.matrix.component import LayerSettings
from envbuild.matrix.schema import EnvironmentSpec
from envbuild.plan.dependencies.model import Dependencies
from envbuild.plan.model import FilePattern, Layer
from envbuild.plan.startup import own_user
from envbuild.sources.conda import CONDA
from envbuild.sources.pypi import PYPI
from envbuild.sources.registry import PACKAGE_SOURCES

PROJECT_FOLDER = "/opt/project"
# Engines and build steps mount over these folders, so nothing in them reaches a layer.
_MOUNTED_FOLDERS = ("tmp", "proc", "sys", "dev", "run", "out", "envbuild")
_ANY_DEPTH = "**"


def extra_layers(
    spec: EnvironmentSpec, dependencies: Dependencies, problems: list[Problem]
) -> Iterator[Layer]:
    """Yield the layers from the bottom up."""
    plain = LayerSettings()
    with_compilers = plain.model_copy(update={"build_apt": spec.build_apt})
    # Weights are large and seldom change, so they go below everything that the user edits.
    if names := tuple(name for name, one in spec.data.items() if one.layer):
        yield Layer("extra-data", "data", "The environment's own models and data.", plain, data=names)
    merged_specs = {CONDA.name: dependencies.conda, PYPI.name: dependencies.pip}
    for source in PACKAGE_SOURCES:
        if packages := merged_specs.get(source.name, spec.specs(source)):
            kind = source.matrix_key
            settings = with_compilers if source is PYPI else plain
            settings = settings.model_copy(update={kind: tuple(packages)})
            summary = f"The environment's own {kind} packages."
            yield Layer(f"extra-{kind}", f"{kind} extras", summary, settings)
    files, patterns = _files(spec.files, problems)
    # A package may bring the account. The user's commands may need it, and an edit should not make it again.
    if user := own_user(spec):
        script = (paths.SCRIPTS / "add-user.sh").read_text(encoding="utf-8")
        steps = [f"account={shlex.quote(user)}\n{script}"]
        # Every command's step makes the project's folder, and copying files leaves a folder's mode as it is.
        if spec.workdir and PurePosixPath(spec.workdir) == PurePosixPath(PROJECT_FOLDER):
            steps.append(f"chmod 1777 {PROJECT_FOLDER}")
        elif spec.workdir and _is_made_by(files, PurePosixPath(spec.workdir)):
            steps.append(_making(spec.workdir, user))
        yield Layer("extra-user", "user", "The account of the image's user.", plain, commands=tuple(steps))
    if projects := tuple(dependencies.projects.values()):
        summary = "The projects that are installed from local folders."
        yield Layer("extra-local", "local projects", summary, with_compilers, projects=projects)
    if files:
        summary = "The environment's own files."
        yield Layer("extra-files", "files", summary, plain, files=files, patterns=patterns)
    if spec.compile:
        summary = "The environment's own commands, with its compilers."
        yield Layer("extra-compile", "compile steps", summary, with_compilers, commands=spec.compile)
    commands = spec.run
    if spec.workdir:
        # Podman and Apptainer refuse to start in a folder that the image lacks.
        commands += (_making(spec.workdir, user),)
    if commands:
        yield Layer("extra-run", "run steps", "The environment's own commands.", plain, commands=commands)


def _making(workdir: str, user: str | None) -> str:
    """Return the command that makes the workdir, for the user to write to. One that exists stays as it is."""
    mkdir = "mkdir -p -m 1777" if user else "mkdir -p"
    return f"{mkdir} {shlex.quote(workdir)}"


def _is_made_by(files: Mapping[str, Path], folder: PurePosixPath) -> bool:
    """Return whether copying the files makes a folder of the image, if it is missing."""
    return any(
        folder in PurePosixPath(where).parents
        or (folder.is_relative_to(where) and os.path.isdir(path / folder.relative_to(where)))
        for where, path in files.items()
    )


def _files(
    written: Mapping[str, str | None], problems: list[Problem]
) -> tuple[dict[str, Path], dict[str, FilePattern]]:
    """Return the local file or folder to copy to each path in the image, and the pattern that chose it."""
    found: dict[str, Path] = {}
    patterns: dict[str, FilePattern] = {}
    for source, target in written.items():
        try:
            for where, path, pattern in _copies(source, target):
                if pattern and where not in found:
                    patterns[where] = pattern
                elif not pattern:
                    patterns.pop(where, None)
                if found.setdefault(where, path) != path:
                    raise InputError(
                        f"{path} and {found[where]} both go to {where}", "Give one another target."
                    )
        except InputError as error:
            problems.append(Problem(place_of(source), error.cause, error.way_out))
    return found, patterns


def _copies(source: str, target: str | None) -> Iterator[tuple[str, Path, FilePattern | None]]:
    """Yield the path in the image and the local path of each file that one entry of `files` selects."""
    path = file_named(source)
    if os.path.exists(path):
        if not path.is_file() and not path.is_dir():
            raise InputError(f"{path} is neither a file nor a folder", "Take it out of 'files'.")
        in_folder = target and target.endswith("/") and not path.is_dir()
        yield _in_image(source, path, f"{target}{path.name}" if in_folder else target), path, None
        return
    if os.path.lexists(path):
        raise InputError(f"{path} is a link that leads to no file", "Correct it, or take it out of 'files'.")
    start, parts = split_pattern(source)
    if ".." in parts:
        raise InputError(f"{source} has .. after a wildcard", "Write the path without it.")
    pattern = FilePattern(source, file_named(located(start, place_of(source))))
    names = _matches(pattern.folder, parts) if os.path.isdir(pattern.folder) else []
    if not names:
        missing = no_such_file(source)
        raise InputError(missing.cause, missing.way_out)
    for name in names:
        path, own_target = pattern.folder / name, target
        if target and ("*" in source or (target.endswith("/") and not os.path.isdir(path))):
            # Files at different depths may have the same name, so ** keeps their folders.
            own_target = posixpath.join(target, name if _ANY_DEPTH in parts else path.name)
        yield _in_image(start + name, path, own_target), path, pattern if glob.has_magic(source) else None


def _in_image(name: str, path: Path, target: str | None) -> str:
    """Return the absolute path in the image of a file that the matrix calls `name`."""
    where = target or posixpath.normpath(Path(name).as_posix())
    if not target and (where.startswith(("../", "/")) or where == ".."):
        where = os.path.basename(os.path.realpath(path))
    where = "/" + posixpath.normpath(posixpath.join(PROJECT_FOLDER, where)).lstrip("/")
    if where.split("/")[1] in _MOUNTED_FOLDERS or (where == "/" and not path.is_dir()):
        raise InputError(f"an image cannot keep a file at {where}", "Choose a target under /opt.")
    return where


def split_pattern(pattern: str) -> tuple[str, list[str]]:
    """Return the folder in which a pattern starts, which has no wildcard, and its other parts."""
    parts = pattern.replace("\\", "/").split("/")
    first = next((at for at, part in enumerate(parts) if glob.has_magic(part)), len(parts) - 1)
    return "".join(f"{part}/" for part in parts[:first]), [part for part in parts[first:] if part != "."]


def _matches(folder: Path, parts: Sequence[str]) -> list[str]:
    """Return the paths under the folder that match, in order, without those that lie in another match.

    `glob` does all but `**`, for which it would follow links in circles, and recurse without limit.
    """
    found = {""}
    for at, part in enumerate(parts):
        ending = "" if at == len(parts) - 1 else "/"
        if part == _ANY_DEPTH and ending:
            found = set(_with_folders_under(folder, found))
        elif part:
            found = {
                f"{start}{name.rstrip(os.sep)}{ending}"
                for start in found
                for name in glob.glob(part + ending, root_dir=folder / start)
            }
    topmost: list[str] = []
    for name in sorted({name.rstrip("/") for name in found} - {""}, key=lambda name: name.split("/")):
        if not topmost or not name.startswith(f"{topmost[-1]}/"):
            topmost.append(name)
    return topmost


def _with_folders_under(root: Path, starts: set[str]) -> Iterator[str]:
    """Yield the folders and all under them, except for links, hidden folders and virtual environments."""
    waiting, seen = list(starts), set(starts)
    while waiting:
        yield (start := waiting.pop())
        with os.scandir(root / start) as listing:
            for one in listing:
                name = f"{start}{one.name}/"
                is_plain = one.is_dir(follow_symlinks=False) and not one.name.startswith(".")
                if is_plain and name not in seen and not os.path.exists(os.path.join(one, "pyvenv.cfg")):
                    seen.add(name)
                    waiting.append(name)
