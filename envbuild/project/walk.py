"""The files of a folder of the user's that may go into an image."""

import os
from collections.abc import Iterator, MutableMapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from envbuild.hashing import digest
from envbuild.parsing.text import read_text

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_FINDER_FILE = ".DS_Store"
# Histories and caches differ from one checkout to the next, and the others hold secrets.
_NEVER = {
    *(".git", ".hg", ".svn", "__pycache__", _FINDER_FILE, ".ipynb_checkpoints"),
    *(".env", ".netrc", "_netrc", ".pypirc", ".ssh", ".aws", ".git-credentials"),
}
_NEVER_ENDING = ".egg-info"
_IGNORE_FILES = (".gitignore", ".dockerignore")
_Rules = tuple[tuple[str, str], ...]
"""The text of each ignore file, after the relative path of its folder."""


def walk(
    folder: Path, memory: MutableMapping[str, list[str]], prefix: str = "", rules: _Rules = ()
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Files, links and folders with their relative paths, in a fixed order, less what ignore files name.

    An empty folder stays. One that holds only what is left out goes too, since a fresh clone would lack it.
    Matching many names against many rules is slow, so the answer for each folder is kept in `memory`.
    """
    with os.scandir(folder) as listing:
        found = {
            entry.name + "/" * entry.is_dir(follow_symlinks=False): entry
            for entry in sorted(listing, key=lambda entry: os.fsencode(entry.name))
            if entry.name not in _NEVER and not entry.name.endswith(_NEVER_ENDING)
        }
    rules += tuple((prefix, read_text(folder / name)) for name in _IGNORE_FILES if (folder / name).is_file())
    if rules:
        question = digest(os.fsencode("\0".join([prefix, *found])), *map(os.fsencode, sum(rules, ())))
        if (ignored := memory.get(question)) is None:
            ignored = [name for name in found if _is_ignored(prefix + name, rules)]
        memory[question] = ignored
        for name in ignored:
            del found[name]
    for name, entry in found.items():
        if not name.endswith("/"):
            if entry.is_symlink() or entry.is_file():
                yield prefix + name, entry
        elif not os.path.exists(os.path.join(entry, "pyvenv.cfg")):
            inside = list(walk(Path(entry), memory, prefix + name, rules))
            if inside or set(os.listdir(entry)) <= {_FINDER_FILE}:
                yield prefix + entry.name, entry
                yield from inside


@cache
def _parsed(text: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(text.splitlines())


def _is_ignored(path: str, rules: _Rules) -> bool:
    for prefix, text in reversed(rules):
        if (verdict := _parsed(text).check_file(path.removeprefix(prefix)).include) is not None:
            return verdict
    return False
