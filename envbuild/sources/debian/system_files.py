"""The files that a bootstrapped Debian needs before dpkg first runs."""

from envbuild.sources.protocol import StepFactory
from envbuild.sources.steps import CopiedFile

MERGED_FOLDERS = ("bin", "sbin", "lib", "lib64")
"""The top folders that are links into /usr."""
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


def system_files(steps: StepFactory) -> list[CopiedFile]:
    found = []
    for name in MERGED_FOLDERS:
        found += [CopiedFile(f"usr/{name}"), CopiedFile(name, 0o777, target=f"usr/{name}")]
    filters = "".join(f"path-{verb} {pattern}\n" for verb, pattern in DPKG_FILTERS)
    found += [
        # Some packages' scripts fail without these.
        *(CopiedFile(f"usr/share/man/man{number}") for number in range(1, 9)),
        CopiedFile("run/lock", 0o1777),
        # base-files needs awk before mawk has been configured to provide it.
        CopiedFile("usr/bin/awk", 0o777, target="mawk"),
        steps.text("var/lib/dpkg/status", ""),
        steps.text("var/lib/dpkg/info/format", "1\n"),
        steps.text(
            "etc/dpkg/dpkg.cfg.d/envbuild",
            f"# Documentation and translations are left out. Licences stay.\n{filters}",
        ),
        steps.text("etc/apt/apt.conf.d/50envbuild", _APT_SETTINGS),
        # No service may start while a package is being installed.
        steps.text("usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755),
    ]
    return found
