"""Other people's programs from conda-forge, to judge what envbuild writes. They are kept in its store.

`make pins` runs this module, which moves each program in tools.json to its newest version.
"""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import rattler

from envbuild.base import paths
from envbuild.net.mirrors import Mirrors
from envbuild.net.settings import load_settings
from envbuild.sources.conda.locate import CONDA_FORGE, roots

PINS = Path(__file__).with_suffix(".json")
VERSIONS = json.loads(PINS.read_bytes())


def home():
    return paths.cache_folder() / "test-tools"


def solve(spec):
    channel = roots(Mirrors(load_settings()), CONDA_FORGE)[0]
    gateway = rattler.Gateway(cache_dir=home() / "indexes")
    return asyncio.run(
        rattler.solve([channel], [spec], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect())
    )


def installed(package):
    """The folder of its programs."""
    prefix = home() / f"{package}-{VERSIONS[package]}"
    if not (prefix / "ready").exists():
        records = solve(f"{package}=={VERSIONS[package]}")
        asyncio.run(rattler.install(records, prefix, cache_dir=home() / "packages", show_progress=False))
        (prefix / "ready").touch()
    return prefix / "bin"


def run(program, *arguments, cwd=None, **variables):
    """Run the program of the package with the same name, and return its output."""
    folder = installed(program)
    variables = {**os.environ, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", **variables}
    done = subprocess.run(
        [folder / program, *arguments], cwd=cwd, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def docker_config_with_buildx(folder):
    """Make the folder a DOCKER_CONFIG in which the docker command finds buildx, and return it."""
    (folder / "cli-plugins").mkdir()
    (folder / "cli-plugins/docker-buildx").symlink_to(installed("docker-buildx") / "docker-buildx")
    return str(folder)


def newest(package):
    return next(str(one.version) for one in solve(package) if one.name.normalized == package)


if __name__ == "__main__":
    PINS.write_text(json.dumps({package: newest(package) for package in VERSIONS}, indent=1) + "\n")
