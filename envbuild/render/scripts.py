"""The scripts that run in containers, and the Run steps that are made of them."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from envbuild import paths
from envbuild.hashing import digest
from envbuild.render.files import FileCollector
from envbuild.sources.pruning import ALWAYS_PRUNED
from envbuild.steps import CopiedFile, Copy, Pruning

# What every Run step needs besides its own scripts.
_RUNNER = ("step.pl", "common.sh", "bytecode.sh", "bytecode.py", "java-certificates.pl")
_COMMENTS = re.compile(rb'(?ms)^[ ]*(?:#[^\n]*|""".*?"""|)\n')


def read_script(path: Path) -> bytes:
    """With Unix line ends and no byte-order mark, whichever editor saved it."""
    return path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


@cache
def own_script(name: str) -> bytes:
    return read_script(paths.SCRIPTS / name)


def code_of(script: bytes) -> str:
    """A hash of one of envbuild's scripts that its comments and blank lines do not change."""
    return digest(_COMMENTS.sub(b"", script))


@cache
def _code(name: str) -> str:
    return code_of(own_script(f"build/{name}"))


@cache
def all_code() -> str:
    """A hash of every script that can shape a layer."""
    return digest(*map(_code, sorted(path.name for path in (paths.SCRIPTS / "build").glob("*.*"))))


def script_files(files: FileCollector, names: Iterable[str]) -> tuple[CopiedFile, ...]:
    return tuple(files.text(name, own_script(f"build/{name}"))._replace(code=_code(name)) for name in names)


def runner(
    files: FileCollector, scripts: Iterable[str], variables: Mapping[str, str], trim: Pruning | None
) -> Copy:
    """The input with a step's scripts and settings. With no `trim`, none of its result is pruned."""
    settings = {"variables": "".join(f"{name}={value}\n" for name, value in variables.items())}
    if trim:
        settings["prune"] = "".join(f"{pattern}\n" for pattern in (*trim.prune, ALWAYS_PRUNED))
        settings |= {"strip": ""} if trim.strip else {}
    names = dict.fromkeys((*_RUNNER, *(script.partition("=")[0] for script in scripts)))
    return Copy((*script_files(files, names), *(files.text(name, text) for name, text in settings.items())))
