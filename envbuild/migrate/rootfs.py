"""Merge the base packages' payloads into one tar: just enough of a system to run dpkg in."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from envbuild.store import archives, tarstream

_MERGED = ("bin", "sbin", "lib", "lib64")
# These are left out here. dpkg later installs the parts of them that the image keeps.
_EXCLUDED = tuple(f"usr/share/{name}/" for name in ("doc", "man", "info", "locale", "lintian"))


def _usr_merged(name: str) -> str:
    return f"usr/{name}" if name.partition("/")[0] in _MERGED else name


def write_rootfs(packages: Iterable[tuple[Path, str]], out: BinaryIO) -> None:
    """Write the files of the packages as one tar.

    Root owns every file, since a rootless engine cannot unpack any other owner.
    """
    seen = {"usr"}
    out.write(tarstream.folder("usr"))
    for name in _MERGED:
        seen.add(f"usr/{name}")
        out.write(tarstream.folder(f"usr/{name}") + tarstream.link(name, f"usr/{name}"))
    for path, filename in packages:
        for info, content in archives.members(path, filename):
            name, mode = _usr_merged(info.name), info.mode & 0o1777
            if name in seen or name.startswith(_EXCLUDED):
                continue
            seen.add(name)
            if content:
                out.writelines(tarstream.stream(name, info.size, content, mode))
            elif info.isdir():
                out.write(tarstream.folder(name, mode))
            elif info.issym():
                out.write(tarstream.link(name, info.linkname))
            elif info.islnk():
                out.write(tarstream.link(name, _usr_merged(info.linkname), hard=True, mode=mode))
    out.write(tarstream.END)
