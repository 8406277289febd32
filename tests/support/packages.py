"""Tiny real archives."""

import hashlib
import io
import tarfile

from envbuild.base.compression import zstd


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def tar(files, compression="", links=()):
    """`files` maps names to bytes; `links` holds (name, target) pairs, which come first."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}") as archive:
        for name, target in links:
            info = tarfile.TarInfo(name)
            info.type, info.linkname = tarfile.SYMTYPE, target
            archive.addfile(info)
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


def deb(files, control=None, compression="xz"):
    def member(name, content):
        data = zstd.compress(tar(content)) if compression == "zst" else tar(content, compression)
        return f"{name}.tar.{compression}".rstrip("."), data

    out = b"!<arch>\n"
    for name, data in (("debian-binary", b"2.0\n"), member("control", control or {}), member("data", files)):
        header = f"{name:<16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(data):<10}`\n"
        out += header.encode() + data + b"\n" * (len(data) % 2)
    return out


def stanza(name, version="1", content=None, **fields):
    """One entry of a Debian package list."""
    content = content or f"{name} {version}".encode()
    entry = {"Package": name, "Version": version, "Filename": f"pool/{name}_{version}.deb"}
    entry |= {"Size": len(content), "SHA256": sha256(content)} | {k: v for k, v in fields.items() if v}
    return "".join(f"{key}: {value}\n" for key, value in entry.items()) + "\n"
