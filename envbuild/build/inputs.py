"""Collect the input files that a Run step finds in /envbuild."""

import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import PurePosixPath

from envbuild.build.unpacker import Unpacker
from envbuild.image.stack import Stack
from envbuild.image.tar import Tar
from envbuild.sources.steps import Bytecode, PackageSet, Run, TarInput
from envbuild.store import tarstream
from envbuild.store.tree import PREFIX, Entry, EntryReader, Tree, coalesce, in_memory

Inputs = dict[str, Entry | Tar]
"""Input files by path. All are regular files, so that any host can store them; trees are passed as tars."""

_SOURCE = re.compile(rf"{PREFIX}/lib/python3.*[^/]\.py", re.DOTALL)
# An interpreter's output can depend on what it compiled before, so batches are fixed and each one gets a new
# interpreter.
_BATCH_SIZE = 100


def can_skip(run: Run, unpacker: Unpacker) -> bool:
    """Return whether a Run step has nothing to do, because a package set among its inputs is empty."""
    return any(isinstance(one, PackageSet) and one.is_empty(unpacker) for one in run.inputs)


def gather(run: Run, unpacker: Unpacker) -> Inputs:
    found: Inputs = {}
    for one in run.inputs:
        if isinstance(one, TarInput):
            unpacker.start(one.steps)
            found[one.path] = _merged(map(unpacker.tree, one.steps))
        elif isinstance(one, PackageSet):
            found |= one.files(unpacker)
        else:
            found |= unpacker.tree(one).entries
    return found


def as_tar(files: Inputs) -> Iterator[bytes]:
    def members() -> Iterator[bytes]:
        for folder in sorted(
            {str(parent) for path in files for parent in PurePosixPath(path).parents} - {"."}
        ):
            yield tarstream.folder(folder)
        for path, file in files.items():
            yield tarstream.file_header(path, file.size, mode_of(file))
            yield from chunks_of(file)
            yield bytes(-file.size % tarfile.BLOCKSIZE)
        yield tarstream.END

    return coalesce(members())


def mode_of(file: Entry | Tar) -> int:
    return 0o644 if isinstance(file, Tar) else file.mode


def chunks_of(file: Entry | Tar) -> Iterator[bytes]:
    if isinstance(file, Tar):
        yield from file.chunks()
        return
    with closing(EntryReader()) as reader:
        yield from reader.chunks(file)


def python_sources(step: Bytecode, unpacker: Unpacker) -> list[dict[str, Entry]]:
    """Return the files to compile for each package, without those that a later package replaces."""
    found: list[dict[str, Entry]] = []
    later: set[str] = set()
    for tree in map(unpacker.tree, reversed(step.sources)):
        own = {path: entry for path, entry in tree.entries.items() if _SOURCE.fullmatch(path)}
        found.insert(0, {path: one for path, one in own.items() if one.kind == "file" and path not in later})
        later |= own.keys()
    return found


def for_bytecode(packages: Sequence[Mapping[str, Entry]]) -> Inputs:
    """Return the inputs of bytecode.sh: a tar of the sources, and a list of them in batches.

    No batch spans two packages, so each package's bytecode can be stored separately.
    """
    batches = [
        paths[at : at + _BATCH_SIZE]
        for paths in map(sorted, packages)
        for at in range(0, len(paths), _BATCH_SIZE)
    ]
    sources = {path: entry for package in packages for path, entry in package.items()}
    offsets = (tar := Tar(sources)).offsets()
    items = {path: f"{offsets.get(one.digest, 0)} {one.size} /{path}\0" for path, one in sources.items()}
    listing = "".join("".join(items[path] for path in batch) + "\0" for batch in batches)
    return {"batches": in_memory(listing.encode("utf-8", "surrogateescape")), "sources.tar": tar}


def _merged(trees: Iterable[Tree]) -> Tar:
    layers = Stack().with_layer("inputs", trees).layers
    return Tar(layers[0].entries if layers else {})
