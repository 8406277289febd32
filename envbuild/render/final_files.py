"""The files of an image's last layer."""

import shlex
from collections.abc import Mapping

LOCK_IN_IMAGE = "usr/share/envbuild/lock.json"


def contents(variables: Mapping[str, str], lock: str) -> dict[str, str]:
    """Return the text of each file in the last layer, by path.

    These set the variables for login shells and for ssh, and hold the image's own part of the lock.
    """
    # Debian's /etc/profile resets PATH, and sshd starts with an empty environment.
    profile = "".join(
        ("" if name == "PATH" else f'[ -n "${{{name}+set}}" ] || ') + f"export {name}={shlex.quote(value)}\n"
        for name, value in variables.items()
    )
    # PAM's format has no way to write a '#', so such values reach login shells only.
    pam = "".join(f'{name}="{value}"\n' for name, value in variables.items() if "#" not in value)
    return {"etc/profile.d/envbuild.sh": profile, "etc/environment": pam, LOCK_IN_IMAGE: lock}
