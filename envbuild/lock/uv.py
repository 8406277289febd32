"""Ask uv which versions of Python packages go together."""

import datetime
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from envbuild.errors import HostError, InputError
from envbuild.net.http import Http, redact

# uv runs an old setup.py on this machine's Python to learn its dependencies. The setuptools of that
# package's day may not start there, and the newest has dropped pkg_resources.
_HOST_BUILD_TOOLS = {"setuptools": "<80", "wheel": "<0.46"}
_NETWORK_WORDS = ("Failed to fetch", "error sending request", "Request failed after")


@dataclass(frozen=True)
class Target:
    """The image's Python, and the day on which the index is seen."""

    python: str
    glibc: str
    as_of: datetime.date | None

    @property
    def cutoff(self) -> datetime.datetime | None:
        """The end of that day in UTC, so that the time zone here does not matter."""
        if self.as_of is None:
            return None
        return datetime.datetime.combine(self.as_of, datetime.time(23, 59, 59), datetime.timezone.utc)


@dataclass(frozen=True)
class Pin:
    version: str
    needed_by: tuple[str, ...]


class Uv:
    def __init__(self, http: Http, cache: Path, index: str) -> None:
        self._http = http
        self._cache = cache
        self._index = index

    def resolve(
        self,
        specs: Iterable[str],
        target: Target,
        preferred: Mapping[str, str],
        installed: Mapping[str, str],
        *,
        for_build: bool = False,
    ) -> dict[str, Pin]:
        """`installed` packages count as present at their versions, and are in the result where needed."""
        with tempfile.TemporaryDirectory(prefix="envbuild-") as scratch:
            folder = Path(scratch)
            texts = {
                "requirements.in": specs,
                "resolved.txt": (f"{name}=={version}" for name, version in preferred.items()),
                "installed.txt": (
                    f"{name} @ {_stand_in(folder, name, installed[name])}" for name in installed
                ),
                "host-build.txt": (name + bound for name, bound in _HOST_BUILD_TOOLS.items()),
            }
            for name, lines in texts.items():
                (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
            command = [
                *(find_uv_bin(), "pip", "compile", "requirements.in", "--output-file=resolved.txt"),
                *("--constraints=installed.txt", "--build-constraints=host-build.txt"),
                f"--python-version={target.python}",
                f"--python-platform=x86_64-manylinux_{_uv_glibc(target.glibc)}",
                *("--annotation-style=line", "--no-header", "--no-config", "--no-python-downloads"),
                *("--color=never", "--no-progress", f"--cache-dir={self._cache}"),
            ]
            if target.cutoff:
                command.append(f"--exclude-newer={target.cutoff.isoformat()}")
                exempt = () if for_build else _HOST_BUILD_TOOLS
                command += [f"--exclude-newer-package={name}=false" for name in exempt]
            if for_build:
                command.append("--only-binary=:all:")
            done = subprocess.run(
                command,
                cwd=folder,
                env=self._variables(),
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
            if done.returncode:
                raise _failure(done.stderr, target, installed)
            return _parse((folder / "resolved.txt").read_text(encoding="utf-8"), installed)

    def _variables(self) -> dict[str, str]:
        variables = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
        # In the environment, not the command line, where other users could read a password.
        variables |= {"UV_DEFAULT_INDEX": self._index, "UV_HTTP_TIMEOUT": "180", "UV_PYTHON": sys.executable}
        if self._http.ca_bundle:
            variables["SSL_CERT_FILE"] = self._http.ca_bundle
        if self._http.proxy:
            variables |= {"HTTP_PROXY": self._http.proxy, "HTTPS_PROXY": self._http.proxy}
        return variables


def _uv_glibc(glibc: str) -> str:
    """uv knows only some manylinux levels."""
    minor = int(glibc.split(".")[1])
    return f"2_{min(minor, 40) if minor >= 31 else 28 if minor >= 28 else 17}"


def _stand_in(folder: Path, name: str, version: str) -> str:
    """An empty wheel: uv checks other packages' bounds against its version, and fetches nothing for it."""
    stem = f"{name.replace('-', '_')}-{version}"
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(
            f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
    return path.as_uri()


def _parse(text: str, installed: Mapping[str, str]) -> dict[str, Pin]:
    pins = {}
    for found in re.finditer(r"^([\w.-]+)(?:==(\S+)| @ \S+)\s*(?:# via (.*))?$", text, re.MULTILINE):
        name = str(canonicalize_name(found[1]))
        users = (user.strip() for user in (found[3] or "").split(","))
        pins[name] = Pin(
            found[2] or installed[name], tuple(user for user in users if not user.startswith("-"))
        )
    return pins


def _failure(stderr: str, target: Target, installed: Mapping[str, str]) -> HostError | InputError:
    lines = [line for line in redact(stderr).splitlines() if line.strip() and not line.startswith("warning:")]
    text = "\n".join(lines if len(lines) <= 30 else [*lines[:8], "...", *lines[-20:]])
    if any(words in text for words in _NETWORK_WORDS):
        return HostError(f"the package index cannot be read:\n{text}", "Check the network, or set a mirror.")
    dated = f" as of {target.as_of}" if target.as_of else ""
    way_out = "Loosen the versions above, or change the Python version or as_of."
    for name, version in installed.items():
        if re.search(rf"\b{re.escape(name)}[=<>]", text):
            way_out += f" {name} {version} comes from conda: to change it, give its version under 'conda'."
    return InputError(
        f"the pip packages cannot be resolved for Python {target.python}{dated}:\n{text}", way_out
    )
