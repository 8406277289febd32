"""Carry out one Unpack step on a package that a test made."""

import io

from envbuild.base.cancellation import Cancellation
from envbuild.store.artifact import Artifact
from envbuild.store.tree_cache import TreeWriter
from tests.support.packages import sha256


def new_writer():
    return TreeWriter(io.BytesIO(), Cancellation())


def artifact(folder, kind, filename, content):
    """The locked file, and where it is."""
    (folder / filename).write_bytes(content)
    file = Artifact(
        kind=kind, name="sample", version="1", repository="example", path=filename, sha256=sha256(content)
    )
    return file, folder / filename


def unpacked(step, archive):
    """Each file's content and each link's target, by path; and the writer."""
    writer = new_writer()
    step.unpack(archive, writer)
    files = {
        path: b"".join(writer.read(entry)) if entry.kind == "file" else entry.digest
        for path, entry in writer.entries.items()
        if entry.kind != "folder"
    }
    return files, writer
