"""The user's own files, as entries of a build's context."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from envbuild.matrix.address import public, without_logins
from envbuild.matrix.text import place_of, read_text
from envbuild.matrix.tree import walk
from envbuild.plan.model import Environment
from envbuild.render.model import Entry


def file_entries(folder: str, copies: Mapping[str, Path], environment: Environment) -> Iterator[Entry]:
    """What copy-files.sh reads: the files under tree/, and the list `links`."""
    left_out = {path.resolve() for path in environment.never_copied}
    written = environment.origins.addresses.values()
    with_logins = {
        Path(place_of(address).file).resolve() for address in written if address != public(address)
    }
    links = b""
    for target, source in copies.items():
        for path in walk(source) if source.is_dir() else [source]:
            where = (Path(target) / path.relative_to(source)).as_posix().lstrip("/")
            if path.is_symlink() and path != source:
                links += os.fsencode(where) + b"\0" + os.fsencode(path.readlink().as_posix()) + b"\0"
            elif path.resolve() in with_logins:
                yield Entry(f"{folder}tree/{where}", without_logins(read_text(path)).encode())
            elif path == source or path.resolve() not in left_out:
                yield Entry(f"{folder}tree/{where}", path, _mode(path))
    yield Entry(f"{folder}links", links)


def _mode(path: Path) -> int:
    """Windows has no execute bit, so a script is known by its first line too."""
    with path.open("rb") as file:
        is_script = file.read(2) == b"#!"
    return 0o755 if is_script or (os.name != "nt" and path.stat().st_mode & 0o100) else 0o644
