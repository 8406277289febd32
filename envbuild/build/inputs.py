"""What a Run step finds in /envbuild."""

import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import PurePosixPath

from envbuild.build.unpacker import Unpacker
from envbuild.image.stack import Stack
from envbuild.image.tar import Tar
from envbuild.render.model import Archive, Bytecode, DebSet, Download, LinkScripts, Run
from envbuild.sources.debian import unpack as deb
from envbuild.store import tarstream
from envbuild.store.tree import PREFIX, Entry, Reader, Tree, in_memory, joined

Inputs = dict[str, Entry | Tar]
"""Regular files only, so that any host can hold them in a folder. Whole trees travel as tars."""

_SOURCE = re.compile(rf"{PREFIX}/lib/python3.*[^/]\.py", re.DOTALL)
# What an interpreter compiled before can change its output, so batches are fixed and each gets a new one.
_BATCH = 100


def is_needless(run: Run, unpacker: Unpacker) -> bool:
    return any(isinstance(one, LinkScripts) and not _link_scripts(one, unpacker) for one in run.inputs)


def gather(run: Run, unpacker: Unpacker) -> Inputs:
    found: Inputs = {}
    for one in run.inputs:
        if isinstance(one, Archive):
            unpacker.start(one.steps)
            found[one.path] = _merged(map(unpacker.tree, one.steps))
        elif isinstance(one, LinkScripts):
            found["link-scripts"] = in_memory(_link_scripts(one, unpacker).encode())
        elif isinstance(one, DebSet):
            found |= _for_dpkg(one, unpacker)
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
            yield tarstream.opening(path, file.size, mode_of(file))
            yield from chunks_of(file)
            yield bytes(-file.size % tarfile.BLOCKSIZE)
        yield tarstream.END

    return joined(members())


def mode_of(file: Entry | Tar) -> int:
    return 0o644 if isinstance(file, Tar) else file.mode


def chunks_of(file: Entry | Tar) -> Iterator[bytes]:
    if isinstance(file, Tar):
        yield from file.chunks()
        return
    with closing(Reader()) as reader:
        yield from reader.chunks(file)


def python_sources(step: Bytecode, unpacker: Unpacker) -> list[dict[str, Entry]]:
    """For each package, the files to compile: not those that a later package replaces."""
    found: list[dict[str, Entry]] = []
    later: set[str] = set()
    for tree in map(unpacker.tree, reversed(step.sources)):
        own = {path: entry for path, entry in tree.entries.items() if _SOURCE.fullmatch(path)}
        found.insert(0, {path: one for path, one in own.items() if one.kind == "file" and path not in later})
        later |= own.keys()
    return found


def for_bytecode(packages: Sequence[Mapping[str, Entry]]) -> Inputs:
    """What bytecode.sh reads. No batch spans two packages, so each one's bytecode can be kept apart."""
    batches = [
        paths[at : at + _BATCH] for paths in map(sorted, packages) for at in range(0, len(paths), _BATCH)
    ]
    sources = {path: entry for package in packages for path, entry in package.items()}
    offsets = (tar := Tar(sources)).offsets()
    items = {path: f"{offsets.get(one.digest, 0)} {one.size} /{path}\0" for path, one in sources.items()}
    listing = "".join("".join(items[path] for path in batch) + "\0" for batch in batches)
    return {"batches": in_memory(listing.encode("utf-8", "surrogateescape")), "sources.tar": tar}


def _merged(trees: Iterable[Tree]) -> Tar:
    layers = Stack().with_layer("inputs", trees).layers
    return Tar(layers[0].entries if layers else {})


def _link_scripts(scripts: LinkScripts, unpacker: Unpacker) -> str:
    return "".join(unpacker.tree(package).notes["link_scripts"] for package in scripts.packages)


def _for_dpkg(debs: DebSet, unpacker: Unpacker) -> Inputs:
    left = unpacker.left_to_dpkg(debs)
    texts = deb.dpkg_inputs([unpacker.tree(step) for step in debs.packages if step.key not in left])
    found: Inputs = {path: in_memory(text.encode(errors="surrogateescape")) for path, text in texts}
    whole = [Download(f"debs/{step.file.filename}", step.file) for step in debs.packages if step.key in left]
    unpacker.start(whole)
    for download in whole:
        found |= unpacker.tree(download).entries
    return found
