"""Decide which file a command writes. It replaces only what envbuild wrote there before, in the same role."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from envbuild.errors import HostError, InputError
from envbuild.project.files import own
from envbuild.workspace.trust.gate import inside

# The kinds of file, as `own.kind_of_file` names them.
IMAGE = "an exported image"
BUNDLE = "a bundle"
SBOM = "an SBOM"
DOCKERFILE = "a rendered Dockerfile"
BAKE_FILE = "a bake file"
REPORT = "a report"


def stem_of(image: str) -> str:
    """Return what the names of an image's files start with, unless the user names them."""
    return re.sub("[:/]", "-", image)


def file_for(given: str | Path, name: str) -> Path:
    """Return the file that an option names. In a folder, which may be new if it ends in /, that is `name`."""
    path = Path(given)
    is_folder = path.is_dir() or os.path.basename(given) in ("", ".", "..")
    return inside(path, name) if is_folder else path


def require_folder(path: Path) -> None:
    """Raise InputError if a folder cannot be at the path."""
    for folder in (path, *path.parents):
        if os.path.lexists(folder) and not folder.is_dir():
            raise InputError(f"{folder} is not a folder", "Name another place to write to.")


def writable(path: Path, kind: str) -> Path:
    """Return the path. Raise InputError if a file of this kind could be written there only at a loss."""
    require_folder(path.parent)
    if not os.path.lexists(path):
        return path
    if not path.is_file():
        raise InputError(f"{path} is not a regular file, so it cannot be replaced", "Name a file.")
    if path.stat().st_size and not _is_own(path, kind):
        raise InputError(
            f"{path} is there already, and is not {kind} as envbuild wrote it",
            "Name another file, or delete this one first.",
        )
    return path


def appendable(path: Path) -> Path:
    """Return the path. Raise InputError if it is a file that Markdown cannot be added to without harm."""
    require_folder(path.parent)
    is_markdown = path.suffix.lower() in ("", ".md", ".markdown")
    if not is_markdown and path.is_file() and path.stat().st_size and not _is_own(path, REPORT):
        raise InputError(f"{path} is there already, and is not Markdown", "Name another file.")
    return path


def _is_own(path: Path, kind: str) -> bool:
    with path.open("rb") as file:
        head = file.read(own.HEAD_BYTES)
        return own.kind_of_file(file, head) == kind and (kind != IMAGE or _is_as_exported(path, head))


def _is_as_exported(path: Path, head: bytes) -> bool:
    """Return whether an image that has envbuild's labels holds no work of the user's besides."""
    from envbuild.image.config import CREATED
    from envbuild.image.saved import read_saved
    from envbuild.image.sif.header import is_plain_sif

    dates = set()
    with suppress(HostError), path.open("rb") as file, read_saved(file) as saved:
        for info, content in saved.files():
            if info.size < own.HEAD_BYTES:
                with suppress(ValueError, LookupError, TypeError, RecursionError):
                    if (config := json.load(content))["rootfs"]:
                        dates.add(config["created"])
    return dates == {CREATED} or is_plain_sif(head)
