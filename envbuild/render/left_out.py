"""Tell the user what stays out of an image although no ignore file says so."""

import os
from collections.abc import Iterable

from envbuild.base.diagnostics import notice
from envbuild.project.files.verdicts import Entry

_MAX_NAMED = 20
_KINDS = {
    "secret": ("secrets-left-out", "secrets", " To copy one, list it under 'files'."),
    "data": ("data-left-out", "untracked data or output", " To keep a file, `git add` it."),
    "own": ("own-files-left-out", "envbuild's own", ""),
}


def name_left_out(entries: Iterable[Entry]) -> None:
    """Report the entries, in one notice for each reason."""
    by_path = {one.path: one for one in entries}
    for reason, (code, kind, way_out) in _KINDS.items():
        names = [shown_entry(one) for one in by_path.values() if one.verdict.code == reason]
        if len(names) > _MAX_NAMED:
            names[_MAX_NAMED:] = [f"and {len(names) - _MAX_NAMED} more that `envbuild show --files` lists"]
        if names:
            notice(code, f"Left out as {kind}: {', '.join(names)}.{way_out}")


def shown_entry(entry: Entry) -> str:
    return f"{shown(entry.path)}/" if entry.kind == "folder" else shown(entry.path)


def shown(path: str) -> str:
    """Return a real path as the user would write it here, with no character that a terminal would act on."""
    here = os.path.join(os.getcwd(), "")
    text = os.path.join(path, "").removeprefix(here).removesuffix(os.sep) or "."
    return text if text.isprintable() else repr(text)[1:-1]
