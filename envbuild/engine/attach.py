"""Run a container attached to this process's streams and signals, like a child process."""

import errno
import os
import select
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from docker.utils.socket import STDERR

from envbuild.engine import terminal
from envbuild.engine.client import Engine, engine_errors
from envbuild.engine.output import attached, frames, shutdown
from envbuild.errors import HostError

_FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_INTERRUPTS_BEFORE_KILL = 3
_BROKEN_PIPE = 141
# The default detach keys would swallow Ctrl-P, which recalls the previous command in a shell.
_DETACH_KEYS = "ctrl-^,ctrl-_,ctrl-^,ctrl-_"


def run_attached(engine: Engine, name: str, *, tty: bool) -> int:
    """Start the container, relay its input, output and signals, and return its exit status."""
    with ExitStack() as stack, engine_errors():
        parameters = {"stdin": 1, "detachKeys": _DETACH_KEYS}
        stream, connection = stack.enter_context(attached(engine, name, parameters))
        engine.api.start(name)
        stopping = stack.enter_context(_forwarding_signals(engine, name, tty=tty))
        if tty:
            stack.enter_context(terminal.raw())
        threading.Thread(target=_send_input, args=(connection,), daemon=True).start()
        for channel, data in frames(stream, tty=tty):
            # The same signal may have ended the reader, as in `| tee`, while the command is still saving.
            if not _write(2 if channel == STDERR else 1, data) and not stopping.is_set():
                return _BROKEN_PIPE
        return int(engine.api.wait(name)["StatusCode"])


def _write(descriptor: int, data: bytes) -> bool:
    """Write all of `data`. Return False if the reader has closed the pipe, or the terminal is gone."""
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
        except OSError as error:
            if error.errno in (errno.EPIPE, errno.EIO):
                return False
            raise
    return True


def _send_input(connection: Any) -> None:
    with suppress(OSError):
        while not terminal.in_background() and (data := os.read(0, 1 << 16)):
            connection.sendall(data)
    shutdown(connection, socket.SHUT_WR)


@contextmanager
def _forwarding_signals(engine: Engine, name: str, *, tty: bool) -> Iterator[threading.Event]:
    """Forward signals during the block, and yield an event that is set once one of them asks to stop."""
    interrupts, stopping = 0, threading.Event()

    def forward(number: int, _frame: object) -> None:
        nonlocal interrupts
        signal_name = signal.Signals(number).name
        if signal_name in ("SIGINT", "SIGTERM"):
            interrupts += 1
        if "USR" not in signal_name:
            stopping.set()
        with suppress(HostError), engine_errors():
            engine.api.kill(name, "SIGKILL" if interrupts >= _INTERRUPTS_BEFORE_KILL else signal_name)

    def resize(_number: int, _frame: object) -> None:
        with suppress(HostError), engine_errors():
            engine.api.resize(name, *terminal.size())

    handlers: dict[str, Callable[[int, Any], None]] = dict.fromkeys(_FORWARDED, forward)
    if tty:
        handlers["SIGWINCH"] = resize
    with ExitStack() as restore:
        for signal_name, handler in handlers.items():
            number = getattr(signal, signal_name, None)
            # nohup sets SIGHUP to be ignored, and it must stay ignored.
            if number and not (signal_name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):
                restore.callback(signal.signal, number, signal.signal(number, handler))
        yield stopping
