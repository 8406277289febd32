"""A loopback server that answers adb's request for its devices."""

import socket
import threading
from contextlib import contextmanager


@contextmanager
def adb_server(devices):
    def answer():
        with listener.accept()[0] as client:
            if client.recv(64) == b"000chost:devices":
                client.sendall(f"OKAY{len(devices):04x}{devices}".encode())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        yield listener.getsockname()[1]
