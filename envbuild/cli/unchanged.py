"""A short cut for `build --no-test` when nothing has changed. Importing our libraries would take longer.

A successful run leaves a stamp: every file and folder that it read, and the images that it ended with. The
same command is answered from the stamp while all of those are as they were. On any doubt it runs in full.
"""

import hashlib
import json
import os
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from envbuild import atomic, paths
from envbuild.cli.output import print_json, print_table
from envbuild.progress import say

_HARMLESS = {"--no-test", "--all", "--locked", "--offline", "--json", "-m", "--matrix", "-j", "--jobs"}
_RESTLESS_VARIABLES = {"_", "OLDPWD", "SHLVL"}

_read: dict[str, list[int]] = {}
_watching = False


def answer(arguments: Sequence[str]) -> bool:
    """Print the stamped result if it still holds. If not, start noting what this run reads."""
    options = {word for word in arguments if word.startswith("-")}
    if list(arguments[:1]) != ["build"] or "--no-test" not in options or options - _HARMLESS:
        return False
    with suppress(OSError, ValueError, KeyError), open(_stamp_file(), "rb") as file:
        stamp = json.load(file)
        if _holds(stamp):
            for image in stamp["images"]:
                say(f"{image} is up to date")
            if "--json" in options:
                print_json(stamp["json"])
            else:
                print_table(stamp["table"][0], stamp["table"][1:])
            return True
    _watch()
    return False


def remember(
    engine_socket: str, images: Mapping[str, str], as_json: object, table: Sequence[Sequence[str]]
) -> None:
    """`images` maps each tag to the engine's ID for it."""
    global _watching
    if not _watching:
        return
    _watching = False
    stamp = {"variables": _variables(), "files": _read, "socket": engine_socket, "images": images}
    with suppress(OSError):
        paths.own_folder(paths.cache_folder() / "stamps")
        atomic.write_text(_stamp_file(), json.dumps(stamp | {"json": as_json, "table": table}))


def _stamp_file() -> Path:
    return paths.cache_folder() / "stamps" / _digest([os.getcwd(), str(paths.PACKAGE), sys.argv[1:]])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _variables() -> str:
    return _digest(sorted(pair for pair in os.environ.items() if pair[0] not in _RESTLESS_VARIABLES))


def _state(path: str) -> list[int]:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return []
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def _holds(stamp: Mapping[str, Any]) -> bool:
    return (
        stamp["variables"] == _variables()
        and all(_state(path) == state for path, state in stamp["files"].items())
        and all(_engine_id(stamp["socket"], tag) == known for tag, known in stamp["images"].items())
    )


def _engine_id(address: str, tag: str) -> str:
    with socket.socket(socket.AF_UNIX) as engine:
        engine.settimeout(5)
        engine.connect(address)
        engine.sendall(f"GET /images/{tag}/json HTTP/1.0\r\nHost: engine\r\n\r\n".encode())
        with engine.makefile("rb") as reply:
            return str(json.loads(reply.read().partition(b"\r\n\r\n")[2])["Id"])


def _watch() -> None:
    """Python tells us of every file that is opened, so no reader has to remember to."""
    global _watching
    cache = str(paths.cache_folder()) + os.sep
    libraries = tuple(path for path in sys.path if path.startswith((sys.prefix, sys.base_prefix)))
    own = tuple(str(folder) for folder in (paths.PACKAGE, paths.MATRICES, paths.DOCKERFILES))

    def note(path: str) -> None:
        if path.startswith(own) or not path.startswith((cache, "/proc/", "/dev/", *libraries)):
            _read.setdefault(path, _state(path))

    def hook(event: str, details: tuple[Any, ...]) -> None:
        global _watching
        if event == "subprocess.Popen":  # What another program reads cannot be seen.
            _watching = False
        elif _watching and event in ("open", "os.scandir", "os.listdir") and not isinstance(details[0], int):
            path = os.path.abspath(os.fsdecode(details[0] or "."))
            note(path)
            # A new file beside it can change the answer too: a lock, a component, an ignore file.
            if _read.get(path):
                note(os.path.dirname(path))

    for path in (os.getcwd(), paths.config_file(), *paths.PACKAGE.rglob("*.py")):
        note(str(path))
    _watching = True
    sys.addaudithook(hook)
