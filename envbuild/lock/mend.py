"""Make a sound lock from a damaged one."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from envbuild.errors import InputError
from envbuild.lock import document
from envbuild.lock import file as lock_file
from envbuild.lock.file import DamagedLockError
from envbuild.lock.model import Locked
from envbuild.lock.remains import Remains
from envbuild.lock.salvage import salvage
from envbuild.plan.model import Environment
from envbuild.sources.registry import PACKAGE_SOURCES

Relock = Callable[[Environment, Locked | None, Sequence[Locked], Mapping[str, Sequence[Remains]]], Locked]
"""Locks an environment, given the sound parts of its entry, the other entries, and the remains."""


def mended(path: Path, environments: Mapping[str, Environment], relock: Relock) -> str:
    """Return the text to replace a damaged lock with. Only the damaged sections are resolved again."""
    text = document.to_text(path.read_bytes())
    found = salvage(text, str(path))
    if not (found.lock or found.table or re.match(r'\s*(\{\s*("version".*|"\w*\s*)?)?\Z', text, re.DOTALL)):
        raise InputError(
            f"{path} holds nothing of a lock, so it is left as it is",
            "Restore it from version control; or move it away and run `envbuild lock`, which may pick "
            "newer versions.",
        )
    lock = {name: one for name, one in found.lock.items() if name not in found.remains}
    for name, environment in environments.items():
        remains = {
            source.name: [
                *found.remains.get(name, {}).get(source.name, ()),
                Remains(None, tuple(file for file in found.unlisted if file.kind == source.file_kind)),
            ]
            for source in PACKAGE_SOURCES
        }
        siblings = [one for other, one in (found.lock | lock).items() if other != name]
        if name in found.remains:
            lock[name] = relock(environment, found.lock[name], siblings, remains)
        elif name not in lock and found.unlisted:
            # Its entry may be lost. Or it never had one, so a mistake in it must not stop the rest.
            with suppress(InputError):
                lock[name] = relock(environment, None, siblings, remains)
    # An entry is restored as it was, unless only checksums can show that it is sound.
    with suppress(DamagedLockError):
        lock_file.loads_sound(text := lock_file.dumps(lock, found.table), str(path))
        return text
    return lock_file.dumps(
        {name: replace(one, has_checksums=True) for name, one in lock.items()}, found.table
    )
