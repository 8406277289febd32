"""Run Podman's API service only while an envbuild process is using it.

Each envbuild process holds a shared lock on one file. A supervisor process runs Podman, and stops it as soon
as it can lock that file exclusively. The system releases a killed process's lock, so nothing is left running
even then.
"""

import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from envbuild.base.logs import shorten
from envbuild.errors import HostError

# Only Linux runs a service, but every host imports this to bundle the embedded engine.
if sys.platform != "win32":
    import fcntl

_START_SECONDS = 120
_APPARMOR_RESTRICTION = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_ADVICE = (
    "AppArmor forbids unprivileged user namespaces here, as on stock Ubuntu 24.04. It takes an admin once: "
    "`sudo apt install podman`, which Ubuntu exempts; or Docker, with you in the docker group; or "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, which allows them to every program."
)
_USER_NAMESPACE_ERRORS = ("cannot clone", "user namespaces", "uid_map", "re-exec", "reexec")
_USER_NAMESPACE_ADVICE = (
    "Ask the admin to add you to the docker group, or to allow unprivileged user namespaces: sysctl "
    "user.max_user_namespaces=15000; on Debian also kernel.unprivileged_userns_clone=1; on Ubuntu 24.04 "
    "kernel.apparmor_restrict_unprivileged_userns=0."
)


def runtime_folder(purpose: str) -> Path:
    """Return a folder for a service's socket and lock files.

    It is private, on a local disk, the same in every login session, and short enough for a socket path.
    """
    top = Path("/tmp") if os.access("/tmp", os.W_OK) else Path(tempfile.gettempdir())
    folder = top / f"envbuild-{os.getuid()}-{hashlib.sha256(purpose.encode()).hexdigest()[:8]}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.getuid():
        raise HostError(
            f"{folder} belongs to someone else", "Have it removed, or set ENVBUILD_CACHE elsewhere."
        )
    return folder


@dataclass(frozen=True)
class Service:
    """A Podman API service that is started on demand and shared between envbuild processes."""

    podman: str
    variables: Mapping[str, str]
    folder: Path
    pause_file: Path | None = None
    """The PID file of the process that keeps Podman's user namespace alive, if envbuild should kill it."""
    scratch: Path | None = None
    """A folder of temporary files that only this service uses. It is emptied before each start."""

    @contextmanager
    def running(self) -> Iterator[str]:
        """Start the service unless it is already running, and yield the API's address."""
        address = self.folder / "api.sock"
        with (self.folder / "users").open("a") as users:
            fcntl.flock(users, fcntl.LOCK_SH)
            supervisor = None
            try:
                with (self.folder / "starting").open("a") as start_lock:
                    fcntl.flock(start_lock, fcntl.LOCK_EX)
                    if not _is_listening(address):
                        supervisor = self._start_supervisor(address)
                        self._wait_until_ready(supervisor, address)
                yield f"unix://{address}"
            finally:
                self._release(users)
                if supervisor:
                    supervisor.poll()

    def start_failure(self) -> HostError:
        """Return the error for a service that did not start, with the end of its log."""
        log = (self.folder / "log").read_text(errors="replace")
        lines = [f"  | {shorten(line, 400)}" for line in log.splitlines() if "level=warning" not in line]
        return HostError("Podman did not start:\n" + "\n".join(lines[-8:]), _way_out(log))

    def _start_supervisor(self, address: Path) -> "subprocess.Popen[bytes]":
        address.unlink(missing_ok=True)
        if self.scratch:
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir(exist_ok=True)
        arguments = (self.podman, str(self.folder), str(self.pause_file or ""))
        with (self.folder / "log").open("wb") as log:
            return subprocess.Popen(
                [
                    sys.executable,
                    "-c",
                    f"import {__name__} as s, sys; s.supervise(*sys.argv[1:])",
                    *arguments,
                ],
                # HOME may have moved, and with it the user's site-packages.
                env={**self.variables, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait_until_ready(self, supervisor: "subprocess.Popen[bytes]", address: Path) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not _is_listening(address):
            if supervisor.poll() is not None or time.monotonic() > deadline:
                raise self.start_failure()
            time.sleep(0.05)

    def _release(self, users: IO[str]) -> None:
        """If no other process is using the service, tell the supervisor to stop and wait until it has."""
        with suppress(BlockingIOError):
            fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            (self.folder / "stop").touch()
            with (self.folder / "keeper").open("a") as supervisor_lock:
                fcntl.flock(supervisor_lock, fcntl.LOCK_EX)
            (self.folder / "stop").unlink(missing_ok=True)


def _way_out(log: str) -> str:
    # AppArmor lets a program create the namespace, and then denies what it does there, so the errors vary.
    with suppress(OSError):
        if os.getuid() and _APPARMOR_RESTRICTION.read_text().strip() == "1":
            return _APPARMOR_ADVICE
    if any(words in log for words in _USER_NAMESPACE_ERRORS):
        return _USER_NAMESPACE_ADVICE
    return "Use Docker or Podman instead (docs/engines.md)."


def _is_listening(address: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(address)) == 0


def supervise(podman: str, folder_name: str, pause_file: str) -> None:
    """Run Podman's service until no envbuild process uses it. This is the supervisor's entry point."""
    folder = Path(folder_name)
    with (folder / "keeper").open("a") as supervisor_lock, (folder / "users").open("a") as users:
        fcntl.flock(supervisor_lock, fcntl.LOCK_EX)
        (folder / "stop").unlink(missing_ok=True)
        if pause_file and os.getuid() == 0:
            _keep_mounts_private()
        command = [podman, "system", "service", "--time=0", f"unix://{folder / 'api.sock'}"]
        service = subprocess.Popen(command, start_new_session=True, umask=0o022)
        while service.poll() is None and not (folder / "stop").exists():
            with suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The envbuild processes were killed before they could remove their containers.
                if pause_file:
                    subprocess.run([podman, "rm", "--all", "--force", "--volumes", "--time=0"], check=False)
                break
            time.sleep(0.1)
        with suppress(ProcessLookupError):
            os.killpg(service.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                service.wait(3)
            os.killpg(service.pid, signal.SIGKILL)
        service.wait()
        (folder / "api.sock").unlink(missing_ok=True)
        if pause_file:
            _kill_pause_process(Path(pause_file))
        # Ending here releases the lock only once this process is gone, which is what its last user waits for.
        os._exit(0)


def _keep_mounts_private() -> None:
    """Enter a new mount namespace, so that no mount outlives the service. Rootless Podman does so itself."""
    import ctypes

    libc = ctypes.CDLL(None)
    new_mount_namespace, recursive_slave = 0x20000, 0x4000 | 0x80000
    if libc.unshare(new_mount_namespace) == 0:
        libc.mount(None, b"/", None, ctypes.c_ulong(recursive_slave), None)


def _kill_pause_process(file: Path) -> None:
    with suppress(OSError, ValueError):
        pid = int(file.read_text())
        file.unlink()
        # After a reboot, the PID may belong to another program.
        if b"podman" in Path(f"/proc/{pid}/comm").read_bytes() + os.fsencode(os.readlink(f"/proc/{pid}/exe")):
            os.kill(pid, signal.SIGKILL)
