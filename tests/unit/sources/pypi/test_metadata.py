"""No more than a stated amount of a package's metadata is ever unpacked."""

import io
import struct
import tracemalloc
import zipfile

import pytest

from envbuild.errors import InputError
from envbuild.sources.pypi.describe import describe
from envbuild.sources.pypi.install import WheelStep
from envbuild.sources.pypi.metadata import project_in
from envbuild.sources.steps import Interpreter, Pruning
from envbuild.workspace import open_workspace
from tests.support.indexes import Index, wheel
from tests.support.packages import tar
from tests.support.unpacking import artifact, unpacked

LIMIT = 16 * 2**20
OVER = "big-1.*over the limit of 16 MiB"


def padded(member, size=LIMIT + 1):
    """A wheel in which one file of the .dist-info folder ends in that many line breaks."""
    name, content = wheel("big", "1")
    out, path = io.BytesIO(), f"big-1.dist-info/{member}"
    with (
        zipfile.ZipFile(io.BytesIO(content)) as plain,
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as made,
    ):
        files = {one: plain.read(one) for one in plain.namelist()}
        for one, data in (files | {path: files.pop(path, b"") + b"\n" * size}).items():
            made.writestr(one, data)
    return name, out.getvalue()


@pytest.mark.parametrize("place", ["path", "index", "metadata file"])
def test_a_wheel_with_too_much_metadata_is_not_locked(stack, server, place):
    package, own = padded("METADATA"), Index(server, "/own")
    stack.write(*package)
    own.add(package, "2024-01-01", **{"core-metadata": place == "metadata file"})
    server.files[f"/own/files/{package[0]}.metadata"] = b"Name: big\nVersion: 1\n" + b"\n" * LIMIT
    spec = f"./{package[0]}" if place == "path" else "big"
    with pytest.raises(InputError, match=OVER):
        stack.lock(f"indexes: {{own: '{own.url}'}}\nenvironments: {{a: {{pip: {spec}}}}}")


@pytest.mark.parametrize("member", ["entry_points.txt", "WHEEL"])
def test_a_wheel_with_too_much_metadata_is_not_installed(tmp_path, member):
    file, path = artifact(tmp_path, "pypi", *padded(member))
    with pytest.raises(InputError, match=OVER):
        unpacked(WheelStep(file, Pruning(()), Interpreter("3.11")), path)


def test_a_wheel_with_too_much_metadata_is_not_described(stack):
    stack.write(*(package := padded("METADATA")))
    file, path = artifact(stack.folder, "pypi", *package)
    stack.write("envbuild.yaml", "environments: {a: {}}")
    with open_workspace(stack.matrix) as workspace, pytest.raises(InputError, match=OVER):
        workspace.store.write(lambda stored: stored.write(path.read_bytes()))
        list(describe([file], workspace.fetcher))


def test_a_false_size_does_not_lift_the_limit(tmp_path):
    size = 6 * LIMIT
    name, content = padded("METADATA", size)
    declared = zipfile.ZipFile(io.BytesIO(content)).getinfo("big-1.dist-info/METADATA").file_size
    (path := tmp_path / name).write_bytes(content.replace(struct.pack("<I", declared), struct.pack("<I", 50)))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="big-1"):
            project_in(path, name)
        assert tracemalloc.get_traced_memory()[1] < 3 * LIMIT
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("count", [1, 8])
def test_the_limit_holds_for_a_source_archives_files_together(tmp_path, count):
    files = {f"big-1/requirements{number}.txt": b"#" * (LIMIT // count + 1) for number in range(count)}
    (path := tmp_path / "big-1.tar.gz").write_bytes(tar({"big-1/setup.py": b"", **files}, "gz"))
    with pytest.raises(InputError, match=OVER):
        project_in(path, path.name)
