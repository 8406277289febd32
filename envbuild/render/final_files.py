"""The files that envbuild itself puts into an image's lowest and highest layers."""

import shlex
from collections.abc import Mapping

from envbuild.render.files import Files
from envbuild.render.model import Copy, File

LOCK_IN_IMAGE = "usr/share/envbuild/lock.json"
DPKG_FILTERS = (
    ("exclude", "/usr/share/doc/*"),
    ("include", "/usr/share/doc/*/copyright"),
    ("exclude", "/usr/share/man/*/*"),
    ("exclude", "/usr/share/info/*"),
    ("exclude", "/usr/share/locale/*"),
    ("exclude", "/usr/share/lintian/*"),
)
_APT_SETTINGS = """\
// An engine without privileges has no second user to drop to.
APT::Sandbox::User "root";
Acquire::Languages "none";
"""


def own_files(files: Files, *, from_scratch: bool) -> Copy:
    # Last in order, so conda's libraries only fill gaps and never replace one that a system program uses.
    found = [files.text("etc/ld.so.conf.d/zz-conda.conf", "/opt/conda/lib\n")]
    if not from_scratch:
        return Copy(tuple(found))
    for name in ("bin", "sbin", "lib", "lib64"):
        found += [File(f"usr/{name}"), File(name, 0o777, target=f"usr/{name}")]
    filters = "".join(f"path-{verb} {pattern}\n" for verb, pattern in DPKG_FILTERS)
    found += [
        # Some packages' scripts fail without these.
        *(File(f"usr/share/man/man{number}") for number in range(1, 9)),
        File("run/lock", 0o1777),
        # base-files wants awk before mawk has been set up to provide it.
        File("usr/bin/awk", 0o777, target="mawk"),
        files.text("var/lib/dpkg/status", ""),
        files.text("var/lib/dpkg/info/format", "1\n"),
        files.text(
            "etc/dpkg/dpkg.cfg.d/envbuild",
            f"# Documentation and translations are left out. Licences stay.\n{filters}",
        ),
        files.text("etc/apt/apt.conf.d/50envbuild", _APT_SETTINGS),
        # No service may start while a package is being installed.
        files.text("usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755),
    ]
    return Copy(tuple(found))


def closing_files(variables: Mapping[str, str], lock: str) -> dict[str, str]:
    """The variables for login shells and for ssh, and the image's own part of the lock."""
    # Debian's /etc/profile resets PATH, and sshd starts from nothing.
    profile = "".join(
        ("" if name == "PATH" else f'[ -n "${{{name}+set}}" ] || ') + f"export {name}={shlex.quote(value)}\n"
        for name, value in variables.items()
    )
    # PAM's format has no way to write a '#', so such values reach login shells only.
    pam = "".join(f'{name}="{value}"\n' for name, value in variables.items() if "#" not in value)
    return {"etc/profile.d/envbuild.sh": profile, "etc/environment": pam, LOCK_IN_IMAGE: lock}
