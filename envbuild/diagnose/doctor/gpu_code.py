"""Find out which GPU architectures an image's binaries were compiled for."""

import io
import posixpath
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.errors import HostError
from envbuild.render.scripts import own_script

_SECONDS = 600


def scan_image(engine: Engine, image: str, optional: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Scan the image in a container, and return the GPU targets of each binary by its path."""
    output = io.BytesIO()
    with container(engine, image, ["perl", "-e", own_script("gpu-code.pl").decode(), "/"]) as scanner:
        status = scanner.run(_SECONDS, output)
    lines = output.getvalue().decode(errors="replace").splitlines()
    if status != 0 or "done" not in lines:
        raise HostError(f"the scan did not finish: {' '.join(lines[-1:])}")
    return read_scan(lines, optional)


def read_scan(lines: Iterable[str], optional: Sequence[str] = ()) -> dict[str, tuple[str, ...]]:
    """Parse the scan's output into each binary's targets. Files that match `optional` are left out."""
    found = {}
    for line in lines:
        match line.split("\t"):
            case ["code", path, targets]:
                names = (path, posixpath.basename(path))
                if not any(fnmatchcase(name, pattern) for name in names for pattern in optional):
                    found[path] = tuple(targets.split())
    return found
