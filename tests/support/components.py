"""Shipped components with other inputs, for recipes whose real files cannot be fetched in a test."""

import hashlib
import io
import re
import shutil
import tarfile
import zipfile

from envbuild.base import paths


def with_input(folder, component, filename, url, sha256):
    """Copy the shipped components into a project, once, and point one of their URL inputs elsewhere."""
    if not (folder / "components").exists():
        for name in ("components", "checks"):
            shutil.copytree(paths.MATRICES / name, folder / name)
    path = folder / "components/releases" / f"{component}.csv"
    pinned, new = rf"[^,]+/{re.escape(filename)},\w+\n", f"{url},{sha256}\n"
    if not path.exists():
        path = folder / "components" / f"{component}.yaml"
        pinned = rf"url: \S+/{re.escape(filename)}\n( +)sha256: \w+\n( +size: \d+\n)?"
        new = rf"url: {url}\n\1sha256: {sha256}\n"
    text, count = re.subn(pinned, new, path.read_text(encoding="utf-8"))
    assert count == 1, f"{component} has no pinned input {filename}"
    path.write_text(text, encoding="utf-8")


def serve_instead(server, folder, component, filename, content):
    server.files[f"/{filename}"] = content
    with_input(folder, component, filename, f"{server.url}/{filename}", hashlib.sha256(content).hexdigest())


def zip_of(files, links=()):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in [*files.items(), *links]:
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            is_program = text[:2] in ("#!", b"\x7fE")
            mode = 0o120777 if name not in files else 0o100755 if is_program else 0o100644
            entry.external_attr = mode << 16
            archive.writestr(entry, text)
    return buffer.getvalue()


def tar_of(files):
    """With a stranger's user id and private modes, as release archives can have."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.uid, entry.mode = len(text), 1001, 0o700 if text.startswith("#!") else 0o600
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()
