"""Write a Dockerfile's build context, as a folder for `docker build` or as a tar stream for the engine."""

import posixpath
from pathlib import Path

from envbuild.build import inputs
from envbuild.build.inputs import Inputs
from envbuild.build.unpacker import Unpacker
from envbuild.image.stack import Stack
from envbuild.image.tar import EPOCH, Tar
from envbuild.render import dockerfile
from envbuild.render.model import Recipe
from envbuild.render.scripts import own_script
from envbuild.sources.steps import Bytecode
from envbuild.store.tree import FOLDER, in_memory
from envbuild.store.written_folder import rewriting

_MARKER = ".envbuild-context"


def context_files(recipe: Recipe, name: str, unpacker: Unpacker) -> Inputs:
    """Return the files in the context of the environment called `name`. No engine is needed."""
    unpacker.start_recipe(recipe)
    found: Inputs = {
        "Dockerfile": in_memory(dockerfile.dockerfile(recipe, name).encode()),
        dockerfile.APPLY: in_memory(own_script(dockerfile.APPLY)),
    }
    # For each Dockerfile stage, the files that ADD has put in it and below it. Changes made by RUN are not
    # known here.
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
            files = inputs.gather(one.run, unpacker)
            if isinstance(one.step, Bytecode):
                files |= inputs.for_bytecode(inputs.python_sources(one.step, unpacker))
            found |= {f"{one.folder}/{path}": file for path, file in files.items()}
    return found


def _for_add(lower: Stack, upper: Stack) -> Tar:
    """Return the tar that an ADD instruction unpacks to turn `lower` into `upper`.

    Ordinary folders are left out for ADD to create, so that it keeps any that a RUN or a base image made.
    """
    added = upper.layers[-1].entries if upper is not lower else {}
    parents = {posixpath.dirname(path) for path in added}
    entries = {
        path: entry
        for path, entry in added.items()
        if entry.kind != "folder" or (path not in lower.files and (entry != FOLDER or path not in parents))
    }
    # ADD does not recognise an empty tar as an archive.
    return Tar(entries or {"usr": FOLDER}, entries.keys() & lower.files.keys(), EPOCH + len(upper.layers))


def write_folder(recipe: Recipe, name: str, folder: Path, unpacker: Unpacker) -> None:
    """Write the context to a folder, which must be new, empty, or an earlier context that is replaced."""
    with rewriting(folder, _MARKER) as new:
        for relative, file in context_files(recipe, name, unpacker).items():
            path = new / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as out:
                out.writelines(inputs.chunks_of(file))
            path.chmod(inputs.mode_of(file))
