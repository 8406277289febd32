"""A Dockerfile's context: a folder for `docker build`, or a tar stream for the engine."""

import posixpath
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from envbuild.build import inputs
from envbuild.build.inputs import Inputs
from envbuild.build.unpacker import Unpacker
from envbuild.errors import InputError
from envbuild.image.stack import Stack
from envbuild.image.tar import EPOCH, Tar
from envbuild.render import dockerfile
from envbuild.render.model import Recipe
from envbuild.render.scripts import own_script
from envbuild.steps import Bytecode
from envbuild.store.tree import FOLDER, in_memory

_MARK = ".envbuild-context"


def context_files(recipe: Recipe, name: str, unpacker: Unpacker) -> Inputs:
    """Needs no engine. `name` is the environment's."""
    unpacker.start_recipe(recipe)
    found: Inputs = {
        "Dockerfile": in_memory(dockerfile.dockerfile(recipe, name).encode()),
        dockerfile.APPLY: in_memory(own_script(dockerfile.APPLY)),
    }
    # What the tars of each stage and those below it add up to. What RUN will change is not known here.
    stacks: dict[str, Stack] = {}
    stage = ""
    for one in dockerfile.instructions(recipe):
        if isinstance(one, dockerfile.From):
            stage, stacks[one.name] = one.name, stacks.get(one.parent, Stack())
        elif isinstance(one, dockerfile.Add):
            lower = stacks[stage]
            stacks[stage] = lower.with_layer(stage, unpacker.trees(one.layer), even_if_equal=True)
            found[one.path] = _for_add(lower, stacks[stage])
        elif isinstance(one, dockerfile.Execute):
            given = inputs.gather(one.run, unpacker)
            if isinstance(one.step, Bytecode):
                given |= inputs.for_bytecode(inputs.python_sources(one.step, unpacker))
            found |= {f"{one.folder}/{path}": file for path, file in given.items()}
    return found


def _for_add(lower: Stack, upper: Stack) -> Tar:
    """ADD is left to make ordinary folders, so that it keeps those that a RUN or a base image made."""
    laid = upper.layers[-1].entries if upper is not lower else {}
    parents = {posixpath.dirname(path) for path in laid}
    entries = {
        path: entry
        for path, entry in laid.items()
        if entry.kind != "folder" or (path not in lower.files and (entry != FOLDER or path not in parents))
    }
    # ADD does not take an empty tar for an archive.
    return Tar(entries or {"usr": FOLDER}, entries.keys() & lower.files.keys(), EPOCH + len(upper.layers))


def write_folder(recipe: Recipe, name: str, folder: Path, unpacker: Unpacker) -> None:
    """Replaces an earlier context there, and nothing else."""
    mark = folder / _MARK
    if folder.exists() and not mark.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, and is not a context of envbuild's", "Name a new folder.")
    files = context_files(recipe, name, unpacker)
    # Steps install whole folders, so a file left from an older lock would get into the image.
    for old in mark.read_text(encoding="utf-8").split() if mark.exists() else ():
        if re.fullmatch(r"\w[\w.-]*", old):
            shutil.rmtree(folder / old, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    mark.write_text("".join(f"{stage.name}\n" for stage in recipe.stages), encoding="utf-8")
    for relative, file in files.items():
        path = folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as out:
            out.writelines(inputs.chunks_of(file))
        path.chmod(inputs.mode_of(file))


def as_tar(recipe: Recipe, name: str, unpacker: Unpacker) -> Iterator[bytes]:
    return inputs.as_tar(context_files(recipe, name, unpacker))
