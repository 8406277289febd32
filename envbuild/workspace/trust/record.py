"""The record of what the user has allowed: one file for each matrix, with the user's state."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from envbuild.base import atomic, paths
from envbuild.base.hashing import digest

Subject = Path | str
"""What is trusted: a matrix or a bundle by its path, or published images by their HOST/PATH/NAME."""


def _name(matrix: Subject) -> str:
    if isinstance(matrix, str):
        return matrix
    # A link to a trusted matrix is another matrix, whose paths start from another folder.
    return os.path.join(os.path.realpath(matrix.parent), matrix.name)


def _folder() -> Path:
    return paths.state_folder() / "trust"


def _file(matrix: Subject) -> Path:
    return _folder() / f"{digest(os.fsencode(_name(matrix)))}.json"


def _read(file: Path) -> tuple[str, list[str]]:
    """Return a record's matrix and its list. One that is missing or damaged allows nothing."""
    try:
        document = json.loads(file.read_bytes())
        return str(document["matrix"]), [str(text) for text in document["allowed"]]
    except (OSError, ValueError, LookupError, TypeError):
        return "", []


def allowed(matrix: Subject) -> set[str]:
    return set(_read(_file(matrix))[1])


def everything() -> dict[str, list[str]]:
    """Return what each trusted matrix is allowed, by its path."""
    return {name: texts for name, texts in sorted(map(_read, _folder().glob("*.json"))) if name}


def allow(matrix: Subject, texts: Iterable[str]) -> None:
    """Add to what a matrix is allowed. Nothing is dropped, so that switching branches does not ask again."""
    before = allowed(matrix)
    if (after := before | set(texts)) != before:
        document = {"matrix": _name(matrix), "allowed": sorted(after)}
        atomic.write_text(_file(matrix), json.dumps(document, indent=2) + "\n")


def revoke(matrix: Subject) -> bool:
    """Forget a matrix, and return whether it was trusted."""
    try:
        _file(matrix).unlink()
    except FileNotFoundError:
        return False
    return True
