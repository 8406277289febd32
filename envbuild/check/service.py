"""Start an image's own command for a check with `service: true`, and wait until it is ready."""

import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from envbuild.base import logs
from envbuild.check.result import Verdict
from envbuild.engine.container import Container
from envbuild.errors import HostError
from envbuild.matrix.service import SECOND
from envbuild.plan.startup import Health, Startup

# What engines take for a setting that a health check leaves out.
_DEFAULT_TIME = 30 * SECOND
_DEFAULT_RETRIES = 3
# An engine that has called a slow starter unhealthy still goes on trying.
_LEAST_SECONDS = 60
_PAUSE_SECONDS = 0.25
_KILLED = 137
# A listening socket in /proc/net/tcp and tcp6: its address and its port, in hex.
_LISTENING = re.compile(r"(?m)^ *\d+: ([0-9A-F]+):([0-9A-F]{4}) \S+ 0A ")
_LOOPBACK = re.compile(r"(0{16}FFFF0000)?.{6}7F|0{24}01000000")


@dataclass(frozen=True)
class Service:
    """The container that runs an image's own command."""

    container: Container
    startup: Startup
    slowness: int
    """How many times longer everything may take, as under emulation."""

    def start(self, limit: int) -> Verdict | None:
        """Start it and wait for at most `limit` seconds. Return the check's verdict if it does not get ready.

        Podman runs health checks only through systemd, and Docker only after a whole interval, so envbuild
        runs the command itself.
        """
        health = self.startup.health or Health(())
        tries = (health.retries or _DEFAULT_RETRIES) * (health.interval or _DEFAULT_TIME)
        seconds = min(limit, self.slowness * max(_LEAST_SECONDS, (health.start_period + tries) // SECOND))
        self.container.start()
        deadline = time.monotonic() + seconds
        while True:
            try:
                why = self._why_unhealthy(health, seconds) if health.command else self._why_not_listening()
                fault = None if why else self._why_unreachable()
            except HostError:
                # An engine refuses to run a command in a container that has ended.
                time.sleep(_PAUSE_SECONDS)
                if self.container.exit_status() is None:
                    raise
            if (status := self.container.exit_status()) is not None:
                return Verdict("failed", self._ending(status, "before it was ready"))
            if not why:
                return Verdict("failed", fault) if fault else None
            if time.monotonic() >= deadline:
                return Verdict("failed", f"the service was not ready after {seconds} s: {why}")
            time.sleep(_PAUSE_SECONDS)

    def conclude(self, verdict: Verdict) -> Verdict:
        """Return a check's verdict, or a failure if the service has crashed. A clean end is no crash."""
        if status := self.container.exit_status():
            return replace(verdict, status="failed", reason=self._ending(status, "during the check"))
        return verdict

    def add_output(self, log: Path) -> None:
        with log.open("ab") as file:
            file.writelines(b"service: " + line + b"\n" for line in self.container.output().splitlines())

    def _ending(self, status: int, when: str) -> str:
        return f"the service exited with status {status} {when}{_last_words(self.container.output())}"

    def _why_unhealthy(self, health: Health, limit: int) -> str | None:
        seconds = min(limit, self.slowness * (health.timeout or _DEFAULT_TIME) / SECOND)
        status, output = self.container.execute(["timeout", "-s", "KILL", f"{seconds:g}", *health.command])
        if status == _KILLED:
            return f"its health check took over {seconds:g} s"
        return f"its health check exited with status {status}{_last_words(output)}" if status else None

    def _why_not_listening(self) -> str | None:
        listening = self._addresses()
        port = next((one for one in self.startup.tcp_ports if one not in listening), None)
        return f"nothing listens on port {port}" if port else None

    def _why_unreachable(self) -> str | None:
        """Return why no client outside the container could connect, although the check and its probe can."""
        listening = self._addresses()
        for port in self.startup.tcp_ports:
            if port in listening and all(map(_LOOPBACK.fullmatch, listening[port])):
                return (
                    f"the service listens on port {port} only at localhost, so nothing outside its container "
                    "could connect. Make it listen on 0.0.0.0"
                )
        return None

    def _addresses(self) -> dict[int, list[str]]:
        """Return the addresses on which each port is listened on."""
        # A kernel without IPv6 lacks the second file, so the status means nothing.
        _, tables = self.container.execute(["grep", "-hs", " 0A ", "/proc/net/tcp", "/proc/net/tcp6"])
        found: dict[int, list[str]] = {}
        for address, port in _LISTENING.findall(tables.decode(errors="replace")):
            found.setdefault(int(port, 16), []).append(address)
        return found


def _last_words(output: bytes) -> str:
    lines = logs.printable(output.decode(errors="replace")).strip().splitlines()
    return f": {logs.shorten(lines[-1].strip())}" if lines else ""
