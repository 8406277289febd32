"""Installing envbuild needs no compiler. This asks the machine's package index which wheels exist."""

import subprocess
from pathlib import Path

import pytest
import tomli
from packaging import tags
from packaging.markers import Marker
from packaging.utils import parse_wheel_filename
from uv import find_uv_bin

PROJECT = tomli.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
MINORS = range(10, 16)


def linux(machine, glibc):
    names = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(5, glibc + 1))]
    return "linux", "Linux", machine, [f"{name}_{machine}" for name in names]


def macos(machine):
    return "darwin", "Darwin", machine, list(tags.mac_platforms((13, 0), machine))


SYSTEMS = {
    "Linux x86-64": linux("x86_64", 17),
    # py-rattler has no wheel for an older glibc on Arm.
    "Linux Arm": linux("aarch64", 28),
    "macOS x86-64": macos("x86_64"),
    "macOS Arm": macos("arm64"),
    "Windows": ("win32", "Windows", "AMD64", ["win_amd64"]),
}


@pytest.fixture(scope="module")
def packages():
    """The newest releases for each Python. An installer takes those even if only older ones have wheels."""
    command = [find_uv_bin(), "pip", "compile", "-", "--universal", "--format=pylock.toml"]
    command.append(f"--python-version=3.{MINORS[0]}")
    done = subprocess.run(command, input="\n".join(PROJECT["dependencies"]), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return tomli.loads(done.stdout)["packages"]


def tags_of(package):
    names = [wheel.get("name") or wheel["url"].rpartition("/")[2] for wheel in package.get("wheels", [])]
    return {tag for name in names for tag in parse_wheel_filename(name)[3]}


@pytest.mark.parametrize("minor", MINORS)
@pytest.mark.parametrize("system", SYSTEMS)
def test_every_dependency_has_a_wheel(packages, system, minor):
    sys_platform, platform_system, machine, platforms = SYSTEMS[system]
    markers = {
        "python_version": f"3.{minor}",
        "python_full_version": f"3.{minor}.0",
        "sys_platform": sys_platform,
        "platform_system": platform_system,
        "platform_machine": machine,
        "os_name": "nt" if sys_platform == "win32" else "posix",
    }
    supported = {
        *tags.cpython_tags((3, minor), [f"cp3{minor}"], platforms),
        *tags.compatible_tags((3, minor), f"cp3{minor}", platforms),
    }
    needed = [one for one in packages if "marker" not in one or Marker(one["marker"]).evaluate(markers)]
    assert len(needed) >= len(PROJECT["dependencies"])
    assert [f"{one['name']} {one['version']}" for one in needed if supported.isdisjoint(tags_of(one))] == []
