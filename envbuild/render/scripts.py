"""Read and hash the scripts that run in containers, and package them as inputs of Run steps."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from envbuild.base import paths
from envbuild.base.hashing import digest
from envbuild.render.files import FileCollector
from envbuild.sources.pruning import ALWAYS_PRUNED
from envbuild.sources.steps import CopiedFile, Copy, Pruning, runs_own_code

# What every Run step needs besides its own scripts.
_RUNNER = ("step.pl", "common.sh", "bytecode.sh", "bytecode.py", "java-certificates.pl")
_COMMENTS = re.compile(rb'(?ms)^[ ]*(?:#[^\n]*|""".*?"""|)\n')


def read_script(path: Path) -> bytes:
    """Return a script with Unix line endings and no byte-order mark, whichever editor saved it."""
    return path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


@cache
def own_script(name: str) -> bytes:
    """Return one of the scripts that ship with envbuild."""
    return read_script(paths.SCRIPTS / name)


def code_hash(script: bytes) -> str:
    """Return a hash of one of envbuild's scripts, ignoring its comments and blank lines."""
    return digest(_COMMENTS.sub(b"", script))


@cache
def _code(name: str) -> str:
    return code_hash(own_script(f"build/{name}"))


@cache
def all_code(folder: str = "") -> str:
    """Return a hash of the scripts that can affect any layer, or of those in a folder below them."""
    found = (paths.SCRIPTS / "build").glob(f"{folder}*.*")
    return digest(*map(_code, sorted(folder + path.name for path in found)))


def script_files(files: FileCollector, names: Iterable[str]) -> tuple[CopiedFile, ...]:
    return tuple(files.text(name, own_script(f"build/{name}"))._replace(code=_code(name)) for name in names)


def runner(
    files: FileCollector, scripts: Sequence[str], variables: Mapping[str, str], pruning: Pruning | None
) -> Copy:
    """Return the input that holds a Run step's scripts and settings.

    If `pruning` is None, nothing is pruned from the step's result.
    """
    settings = {"variables": "".join(f"{name}={value}\n" for name, value in variables.items())}
    if pruning:
        patterns = pruning.prune if runs_own_code(scripts) else (*pruning.prune, ALWAYS_PRUNED)
        settings["prune"] = "".join(f"{pattern}\n" for pattern in patterns)
        if pruning.strip:
            settings["strip"] = ""
    names = dict.fromkeys((*_RUNNER, *(script.partition("=")[0] for script in scripts)))
    return Copy((*script_files(files, names), *(files.text(name, text) for name, text in settings.items())))
