"""Replace a matrix and its lock together, or neither."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from envbuild.base import paths, scratch
from envbuild.errors import HostError, InputError
from envbuild.lock import file as lock_file
from envbuild.lock.model import Locked
from envbuild.matrix.load import LOCAL_MATRIX


def contents(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def lock_contents(path: Path, lock: Mapping[str, Locked]) -> bytes:
    """Return a lock as it is to be saved over the file at `path`, with that file's keys and line ends."""
    data = lock_file.dumps(lock, lock_file.read_table(path)).encode()
    return data.replace(b"\n", b"\r\n") if b"\r\n" in (contents(path) or b"") else data


def refuse_shipped(path: Path) -> None:
    if path.resolve().is_relative_to(paths.MATRICES):
        name = path.resolve().stem
        raise InputError(
            f"there is no matrix of your own to edit: {name} is part of envbuild, and is never changed",
            f"Start one with `envbuild init`, write 'extends: {name}' in a new {LOCAL_MATRIX}, "
            "or name yours with -m.",
        )


def refuse_if_changed(before: Mapping[Path, bytes | None]) -> None:
    for path, data in before.items():
        if contents(path) != data:
            raise InputError(
                f"{path} was changed while envbuild was working, so nothing was written",
                "Run the command again.",
            )


def save(before: Mapping[Path, bytes | None], after: Mapping[Path, bytes]) -> list[Path]:
    """Write the files that differ from `before`, and return them.

    All are written out beside their places first, so that the last look for someone else's edit and the
    renames follow one another at once. If one of those fails, the files before it are put back.
    """
    changed = [path for path, data in after.items() if data != before[path]]
    for path in changed:
        if path.exists() and not os.access(path, os.W_OK):
            raise HostError(f"{path} is read-only", "Make it writable, and run the command again.")
    with ExitStack() as cleanup:
        staged = {path: cleanup.enter_context(_staged(path, after[path])) for path in changed}
        with _signals_deferred():
            refuse_if_changed(before)
            try:
                for path, new in staged.items():
                    _replace(path, new)
            except OSError:
                for path in changed:
                    _restore(path, before[path])
                raise
    return changed


@contextmanager
def _staged(path: Path, data: bytes) -> Iterator[Path]:
    """Yield a temporary file that can take the place of the one that a path leads to."""
    with scratch.beside(path.resolve()) as folder:
        with (new := folder / "new").open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        # The file may be new, and only root may give one to another user.
        with suppress(FileNotFoundError, PermissionError):
            shutil.copymode(path, new)
            if hasattr(os, "chown"):
                os.chown(new, path.stat().st_uid, path.stat().st_gid)
        yield new


def _replace(path: Path, new: Path) -> None:
    if path.exists() and path.stat().st_nlink > 1:
        # A rename would leave the file's other names with the old text.
        with path.open("r+b") as file:
            file.write(new.read_bytes())
            file.truncate()
    else:
        new.replace(path.resolve())


def _restore(path: Path, data: bytes | None) -> None:
    if contents(path) == data:
        return
    if data is None:
        path.resolve().unlink()
        return
    with _staged(path, data) as old:
        _replace(path, old)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Hold back the signals that end a command until the block is over. Only the main thread gets them."""
    names = ("SIGINT", "SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (getattr(signal, name) for name in names if hasattr(signal, name))
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in received:
            signal.raise_signal(number)
