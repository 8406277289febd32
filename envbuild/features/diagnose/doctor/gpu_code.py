"""Find out which GPU architectures an image's binaries were compiled for."""

import io
import posixpath
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from envbuild.base.compression import lz4, zstd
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
    found: dict[str, set[str]] = {}
    for line in lines:
        match line.split("\t"):
            case ["code", path, target]:
                found.setdefault(path, set()).add(target)
            case ["small", path, target, compression, size, data]:
                if _defines_a_function(target, _decompress(bytes.fromhex(data), compression, int(size))):
                    found.setdefault(path, set()).add(target)
    return {
        path: tuple(sorted(targets))
        for path, targets in found.items()
        if not any(fnmatchcase(name, one) for name in (path, posixpath.basename(path)) for one in optional)
    }


def _decompress(data: bytes, compression: str, size: int) -> bytes:
    """Return a module's content. A damaged module has none, since the driver could not load it either."""
    try:
        if compression == "lz4":
            return lz4.decompress_block(data, size)
        if compression == "zstd":
            return zstd.ZstdDecompressor().decompress(data, size)
    except (ValueError, zstd.ZstdError):
        return b""
    return data


def _defines_a_function(target: str, module: bytes) -> bool:
    """Tell a module with code from the empty one that nvcc writes for a file that has no kernels.

    PTX declares each kernel with `.entry`. Machine code has a section `.text.NAME` for each function.
    """
    return (b".entry" if target.startswith("compute") else b".text.") in module
