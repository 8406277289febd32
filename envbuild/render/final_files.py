"""The files of an image's last layer."""

import shlex
from collections.abc import Mapping

LOCK_IN_IMAGE = "usr/share/envbuild/lock.json"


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
