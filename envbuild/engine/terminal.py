"""Inspect the user's terminal, and put it in raw mode for an interactive container."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# The terminal types in Debian's base terminfo. With any other, programs would assume a dumb terminal.
_KNOWN_TERMINALS = ("dumb", "linux", "vt100", "xterm", "screen", "screen-256color", "tmux", "tmux-256color")


def kind() -> str | None:
    """Return TERM for the container, or None if it should get pipes, which keep stdout and stderr apart."""
    if not all(map(os.isatty, (0, 1, 2))) or in_background():
        return None
    return os.environ["TERM"] if os.environ.get("TERM") in _KNOWN_TERMINALS else "xterm-256color"


def in_background() -> bool:
    """Return whether this process is a background job, which is stopped if it uses its terminal."""
    if sys.platform != "win32":
        with suppress(OSError):
            return os.tcgetpgrp(0) != os.getpgrp()
    return False


def size() -> tuple[int, int]:
    """Return the terminal's rows and columns."""
    with suppress(OSError):
        columns, rows = os.get_terminal_size(1)
        return rows or 24, columns or 80
    return 24, 80


@contextmanager
def raw() -> Iterator[None]:
    """Put the terminal in raw mode, so that every key, including Ctrl-C, goes straight to the container."""
    if sys.platform == "win32":
        with _console_mode(0, clear=0x7, add=0x200), _console_mode(1, clear=0, add=0x5):
            yield
    else:
        import termios
        import tty

        before = termios.tcgetattr(0)
        try:
            tty.setraw(0, termios.TCSADRAIN)
            yield
        finally:
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSADRAIN, before)


if sys.platform == "win32":

    @contextmanager
    def _console_mode(descriptor: int, *, clear: int, add: int) -> Iterator[None]:
        """Clear and set bits of a Windows console's mode for the duration of the block.

        On input, 0x7 is Ctrl-C handling, line editing and echo. 0x200 on input and 0x5 on output enable
        escape sequences.
        """
        import ctypes
        import msvcrt

        kernel, handle = ctypes.windll.kernel32, ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        before = ctypes.c_ulong()
        kernel.GetConsoleMode(handle, ctypes.byref(before))
        kernel.SetConsoleMode(handle, before.value & ~clear | add)
        try:
            yield
        finally:
            kernel.SetConsoleMode(handle, before.value)
