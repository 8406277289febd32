"""Merge the base packages' payloads into one tar: just enough of a system to run dpkg in."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from envbuild.store import archives, tarstream

_MERGED = ("bin", "sbin", "lib", "lib64")
# dpkg installs what the image keeps of these.
_LEFT_OUT = tuple(f"usr/share/{name}/" for name in ("doc", "man", "info", "locale", "lintian"))


def _real(name: str) -> str:
    return f"usr/{name}" if name.partition("/")[0] in _MERGED else name


def write_rootfs(packages: Iterable[tuple[Path, str]], out: BinaryIO) -> None:
    """Every file is root's, since an engine without privileges cannot unpack any other owner."""
    seen = {"usr"}
    out.write(tarstream.folder("usr"))
    for name in _MERGED:
        seen.add(f"usr/{name}")
        out.write(tarstream.folder(f"usr/{name}") + tarstream.link(name, f"usr/{name}"))
    for path, filename in packages:
        for info, content in archives.members(path, filename):
            name, mode = _real(info.name), info.mode & 0o1777
            if name in seen or name.startswith(_LEFT_OUT):
                continue
            seen.add(name)
            if content:
                out.writelines(tarstream.stream(name, info.size, content, mode))
            elif info.isdir():
                out.write(tarstream.folder(name, mode))
            elif info.issym():
                out.write(tarstream.link(name, info.linkname))
            elif info.islnk():
                out.write(tarstream.link(name, _real(info.linkname), hard=True, mode=mode))
    out.write(tarstream.END)
