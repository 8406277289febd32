"""The `libraries` check: every shared library that an ELF file needs can be found."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from envbuild.base import paths
from envbuild.base.logs import some_of
from envbuild.check.result import Verdict
from envbuild.matrix.load import ComponentCatalogue
from envbuild.matrix.tools import toolchain
from envbuild.plan.model import Environment

PROGRAM = "libraries.pl"
NEEDED_BY = "needed_by"
_SHOWN = 8
# The host's GPU driver provides these. Even wheels that bundle their own CUDA need them.
DRIVER = ("libcuda.so.1", "libnvidia-*")


def optional(environment: Environment) -> list[str]:
    """Return the patterns under the environment's `optional_libraries`.

    Those of Python's component always count, since a conda package can bring Python without it.
    """
    patterns = [pattern for layer in environment.layers for pattern in layer.settings.optional_libraries]
    if (python := toolchain().interpreter) not in environment.components:
        patterns += ComponentCatalogue(paths.MATRICES / "components")[python].optional_libraries
    return patterns


def judge(lines: Iterable[str], allowed_missing: Sequence[str]) -> Verdict:
    """Return the verdict for the output of the library scan.

    `allowed_missing` holds patterns of libraries that may be missing. A pattern that starts with a slash
    matches the file that needs the library instead.
    """
    allowed_missing = (*allowed_missing, *DRIVER)
    files: list[str] = []
    providers: dict[str, list[str]] = defaultdict(list)
    missing: list[tuple[str, str]] = []
    finished = False
    for line in lines:
        match line.rstrip("\n").split("\t"):
            case ["elf", path]:
                files.append(path)
                # A wheel's copy has a hash in its file name, but once loaded it may satisfy the plain name.
                providers[re.sub(r"-[0-9a-f]{8}(?=\.so)", "", posixpath.basename(path))].append(path)
                providers[posixpath.basename(path)].append(path)
            case ["alias", path]:
                providers[posixpath.basename(path)].append(path)
            case ["missing", path, library]:
                missing.append((path, library))
            case ["done"]:
                finished = True
    if not finished or not files:
        return Verdict("failed", "the scan of the image did not finish")
    needed_by: dict[str, str] = {}
    for path, library in sorted(missing, key=lambda pair: (pair[1], pair[0])):
        is_bundled = any(home.startswith(_library_folder(path)) for home in providers.get(library, ()))
        if not is_bundled and not _may_be_missing(library, path, allowed_missing):
            needed_by.setdefault(library, path)
    if not needed_by:
        return Verdict("passed", None, {"files": len(files)})
    listed = some_of([f"{library} (needed by {path})" for library, path in needed_by.items()], _SHOWN)
    metrics = {"files": len(files), "missing": list(needed_by), NEEDED_BY: needed_by}
    return Verdict("failed", f"not found: {listed}", metrics)


def _may_be_missing(library: str, path: str, patterns: Sequence[str]) -> bool:
    name = library.split()[0]
    return any(fnmatchcase(path if pattern.startswith("/") else name, pattern) for pattern in patterns)


def _library_folder(path: str) -> str:
    """Return the folder in which a file's bundled libraries may be.

    Wheels and runtimes load those libraries first, so the file needs no search path to find them.
    """
    before, marker, _ = path.partition("-packages/")
    return before + marker if marker else posixpath.dirname(path) + "/"
