"""Other people's programs from conda-forge, to judge what envbuild writes. They are kept in its store."""

import asyncio
import os
import subprocess

import rattler

from envbuild import paths
from envbuild.net.mirrors import Mirrors
from envbuild.net.settings import load_settings
from envbuild.sources.conda.locate import CONDA_FORGE, roots


def installed(package):
    """The folder of its programs."""
    home = paths.cache_folder() / "test-tools"
    prefix = home / package

    async def install():
        channel = roots(Mirrors(load_settings()), CONDA_FORGE)[0]
        records = await rattler.solve(
            [channel],
            [package],
            gateway=rattler.Gateway(cache_dir=home / "indexes"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=home / "packages", show_progress=False)

    if not (prefix / "ready").exists():
        asyncio.run(install())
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
