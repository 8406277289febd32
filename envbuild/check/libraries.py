"""The `libraries` check: every ELF file's needed libraries resolve."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from envbuild.check.result import Verdict

PROGRAM = "libraries.pl"
_SHOWN = 8
# The host's GPU driver, which wheels that bring their own CUDA need too.
_DRIVER = ("libcuda.so.1", "libnvidia-*")


def judge(lines: Iterable[str], excused: Sequence[str]) -> Verdict:
    """`excused` holds patterns of libraries and, starting with a slash, of the files that need them."""
    excused = (*excused, *_DRIVER)
    files: list[str] = []
    homes: dict[str, list[str]] = defaultdict(list)
    missing: list[tuple[str, str]] = []
    finished = False
    for line in lines:
        match line.rstrip("\n").split("\t"):
            case ["elf", path]:
                files.append(path)
                # A wheel's copy has a hash in its file name, and once loaded may answer to the plain one.
                homes[re.sub(r"-[0-9a-f]{8}(?=\.so)", "", posixpath.basename(path))].append(path)
                homes[posixpath.basename(path)].append(path)
            case ["alias", path]:
                homes[posixpath.basename(path)].append(path)
            case ["missing", path, library]:
                missing.append((path, library))
            case ["done"]:
                finished = True
    if not finished or not files:
        return Verdict("failed", "the scan of the image did not finish")
    users: dict[str, list[str]] = defaultdict(list)
    for path, library in missing:
        subjects = (path, library.split()[0])
        is_excused = any(fnmatchcase(subjects[not pattern.startswith("/")], pattern) for pattern in excused)
        if not is_excused and not any(home.startswith(_bundle(path)) for home in homes.get(library, ())):
            users[library].append(path)
    metrics = {"files": len(files)}
    if not users:
        return Verdict("passed", None, metrics)
    named = [f"{library} (needed by {min(users[library])})" for library in sorted(users)]
    more = f", and {len(named) - _SHOWN} more" if len(named) > _SHOWN else ""
    return Verdict(
        "failed", f"not found: {', '.join(named[:_SHOWN])}{more}", {**metrics, "missing": sorted(users)}
    )


def _bundle(path: str) -> str:
    """Where a file's own libraries may be. Wheels and runtimes load those first, with no search path."""
    before, marker, _ = path.partition("-packages/")
    return before + marker if marker else posixpath.dirname(path) + "/"
