"""The files of a folder of the user's that may go into an image."""

import os
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from envbuild.matrix.text import read_text

# Histories and caches differ from one checkout to the next, and the others hold secrets.
_NEVER = GitIgnoreSpec.from_lines(
    [
        *(".git", ".hg", ".svn", "__pycache__", "*.egg-info", ".DS_Store", ".ipynb_checkpoints"),
        *(".env", ".netrc", "_netrc", ".pypirc", ".ssh", ".aws", ".git-credentials"),
    ]
)
_IGNORE_FILES = (".gitignore", ".dockerignore")
_Rules = tuple[tuple[Path, GitIgnoreSpec], ...]


def walk(folder: Path, rules: _Rules = ()) -> Iterator[Path]:
    """Files and links, in a fixed order, less what the folder's own ignore files name."""
    for name in _IGNORE_FILES:
        if (folder / name).is_file():
            rules += ((folder, GitIgnoreSpec.from_lines(read_text(folder / name).splitlines())),)
    for path in sorted(folder.iterdir(), key=lambda path: os.fsencode(path.name)):
        is_folder = path.is_dir() and not path.is_symlink()
        if _NEVER.match_file(path.name) or _ignored(path, "/" if is_folder else "", rules):
            continue
        if not is_folder:
            if path.is_symlink() or path.is_file():
                yield path
        elif not (path / "pyvenv.cfg").exists():
            yield from walk(path, rules)


def _ignored(path: Path, ending: str, rules: _Rules) -> bool:
    for root, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(root).as_posix() + ending).include
        if verdict is not None:
            return verdict
    return False
