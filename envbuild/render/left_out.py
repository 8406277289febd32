"""Tell the user what stays out of an image although no ignore file says so."""

import os
from collections.abc import Iterable

from envbuild.base.progress import say
from envbuild.project.files.verdicts import Entry

_MAX_NAMED = 20
_KINDS = {
    "secret": ("secrets", " To copy one, list it under 'files'."),
    "data": ("untracked data or output", " To keep a file, `git add` it."),
    "own": ("envbuild's own", ""),
}

# One command renders the same files for several environments, and for several purposes.
_already_named: set[str] = set()


def name_left_out(entries: Iterable[Entry]) -> None:
    """Print the entries that this process has not yet named."""
    new = {one.path: one for one in entries if one.path not in _already_named}
    _already_named.update(new)
    for code, (kind, way_out) in _KINDS.items():
        names = [
            shown(one.path) + "/" * (one.kind == "folder") for one in new.values() if one.verdict.code == code
        ]
        if len(names) > _MAX_NAMED:
            names[_MAX_NAMED:] = [f"and {len(names) - _MAX_NAMED} more that `envbuild show --files` lists"]
        if names:
            say(f"Left out as {kind}: {', '.join(names)}.{way_out}")


def shown(path: str) -> str:
    """Return a real path as the user would write it here, with no character that a terminal would act on."""
    here = os.path.join(os.getcwd(), "")
    text = os.path.join(path, "").removeprefix(here).removesuffix(os.sep) or "."
    return text if text.isprintable() else repr(text)[1:-1]
