"""List the files in a user's folder that may be copied into an image."""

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
# Version control data and caches differ between checkouts, and the other names hold secrets.
_EXCLUDED = {
    *(".git", ".hg", ".svn", "__pycache__", _FINDER_FILE, ".ipynb_checkpoints"),
    *(".env", ".netrc", "_netrc", ".pypirc", ".ssh", ".aws", ".git-credentials"),
}
_EXCLUDED_SUFFIX = ".egg-info"
_IGNORE_FILES = (".gitignore", ".dockerignore")
_Rules = tuple[tuple[str, str], ...]
"""The ignore files in effect, as pairs of the folder's relative path and the file's text."""


def walk(
    folder: Path, ignore_cache: MutableMapping[str, list[str]], prefix: str = "", rules: _Rules = ()
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield files, links and folders with their relative paths, in a fixed order, obeying ignore files.

    An empty folder is kept. A folder that holds only ignored files is left out, since a fresh clone would not
    have it. Matching many names against many rules is slow, so each folder's result is kept in
    `ignore_cache`.
    """
    with os.scandir(folder) as listing:
        found = {
            entry.name + "/" * entry.is_dir(follow_symlinks=False): entry
            for entry in sorted(listing, key=lambda entry: os.fsencode(entry.name))
            if entry.name not in _EXCLUDED and not entry.name.endswith(_EXCLUDED_SUFFIX)
        }
    rules += tuple((prefix, read_text(folder / name)) for name in _IGNORE_FILES if (folder / name).is_file())
    if rules:
        key = digest(os.fsencode("\0".join([prefix, *found])), *map(os.fsencode, sum(rules, ())))
        if (ignored := ignore_cache.get(key)) is None:
            ignored = [name for name in found if _is_ignored(prefix + name, rules)]
        ignore_cache[key] = ignored
        for name in ignored:
            del found[name]
    for name, entry in found.items():
        if not name.endswith("/"):
            if entry.is_symlink() or entry.is_file():
                yield prefix + name, entry
        elif not os.path.exists(os.path.join(entry, "pyvenv.cfg")):
            inside = list(walk(Path(entry), ignore_cache, prefix + name, rules))
            if inside or set(os.listdir(entry)) <= {_FINDER_FILE}:
                yield prefix + entry.name, entry
                yield from inside


@cache
def _parsed(text: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(text.splitlines())


def _is_ignored(path: str, rules: _Rules) -> bool:
    for prefix, text in reversed(rules):
        if (ignored := _parsed(text).check_file(path.removeprefix(prefix)).include) is not None:
            return ignored
    return False
