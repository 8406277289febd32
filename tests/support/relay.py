"""A Unix socket in front of the engine's."""

import socket
import threading
from contextlib import suppress

import pytest


class Relay:
    """Stands between envbuild and the engine, so that the engine can die for one client alone."""

    def __init__(self, engine, path):
        self.path = path
        self.sent = 0
        """Bytes, towards the engine."""
        self._engine = engine.socket_path
        if not self._engine:
            pytest.skip("the engine is not on a Unix socket")
        self._sockets = [socket.socket(socket.AF_UNIX)]

    def __enter__(self):
        self._sockets[0].bind(str(self.path))
        self._sockets[0].listen()
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()

    def cut(self):
        for one in self._sockets:
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._sockets[0].accept()[0], socket.socket(socket.AF_UNIX)
                far.connect(self._engine)
                self._sockets += [near, far]
                for pair in ((near, far, True), (far, near, False)):
                    threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source, sink, counted):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if counted:
                    self.sent += len(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
