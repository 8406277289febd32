"""Run git, whatever the caller's GIT_* variables and the repository's own settings are."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from envbuild.base.logins import hide_logins
from envbuild.errors import HostError

# An unpacked archive brings settings of its own, and those must not make git start a program. An old git
# would take `core.fsmonitor=false` for a program's name. A split index would be written into the repository.
_OPTIONS = ("-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}", "-c", "core.splitIndex=false")
# A git hook that runs envbuild has these set, and they would point git at the hook's repository.
_REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
NETWORK_PROTOCOLS = ("file", "git", "http", "https", "ssh")


class GitMissing(HostError):
    """There is no `git` command."""

    def __init__(self) -> None:
        super().__init__("git is not installed", "Install it, and run the command again.")


class GitFailed(HostError):
    """A git command ended with an error. `stderr` is what it said, in English and without logins."""

    def __init__(self, command: str, stderr: str) -> None:
        self.stderr = hide_logins(stderr).strip()
        super().__init__(f"git {command} failed: {self.stderr}", "Check the repository.")


@dataclass(frozen=True)
class Git:
    """Runs git in `folder`. By default, git reads none of the user's settings and fetches nothing."""

    folder: Path
    user_settings: bool = False
    """Whether the user's and the system's settings apply. They hold logins and `safe.directory`."""
    protocols: Sequence[str] = ()
    """The protocols by which git may fetch. With none, it does not complete a partial clone either."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """More settings. They go in the environment, because other users can read a command line."""
    variables: Mapping[str, str] = field(default_factory=dict)

    def output(self, *arguments: str) -> bytes:
        """Run a command and return its output. Raise GitFailed if it fails."""
        with self._start(arguments, subprocess.DEVNULL, subprocess.PIPE) as process:
            try:
                stdout, stderr = process.communicate()
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            raise GitFailed(arguments[0], stderr.decode(errors="replace"))
        return stdout

    def text(self, *arguments: str) -> str:
        """Return a command's output as text. Bytes that are not UTF-8 are escaped as in file names."""
        return self.output(*arguments).decode(errors="surrogateescape")

    def start(self, *arguments: str) -> "subprocess.Popen[bytes]":
        """Start a command with pipes to its input and from its output."""
        return self._start(arguments, subprocess.PIPE, None)

    def _start(self, arguments: Sequence[str], stdin: int, stderr: int | None) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                ["git", *_OPTIONS, "-C", str(self.folder), *arguments],
                env=self._environment(),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        except FileNotFoundError as error:
            raise GitMissing from error

    def _environment(self) -> dict[str, str]:
        if self.user_settings:
            variables = {name: os.environ[name] for name in os.environ if name not in _REPOSITORY_VARIABLES}
        else:
            variables = {name: os.environ[name] for name in os.environ if not name.startswith("GIT_")}
            variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        if not self.protocols:
            variables["GIT_NO_LAZY_FETCH"] = "1"
        inherited = int(variables.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(self.settings.items(), inherited):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return {
            **variables,
            "GIT_CONFIG_COUNT": str(inherited + len(self.settings)),
            "GIT_ALLOW_PROTOCOL": ":".join(self.protocols),
            "GIT_TERMINAL_PROMPT": "0",
            "LC_ALL": "C",
            **self.variables,
        }
